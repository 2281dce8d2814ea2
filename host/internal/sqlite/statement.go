package sqlite

import (
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/abi"
)

// valueOverhead is what a value counts for in a result besides its bytes: the
// size of an abi.Value in the plugin's memory.
const valueOverhead = 40

// run runs a plugin's statements in the transaction that is open.
func (c *conn) run(statements []abi.Statement) ([]abi.Rows, error) {
	results := make([]abi.Rows, len(statements))
	room := maxResult
	for i, statement := range statements {
		stmt, err := c.prepare(statement.Text)
		if err != nil {
			return nil, err
		}
		out := result{Rows: &results[i], truncateAt: statement.MaxBytes, room: room}
		err = out.collect(stmt, statement.Args)
		// Neither can fail, except by repeating err.
		_, _ = stmt.Reset(), stmt.ClearBindings()
		if err != nil {
			return nil, err
		}
		room -= out.size
	}
	return results, nil
}

func (c *conn) prepare(text string) (*sqlite3.Stmt, error) {
	if stmt := c.statements[text]; stmt != nil {
		return stmt, nil
	}
	if len(text) > maxText {
		return nil, abi.Errorf(abi.TooLarge, "a statement's text may be at most %d KiB", maxText>>10)
	}
	stmt, tail, err := c.db.PrepareFlags(text, sqlite3.PREPARE_PERSISTENT)
	switch {
	case err != nil:
		return nil, err
	case stmt == nil || strings.Trim(tail, "; \t\r\n") != "":
		_ = stmt.Close()
		return nil, abi.Errorf(abi.Invalid, "a statement's text must hold exactly one SQL statement")
	case c.readOnly && !stmt.ReadOnly():
		_ = stmt.Close()
		return nil, abi.Errorf(abi.Denied, "a statement may write only in a transaction; set begin on the batch")
	}
	if len(c.statements) == maxStatements {
		for text, evicted := range c.statements { // any one will do
			_ = evicted.Close()
			delete(c.statements, text)
			break
		}
	}
	c.statements[text] = stmt
	return stmt, nil
}

// A result gathers the rows of one statement.
type result struct {
	*abi.Rows
	size       int
	truncateAt int // 0 for never
	room       int // what is left of maxResult
}

// collect runs stmt once for each row of args.
func (r *result) collect(stmt *sqlite3.Stmt, args []abi.Value) error {
	params := stmt.BindCount()
	switch {
	case params == 0 && len(args) == 0:
		return r.runOnce(stmt, nil)
	case params == 0 || len(args)%params != 0:
		return abi.Errorf(abi.Invalid, "%d arguments do not make whole rows for a statement with %d parameters", len(args), params)
	}
	for row := range slices.Chunk(args, params) {
		if err := r.runOnce(stmt, row); err != nil {
			return err
		}
	}
	return nil
}

func (r *result) runOnce(stmt *sqlite3.Stmt, args []abi.Value) error {
	for i, arg := range args {
		if err := bind(stmt, i+1, arg); err != nil {
			return err
		}
	}
	for stmt.Step() {
		if r.truncateAt > 0 && r.size >= r.truncateAt {
			// A statement that writes has done so by its first row.
			r.Truncated = true
			break
		}
		if err := r.addRow(stmt); err != nil {
			return err
		}
	}
	if err := stmt.Err(); err != nil {
		return err
	}
	return stmt.Reset()
}

func bind(stmt *sqlite3.Stmt, param int, arg abi.Value) error {
	switch arg.Type {
	case abi.SQLNull:
		return stmt.BindNull(param)
	case abi.SQLInt:
		return stmt.BindInt64(param, arg.Int)
	case abi.SQLText:
		return stmt.BindText(param, string(arg.Bytes))
	case abi.SQLBytes:
		if len(arg.Bytes) == 0 {
			return stmt.BindZeroBlob(param, 0) // BindBlob takes nil for NULL
		}
		return stmt.BindBlob(param, arg.Bytes)
	}
	return abi.Errorf(abi.Unsupported, "this host does not know SQL value type %d", arg.Type)
}

func (r *result) addRow(stmt *sqlite3.Stmt) error {
	r.Columns = stmt.ColumnCount()
	for column := range r.Columns {
		var value abi.Value
		switch stmt.ColumnType(column) {
		case sqlite3.INTEGER:
			value = abi.Value{Type: abi.SQLInt, Int: stmt.ColumnInt64(column)}
		case sqlite3.BLOB:
			value = abi.Value{Type: abi.SQLBytes, Bytes: stmt.ColumnBlob(column, nil)}
		case sqlite3.TEXT:
			value = abi.Value{Type: abi.SQLText, Bytes: stmt.ColumnBlob(column, nil)}
		case sqlite3.FLOAT:
			return abi.Errorf(abi.Unsupported, "column %d is a floating-point number; cast it to an integer or text", column+1)
		}
		if r.size += valueOverhead + len(value.Bytes); r.size > r.room {
			return abi.Errorf(abi.TooLarge, "a batch may return at most %d MiB; read less at a time", maxResult>>20)
		}
		r.Values = append(r.Values, value)
	}
	return nil
}
