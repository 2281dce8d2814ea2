package postgres

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// A scan ends its page at either.
const (
	pageBytes   = 1 << 20
	pageEntries = 4096
)

const selectEntries = `SELECT key, version, value FROM entries WHERE `

func (ledger) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	keys := newArray(typeBytea, len(get.Keys), 0)
	for _, key := range get.Keys {
		keys.addBytes(key)
	}
	found, err := read(call, selectEntries+`key = ANY ($1)`, keys.value())
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]abi.Entry, len(found))
	for _, entry := range found {
		byKey[string(entry.Key)] = entry
	}
	page := &abi.Page{Entries: found[:0]}
	for _, key := range get.Keys {
		if entry, ok := byKey[string(key)]; ok {
			page.Entries = append(page.Entries, entry)
		}
	}
	return page, nil
}

func (ledger) Scan(call *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	if scan.Limit < 1 {
		return nil, abi.Errorf(abi.Invalid, "a scan's limit must be at least 1, not %d", scan.Limit)
	}
	// One row past the limit shows whether there are more.
	limit := min(scan.Limit, pageEntries)
	bounds, args := `key >= $3`, []abi.Value{integer(pageBytes), integer(limit + 1), blob(scan.Start)}
	if len(scan.End) > 0 {
		bounds, args = `key >= $3 AND key < $4`, append(args, blob(scan.End))
	}
	order := ` ORDER BY key`
	if scan.Reverse {
		order = ` ORDER BY key DESC`
	}
	// The server ends the page, which it can do without fetching the long values past it.
	entries, err := read(call, `SELECT key, version, value FROM (
		SELECT *, sum(length(value)) OVER (`+order+` ROWS UNBOUNDED PRECEDING) - length(value) AS before
		FROM (`+selectEntries+bounds+order+` LIMIT $2) e) e WHERE before < $1`+order, args...)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, entry := range entries {
		size += len(entry.Value)
	}
	return &abi.Page{Entries: entries[:min(len(entries), limit)], More: len(entries) > limit || size >= pageBytes}, nil
}

// read runs a query for keys, versions and values.
func read(call *guest.Call, text string, args ...abi.Value) ([]abi.Entry, error) {
	values, err := query(call, abi.Statement{Text: text, Args: args})
	entries := make([]abi.Entry, 0, len(values)/3)
	for ; len(values) >= 3; values = values[3:] {
		entries = append(entries, abi.Entry{Key: values[0].Bytes, Version: uint64(values[1].Int), Value: values[2].Bytes})
	}
	return entries, err
}
