// Package memory is a ledger that keeps everything in its instance's memory,
// for tests. The host mounts it only if ledger.allow_volatile is set.
package memory

import (
	"sync"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// pageBytes is the size at which a scan ends its page.
const pageBytes = 1 << 20

// Plugin returns a new, empty ledger. Run natively, it is safe for concurrent
// use, and shares no memory with its callers.
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "memory", Version: "1.0.0", Ledger: new(ledger)}
}

type ledger struct {
	mu      sync.RWMutex
	root    *node
	version uint64 // the last one given out
}

func (*ledger) Open(*guest.Call) (*abi.LedgerInfo, error) {
	return &abi.LedgerInfo{MaxKey: 1024, MaxValue: 256 << 10, MaxBatch: 8 << 20}, nil
}

func (l *ledger) Commit(_ *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	results := make([]abi.TxnResult, len(commit.Txns))
	for i, txn := range commit.Txns {
		results[i] = l.apply(txn)
	}
	return &abi.CommitResult{Results: results}, nil
}

func (l *ledger) apply(txn abi.Txn) abi.TxnResult {
	for _, check := range txn.Checks {
		var version uint64
		if n := l.root.find(string(check.Key)); n != nil {
			version = n.version
		}
		if version != check.Version {
			return abi.TxnResult{Outcome: abi.Conflict}
		}
	}
	l.version++
	for _, put := range txn.Puts {
		l.root = l.root.put(string(put.Key), string(put.Value), l.version)
	}
	for _, key := range txn.Deletes {
		l.root = l.root.remove(string(key))
	}
	return abi.TxnResult{Outcome: abi.Committed, Version: l.version}
}

func (l *ledger) Get(_ *guest.Call, get *abi.Get) (*abi.Page, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	page := new(abi.Page)
	for _, key := range get.Keys {
		if n := l.root.find(string(key)); n != nil {
			page.Entries = append(page.Entries, entry(n))
		}
	}
	return page, nil
}

func (l *ledger) Scan(_ *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	if scan.Limit < 1 {
		return nil, abi.Errorf(abi.Invalid, "a scan's limit must be at least 1, not %d", scan.Limit)
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	page, size := new(abi.Page), 0
	l.root.walk(string(scan.Start), string(scan.End), scan.Reverse, func(n *node) bool {
		if len(page.Entries) == scan.Limit || size >= pageBytes {
			page.More = true
			return false
		}
		page.Entries = append(page.Entries, entry(n))
		size += len(n.key) + len(n.value)
		return true
	})
	return page, nil
}

func entry(n *node) abi.Entry {
	return abi.Entry{Key: []byte(n.key), Value: []byte(n.value), Version: n.version}
}
