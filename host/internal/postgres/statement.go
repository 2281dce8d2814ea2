package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sqlbatch"
)

// maxStatements is how many a connection keeps prepared between batches.
const maxStatements = 64

var errUnreplicated = errors.New("PostgreSQL stopped waiting for its synchronous standby, which may not have the commit")

// A request is a batch as it is sent, in one round trip.
type request struct {
	pgconn.Batch
	size int
	// runs has the statement that each result will belong to, or -1 for the host's own.
	runs []int
}

// run runs a batch. One that both begins and commits, or does neither outside a transaction,
// needs no BEGIN: the server makes one transaction of all that is sent together.
func (c *conn) run(ctx context.Context, batch *abi.SQL) ([]abi.Rows, error) {
	if err := c.forget(ctx); err != nil {
		return nil, err
	}
	var r request
	if batch.Begin && !batch.Commit {
		r.control(`BEGIN`)
	}
	for i, statement := range batch.Statements {
		prepared, err := c.prepare(ctx, statement.Text)
		if err == nil {
			err = sqlbatch.EachRow(statement.Args, len(prepared.ParamOIDs), func(args []abi.Value) error { return r.add(i, prepared, args) })
		}
		if err != nil {
			return nil, err
		}
	}
	if batch.Commit && !batch.Begin {
		r.control(`COMMIT`)
	}

	results := sqlbatch.NewResults(batch.Statements)
	c.unreplicated = false
	err := c.exchange(ctx, r.size, func(ctx context.Context) error {
		replies := c.pg.ExecBatch(ctx, &r.Batch)
		var err error
		for _, statement := range r.runs {
			if err == nil && replies.NextResult() {
				err = c.collect(replies.ResultReader(), results, statement)
			}
		}
		return cmp.Or(replies.Close(), err)
	})
	if err == nil && c.unreplicated {
		err = errUnreplicated
	}
	return results.Rows, err
}

func (r *request) control(text string) {
	r.ExecParams(text, nil, nil, nil, nil)
	r.runs = append(r.runs, -1)
}

// add passes bytes as the binary form of whatever type a parameter has, and the rest as its text.
func (r *request) add(statement int, prepared *pgconn.StatementDescription, args []abi.Value) error {
	values, formats := make([][]byte, len(args)), make([]int16, len(args))
	for i, arg := range args {
		switch arg.Type {
		case abi.SQLNull:
		case abi.SQLInt:
			values[i] = strconv.AppendInt(nil, arg.Int, 10)
		case abi.SQLBytes:
			formats[i] = pgtype.BinaryFormatCode
			fallthrough
		case abi.SQLText:
			if values[i] = arg.Bytes; arg.Bytes == nil {
				values[i] = []byte{} // nil is NULL
			}
		default:
			return abi.Errorf(abi.Unsupported, "this host does not know SQL value type %d", arg.Type)
		}
		r.size += len(values[i])
	}
	r.ExecStatement(prepared, values, formats, []int16{pgtype.BinaryFormatCode})
	r.runs = append(r.runs, statement)
	return nil
}

func (c *conn) prepare(ctx context.Context, text string) (prepared *pgconn.StatementDescription, err error) {
	if prepared = c.statements[text]; prepared != nil {
		return prepared, nil
	}
	if err := sqlbatch.CheckText(text); err != nil {
		return nil, err
	}
	err = c.exchange(ctx, len(text), func(ctx context.Context) error {
		c.prepared++
		prepared, err = c.pg.Prepare(ctx, "s"+strconv.Itoa(c.prepared), text, nil)
		return err
	})
	if err == nil {
		c.statements[text] = prepared
	}
	return prepared, err
}

// forget drops the prepared statements once there are too many.
func (c *conn) forget(ctx context.Context) error {
	if len(c.statements) <= maxStatements {
		return nil
	}
	clear(c.statements)
	return c.exec(ctx, `DEALLOCATE ALL`)
}

func (c *conn) collect(rows *pgconn.ResultReader, results *sqlbatch.Results, statement int) (err error) {
	for fields := rows.FieldDescriptions(); rows.NextRow(); {
		c.heard.Store(true)
		if err != nil || statement < 0 || !results.NextRow(statement, len(fields)) {
			continue
		}
		for i, data := range rows.Values() {
			if err == nil && i < len(fields) {
				err = results.Add(statement, decode(fields[i].DataTypeOID, data))
			}
		}
	}
	_, _ = rows.Close() // The batch's reader gives the same error.
	return err
}

func decode(dataType uint32, data []byte) abi.Value {
	switch {
	case data == nil:
		return abi.Value{}
	case dataType == pgtype.BoolOID && len(data) == 1:
		return abi.Value{Type: abi.SQLInt, Int: int64(data[0])}
	case dataType == pgtype.Int2OID && len(data) == 2:
		return abi.Value{Type: abi.SQLInt, Int: int64(int16(binary.BigEndian.Uint16(data)))}
	case dataType == pgtype.Int4OID && len(data) == 4:
		return abi.Value{Type: abi.SQLInt, Int: int64(int32(binary.BigEndian.Uint32(data)))}
	case dataType == pgtype.Int8OID && len(data) == 8:
		return abi.Value{Type: abi.SQLInt, Int: int64(binary.BigEndian.Uint64(data))}
	case dataType == pgtype.TextOID, dataType == pgtype.VarcharOID, dataType == pgtype.NameOID:
		return abi.Value{Type: abi.SQLText, Bytes: bytes.Clone(data)}
	}
	return abi.Value{Type: abi.SQLBytes, Bytes: bytes.Clone(data)}
}
