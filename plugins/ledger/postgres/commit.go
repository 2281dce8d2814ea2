package postgres

import (
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

const callCommit = `CALL commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, NULL, NULL)`

func (ledger) Commit(call *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	b := newBatch(commit.Txns)
	for i := range commit.Txns {
		b.add(&commit.Txns[i])
	}
	b.endWave()
	row, err := write(call, abi.Statement{Text: callCommit, Args: b.args()})
	if err != nil {
		return nil, err
	}
	results := make([]abi.TxnResult, len(commit.Txns))
	for i := range results {
		results[i] = abi.TxnResult{Outcome: abi.Committed, Version: uint64(row[0].Int) + uint64(i) + 1}
	}
	for _, txn := range integers(row[1].Bytes) {
		results[txn-1] = abi.TxnResult{Outcome: abi.Conflict}
	}
	return &abi.CommitResult{Results: results}, nil
}

// A batch is the arguments of commit_batch, which schema.sql describes.
type batch struct {
	txns                           int
	checkEnds, putEnds, deleteEnds array
	checkKeys, checkVersions       array
	useChecks, useTxns             array
	putTxns, putKeys, putValues    array
	deleteTxns, deleteKeys         array

	// What the last wave writes, and the number of each of its checks.
	written map[string]bool
	checks  map[check]int
}

type check struct {
	key     string
	version uint64
}

// newBatch sizes the arrays at once, since growing would leave several copies of a large batch in memory.
func newBatch(txns []abi.Txn) *batch {
	var checks, puts, deletes, keyBytes, valueBytes int
	for i := range txns {
		checks, puts, deletes = checks+len(txns[i].Checks), puts+len(txns[i].Puts), deletes+len(txns[i].Deletes)
		for _, put := range txns[i].Puts {
			keyBytes, valueBytes = keyBytes+len(put.Key), valueBytes+len(put.Value)
		}
	}
	return &batch{
		checkEnds: newIntegers(1), putEnds: newIntegers(1), deleteEnds: newIntegers(1),
		checkKeys: newArray(typeBytea, checks, 0), checkVersions: newArray(typeBigint, checks, 8*checks),
		useChecks: newIntegers(checks), useTxns: newIntegers(checks),
		putTxns: newIntegers(puts), putKeys: newArray(typeBytea, puts, keyBytes), putValues: newArray(typeBytea, puts, valueBytes),
		deleteTxns: newIntegers(deletes), deleteKeys: newArray(typeBytea, deletes, 0),
		written: make(map[string]bool, puts+deletes), checks: make(map[check]int, len(txns)),
	}
}

func (b *batch) add(txn *abi.Txn) {
	if b.touchesWritten(txn) {
		b.endWave()
		b.written, b.checks = map[string]bool{}, map[check]int{}
	}
	b.txns++
	for _, c := range txn.Checks {
		n, listed := b.checks[check{string(c.Key), c.Version}]
		if !listed {
			b.checkKeys.addBytes(c.Key)
			b.checkVersions.addBigint(c.Version)
			n = b.checkKeys.length
			b.checks[check{string(c.Key), c.Version}] = n
		}
		b.useChecks.addInteger(n)
		b.useTxns.addInteger(b.txns)
	}
	for _, put := range txn.Puts {
		b.putTxns.addInteger(b.txns)
		b.putKeys.addBytes(put.Key)
		b.putValues.addBytes(put.Value)
		b.written[string(put.Key)] = true
	}
	for _, key := range txn.Deletes {
		b.deleteTxns.addInteger(b.txns)
		b.deleteKeys.addBytes(key)
		b.written[string(key)] = true
	}
}

func (b *batch) touchesWritten(txn *abi.Txn) bool {
	written := func(key []byte) bool { return b.written[string(key)] }
	return slices.ContainsFunc(txn.Checks, func(c abi.Check) bool { return written(c.Key) }) ||
		slices.ContainsFunc(txn.Puts, func(p abi.Put) bool { return written(p.Key) }) ||
		slices.ContainsFunc(txn.Deletes, written)
}

func (b *batch) endWave() {
	b.checkEnds.addInteger(b.checkKeys.length)
	b.putEnds.addInteger(b.putKeys.length)
	b.deleteEnds.addInteger(b.deleteKeys.length)
}

func (b *batch) args() []abi.Value {
	return []abi.Value{
		integer(b.txns), b.checkEnds.value(), b.putEnds.value(), b.deleteEnds.value(),
		b.checkKeys.value(), b.checkVersions.value(), b.useChecks.value(), b.useTxns.value(),
		b.putTxns.value(), b.putKeys.value(), b.putValues.value(),
		b.deleteTxns.value(), b.deleteKeys.value(),
	}
}
