// A Holdfast ledger. It keeps its entries in the SQLite database that the host
// grants it, and nothing in memory: several instances run at once.
package main

import (
	"math"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

var plugin = guest.Plugin{
	Name:         "PLUGIN_NAME",
	Version:      "0.1.0",
	Capabilities: []abi.Capability{abi.CapSQL},
	Ledger:       ledger{},
}

func init() { guest.Register(plugin) }

func main() {} // The host never runs it.

const (
	// pageBytes is the size at which a scan ends its page.
	pageBytes = 1 << 20

	selectClock   = `SELECT version FROM clock`
	updateClock   = `UPDATE clock SET version = ?`
	selectVersion = `SELECT coalesce((SELECT version FROM entries WHERE key = ?), 0)`
	selectEntries = `SELECT key, value, version FROM entries WHERE `
	putEntry      = `REPLACE INTO entries (key, value, version) VALUES (?, ?, ?)`
	deleteEntry   = `DELETE FROM entries WHERE key = ?`
)

type ledger struct{}

func (ledger) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	// Begin also makes the host finish what a crash or a failed sync left undone.
	_, err := call.SQL(abi.SQL{Begin: true, Commit: true, Statements: []abi.Statement{
		{Text: `CREATE TABLE IF NOT EXISTS entries (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, version INTEGER NOT NULL)`},
		// The last version given out. Deleting entries must not bring one back.
		{Text: `CREATE TABLE IF NOT EXISTS clock AS SELECT 0 AS version`},
	}})
	if err != nil {
		return nil, err
	}
	return &abi.LedgerInfo{Durable: true, MaxKey: 1024, MaxValue: 64 << 10, MaxBatch: 2 << 20}, nil
}

// Commit decides the whole batch in one SQL transaction, which the host rolls
// back if the call ends early.
func (ledger) Commit(call *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	rows, err := call.SQL(abi.SQL{Begin: true, Statements: []abi.Statement{{Text: selectClock}}})
	if err != nil {
		return nil, err
	}
	clock := rows[0].Values[0].Int

	var results []abi.TxnResult
	for _, txn := range commit.Txns {
		if ok, err := holds(call, txn.Checks); err != nil {
			return nil, err
		} else if !ok {
			results = append(results, abi.TxnResult{Outcome: abi.Conflict})
			continue
		}
		clock++
		if err := write(call, txn, clock); err != nil {
			return nil, err
		}
		results = append(results, abi.TxnResult{Outcome: abi.Committed, Version: uint64(clock)})
	}

	// Nothing is durable, and so nothing may be reported, until this returns.
	tick := abi.Statement{Text: updateClock, Args: []abi.Value{integer(clock)}}
	if _, err := call.SQL(abi.SQL{Statements: []abi.Statement{tick}, Commit: true}); err != nil {
		return nil, err
	}
	return &abi.CommitResult{Results: results}, nil
}

func holds(call *guest.Call, checks []abi.Check) (bool, error) {
	versions := abi.Statement{Text: selectVersion}
	for _, check := range checks {
		versions.Args = append(versions.Args, blob(check.Key))
	}
	rows, err := call.SQL(abi.SQL{Statements: []abi.Statement{versions}})
	if err != nil {
		return false, err
	}
	for i, check := range checks {
		if uint64(rows[0].Values[i].Int) != check.Version {
			return false, nil
		}
	}
	return true, nil
}

func write(call *guest.Call, txn abi.Txn, version int64) error {
	// A statement runs once for each row of arguments, so perhaps not at all.
	puts, deletes := abi.Statement{Text: putEntry}, abi.Statement{Text: deleteEntry}
	for _, put := range txn.Puts {
		puts.Args = append(puts.Args, blob(put.Key), blob(put.Value), integer(version))
	}
	for _, key := range txn.Deletes {
		deletes.Args = append(deletes.Args, blob(key))
	}
	_, err := call.SQL(abi.SQL{Statements: []abi.Statement{puts, deletes}})
	return err
}

func (ledger) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	query := abi.Statement{Text: selectEntries + `key = ?`}
	for _, key := range get.Keys {
		query.Args = append(query.Args, blob(key))
	}
	return read(call, query)
}

func (ledger) Scan(call *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	if scan.Limit < 1 {
		return nil, abi.Errorf(abi.Invalid, "a scan's limit must be at least 1")
	}
	text, args := selectEntries+`key >= ?`, []abi.Value{blob(scan.Start)}
	if len(scan.End) > 0 {
		text, args = text+` AND key < ?`, append(args, blob(scan.End))
	}
	text += ` ORDER BY key`
	if scan.Reverse {
		text += ` DESC`
	}
	// One row past the limit shows whether there are more.
	args = append(args, integer(min(int64(scan.Limit), math.MaxInt32)+1))

	page, err := read(call, abi.Statement{Text: text + ` LIMIT ?`, Args: args, MaxBytes: pageBytes})
	if err == nil && len(page.Entries) > scan.Limit {
		page.Entries, page.More = page.Entries[:scan.Limit], true
	}
	return page, err
}

// read runs a query that begins with selectEntries.
func read(call *guest.Call, query abi.Statement) (*abi.Page, error) {
	rows, err := call.SQL(abi.SQL{Statements: []abi.Statement{query}})
	if err != nil {
		return nil, err
	}
	page := &abi.Page{More: rows[0].Truncated}
	for row := rows[0].Values; len(row) >= 3; row = row[3:] {
		page.Entries = append(page.Entries, abi.Entry{Key: row[0].Bytes, Value: row[1].Bytes, Version: uint64(row[2].Int)})
	}
	return page, nil
}

func blob(b []byte) abi.Value   { return abi.Value{Type: abi.SQLBytes, Bytes: b} }
func integer(n int64) abi.Value { return abi.Value{Type: abi.SQLInt, Int: n} }
