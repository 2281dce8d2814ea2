// Package sqlbatch has the rules of the sql capability that hold on any database.
package sqlbatch

import (
	"slices"

	"github.com/holdfast/holdfast/abi"
)

const (
	// MaxText is the longest statement, in bytes.
	MaxText = 64 << 10
	// maxResult is the most that a batch may return.
	maxResult = 16 << 20
	// valueOverhead is what a value counts for in a result besides its bytes: the
	// size of an abi.Value in the plugin's memory.
	valueOverhead = 40
)

// Check refuses a batch that does not fit whether the write transaction is open.
func Check(batch *abi.SQL, open bool) error {
	switch {
	case batch == nil:
		return abi.Errorf(abi.Invalid, `the request has no "sql" field`)
	case batch.Begin && open:
		return abi.Errorf(abi.Invalid, "the batch sets begin, but a transaction is already open")
	case batch.Commit && !batch.Begin && !open:
		return abi.Errorf(abi.Invalid, "the batch sets commit, but no transaction is open")
	}
	return nil
}

// CheckText refuses a statement that is too long.
func CheckText(text string) error {
	if len(text) > MaxText {
		return abi.Errorf(abi.TooLarge, "a statement's text may be at most %d KiB", MaxText>>10)
	}
	return nil
}

// EachRow calls run with each row of a statement's arguments, or once if it has no parameters.
func EachRow(args []abi.Value, params int, run func(row []abi.Value) error) error {
	switch {
	case params == 0 && len(args) == 0:
		return run(nil)
	case params == 0 || len(args)%params != 0:
		return abi.Errorf(abi.Invalid, "%d arguments do not make whole rows for a statement with %d parameters", len(args), params)
	}
	for row := range slices.Chunk(args, params) {
		if err := run(row); err != nil {
			return err
		}
	}
	return nil
}

// Results gathers the rows of a batch's statements, within their limits.
type Results struct {
	Rows []abi.Rows

	statements []abi.Statement
	sizes      []int
	total      int
}

// NewResults returns an empty result for each statement.
func NewResults(statements []abi.Statement) *Results {
	return &Results{Rows: make([]abi.Rows, len(statements)), statements: statements, sizes: make([]int, len(statements))}
}

// NextRow reports whether a statement's result takes another row, and marks it as truncated if not.
func (r *Results) NextRow(statement, columns int) bool {
	if limit := r.statements[statement].MaxBytes; limit > 0 && r.sizes[statement] >= limit {
		r.Rows[statement].Truncated = true
		return false
	}
	r.Rows[statement].Columns = columns
	return true
}

// Add appends a value to the row.
func (r *Results) Add(statement int, value abi.Value) error {
	size := valueOverhead + len(value.Bytes)
	r.sizes[statement] += size
	if r.total += size; r.total > maxResult {
		return abi.Errorf(abi.TooLarge, "a batch may return at most %d MiB; read less at a time", maxResult>>20)
	}
	r.Rows[statement].Values = append(r.Rows[statement].Values, value)
	return nil
}
