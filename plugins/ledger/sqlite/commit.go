package sqlite

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

const (
	selectClock   = `SELECT version FROM clock`
	updateClock   = `UPDATE clock SET version = ?`
	selectVersion = `SELECT coalesce((SELECT version FROM entries WHERE key = ?), 0)`
	putEntry      = `INSERT INTO entries (key, version, value) VALUES (?, ?, ?)
		ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value`
	// A batch's deletes run after its puts. The version spares a key that a
	// later transaction has put back.
	deleteEntry = `DELETE FROM entries WHERE key = ? AND version <= ?`
)

// A commit crosses to the host twice: to read what it checks, and to write.
// One that is larger than this takes further crossings, so that the instance
// never holds a second copy of all of it.
const (
	crossingBytes = 1 << 20
	crossingRows  = 4096
)

func (ledger) Commit(call *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	b := batch{call: call}
	if err := b.begin(commit.Txns); err != nil {
		return nil, err
	}
	results := make([]abi.TxnResult, len(commit.Txns))
	for i := range commit.Txns {
		txn := &commit.Txns[i]
		if !b.holds(txn.Checks) {
			results[i].Outcome = abi.Conflict
			continue
		}
		if err := b.apply(txn); err != nil {
			return nil, err
		}
		results[i] = abi.TxnResult{Outcome: abi.Committed, Version: uint64(b.clock)}
	}
	if err := b.flush(true); err != nil {
		return nil, err
	}
	return &abi.CommitResult{Results: results}, nil
}

// A batch decides a commit's transactions inside one SQL transaction.
type batch struct {
	call *guest.Call

	// The version of each checked key, as the transactions so far have left it.
	checked  map[string]int // index into versions
	versions []int64

	clock, storedClock int64

	// Arguments that the host has not been sent yet.
	puts, deletes []abi.Value
	rows, bytes   int
}

// begin takes the write lock, and reads the clock and every checked key.
func (b *batch) begin(txns []abi.Txn) error {
	var checks, puts, deletes int
	for i := range txns {
		checks += len(txns[i].Checks)
		puts += len(txns[i].Puts)
		deletes += len(txns[i].Deletes)
	}
	b.puts = make([]abi.Value, 0, 3*min(puts, crossingRows))
	b.deletes = make([]abi.Value, 0, 2*min(deletes, crossingRows))
	b.checked = make(map[string]int, min(checks, crossingRows))

	keys := make([]abi.Value, 0, checks)
	for i := range txns {
		for _, check := range txns[i].Checks {
			if _, seen := b.checked[string(check.Key)]; !seen {
				b.checked[string(check.Key)] = len(keys)
				keys = append(keys, blob(check.Key))
			}
		}
	}

	b.versions = make([]int64, 0, len(keys))
	for first := true; first || len(keys) > 0; first = false {
		n := min(len(keys), crossingRows)
		rows, err := b.call.SQL(abi.SQL{Begin: first, Statements: []abi.Statement{
			{Text: selectClock},
			{Text: selectVersion, Args: keys[:n]},
		}})
		if err != nil {
			return err
		}
		if len(rows[0].Values) != 1 {
			return abi.Errorf(abi.Unavailable, "the database's clock table is damaged; restore the ledger from a backup")
		}
		b.storedClock = rows[0].Values[0].Int
		for _, version := range rows[1].Values {
			b.versions = append(b.versions, version.Int)
		}
		keys = keys[n:]
	}
	b.clock = b.storedClock
	return nil
}

func (b *batch) holds(checks []abi.Check) bool {
	for _, check := range checks {
		if uint64(b.versions[b.checked[string(check.Key)]]) != check.Version {
			return false
		}
	}
	return true
}

// apply gives a transaction the next version and queues its writes.
func (b *batch) apply(txn *abi.Txn) error {
	b.clock++
	for _, put := range txn.Puts {
		b.puts = append(b.puts, blob(put.Key), integer(b.clock), blob(put.Value))
		if err := b.queued(put.Key, b.clock, len(put.Value)); err != nil {
			return err
		}
	}
	for _, key := range txn.Deletes {
		b.deletes = append(b.deletes, blob(key), integer(b.clock))
		if err := b.queued(key, 0, 0); err != nil {
			return err
		}
	}
	return nil
}

// queued shows a write to later checks, and sends the queue if it is full.
func (b *batch) queued(key []byte, version int64, valueBytes int) error {
	if i, ok := b.checked[string(key)]; ok {
		b.versions[i] = version
	}
	b.rows++
	b.bytes += len(key) + valueBytes
	if b.rows < crossingRows && b.bytes < crossingBytes {
		return nil
	}
	return b.flush(false)
}

func (b *batch) flush(commit bool) error {
	statements := append(make([]abi.Statement, 0, 3),
		abi.Statement{Text: putEntry, Args: b.puts},
		abi.Statement{Text: deleteEntry, Args: b.deletes})
	if b.clock != b.storedClock {
		statements = append(statements, abi.Statement{Text: updateClock, Args: []abi.Value{integer(b.clock)}})
	}
	_, err := b.call.SQL(abi.SQL{Statements: statements, Commit: commit})
	b.puts, b.deletes, b.rows, b.bytes, b.storedClock = b.puts[:0], b.deletes[:0], 0, 0, b.clock
	return err
}
