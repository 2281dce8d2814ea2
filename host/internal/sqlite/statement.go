package sqlite

import (
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sqlbatch"
)

// run runs a plugin's statements in the transaction that is open.
func (c *conn) run(statements []abi.Statement) ([]abi.Rows, error) {
	results := sqlbatch.NewResults(statements)
	for i, statement := range statements {
		stmt, err := c.prepare(statement.Text)
		if err != nil {
			return nil, err
		}
		out := result{results, i}
		err = sqlbatch.EachRow(statement.Args, stmt.BindCount(), func(args []abi.Value) error { return out.runOnce(stmt, args) })
		// Neither can fail, except by repeating err.
		_, _ = stmt.Reset(), stmt.ClearBindings()
		if err != nil {
			return nil, err
		}
	}
	return results.Rows, nil
}

func (c *conn) prepare(text string) (*sqlite3.Stmt, error) {
	if stmt := c.statements[text]; stmt != nil {
		return stmt, nil
	}
	if err := sqlbatch.CheckText(text); err != nil {
		return nil, err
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
	*sqlbatch.Results
	statement int
}

func (r *result) runOnce(stmt *sqlite3.Stmt, args []abi.Value) error {
	for i, arg := range args {
		if err := bind(stmt, i+1, arg); err != nil {
			return err
		}
	}
	for stmt.Step() {
		if !r.NextRow(r.statement, stmt.ColumnCount()) {
			break // A statement that writes has done so by its first row.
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
	for column := range stmt.ColumnCount() {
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
		if err := r.Add(r.statement, value); err != nil {
			return err
		}
	}
	return nil
}
