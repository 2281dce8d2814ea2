package sqlite

import (
	"math"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// pageBytes is the size at which a scan ends its page.
const pageBytes = 1 << 20

const selectEntries = `SELECT key, version, value FROM entries WHERE `

func (ledger) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	args := make([]abi.Value, len(get.Keys))
	for i, key := range get.Keys {
		args[i] = blob(key)
	}
	return read(call, abi.Statement{Text: selectEntries + `key = ?`, Args: args})
}

func (ledger) Scan(call *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	if scan.Limit < 1 {
		return nil, abi.Errorf(abi.Invalid, "a scan's limit must be at least 1, not %d", scan.Limit)
	}
	bounds, args := `key >= ?`, []abi.Value{blob(scan.Start)}
	if len(scan.End) > 0 {
		bounds, args = `key >= ? AND key < ?`, append(args, blob(scan.End))
	}
	order := ` ORDER BY key LIMIT ?`
	if scan.Reverse {
		order = ` ORDER BY key DESC LIMIT ?`
	}
	// One row past the limit shows whether there are more.
	args = append(args, integer(min(int64(scan.Limit), math.MaxInt32)+1))

	page, err := read(call, abi.Statement{Text: selectEntries + bounds + order, Args: args, MaxBytes: pageBytes})
	if err == nil && len(page.Entries) > scan.Limit {
		page.Entries, page.More = page.Entries[:scan.Limit], true
	}
	return page, err
}

// read runs a statement that begins with selectEntries.
func read(call *guest.Call, query abi.Statement) (*abi.Page, error) {
	rows, err := call.SQL(abi.SQL{Statements: []abi.Statement{query}})
	if err != nil {
		return nil, err
	}
	values := rows[0].Values
	entries := make([]abi.Entry, len(values)/3)
	for i := range entries {
		row := values[3*i:]
		entries[i] = abi.Entry{Key: row[0].Bytes, Version: uint64(row[1].Int), Value: row[2].Bytes}
	}
	return &abi.Page{Entries: entries, More: rows[0].Truncated}, nil
}
