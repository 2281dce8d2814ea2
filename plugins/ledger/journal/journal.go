// Package journal is a ledger for small stores, built from nothing but files:
// a text log of every change, and a copy of the live entries in memory.
//
// It is also the model for a ledger of your own. This file has the four
// operations, index.go the entries in memory, and format.go the lines of the log.
// What makes a power cut safe is in save.go, and what follows one in restore.go.
package journal

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

const (
	maxKey   = 1024
	maxValue = 256 << 10
	maxBatch = 5 << 20
	// pageBytes is the size at which a scan ends its page.
	pageBytes = 1 << 20

	// defaultMaxMiB is what fits the default limits on a plugin's memory and time.
	defaultMaxMiB = 16
	// The maximum keeps the longest possible log under abi.MaxFileSize.
	configSchema = `{
		"type": "object",
		"properties": {"max_mib": {"type": "integer", "minimum": 1, "maximum": 128}},
		"additionalProperties": false
	}`
)

// Plugin returns the ledger. Like any that uses files, it takes one call at a time.
func Plugin() guest.Plugin {
	return guest.Plugin{
		Name: "journal", Version: "1.0.0", ConfigSchema: configSchema,
		Capabilities: []abi.Capability{abi.CapFiles},
		Ledger:       new(ledger),
	}
}

type ledger struct {
	maxMiB int
	// state is nil until Open succeeds, and again once a write has failed:
	// from then on, only the files know what happened.
	state *state
}

// A state is what the log adds up to.
type state struct {
	index   index
	version uint64 // the last one given out
	log     logEnd
}

func errNotOpen() error { return abi.Errorf(abi.Unavailable, "the journal is not open") }

func (l *ledger) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	if reopening := l.maxMiB != 0; reopening {
		l.state = nil
		runtime.GC() // there may be no room for the old entries beside the new
	}
	l.maxMiB = cmp.Or(int(gjson.Get(call.Config, "max_mib").Int()), defaultMaxMiB)

	var err error
	if l.state, err = restore(call); err != nil {
		return nil, err
	}
	return &abi.LedgerInfo{Durable: true, MaxKey: maxKey, MaxValue: maxValue, MaxBatch: maxBatch}, nil
}

// Commit works out the whole batch in memory, and saves it as one record.
func (l *ledger) Commit(call *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	old := l.state
	if old == nil {
		return nil, errNotOpen()
	}
	b := batch{index: old.index, version: old.version, changes: changes{}}
	result := &abi.CommitResult{Results: make([]abi.TxnResult, len(commit.Txns))}
	for i, txn := range commit.Txns {
		result.Results[i] = b.run(txn)
	}
	if b.version == old.version {
		return result, nil // all were conflicts
	}

	changed := b.changes.sorted()
	next := &state{index: old.index.with(changed), version: b.version}
	if next.index.size > l.maxMiB<<20 && next.index.size > old.index.size {
		return nil, abi.Errorf(abi.TooLarge, "the journal is full: this commit would take it past %d MiB (ledger.config.max_mib); "+
			"raise that, and limits.plugin_memory and limits.plugin_call in proportion", l.maxMiB)
	}

	l.state = nil
	if err := save(call, old, next, changed); err != nil {
		return nil, err
	}
	l.state = next
	return result, nil
}

// A batch is an index as its transactions see it: with the changes so far on top.
type batch struct {
	index   index
	changes changes
	version uint64
}

func (b *batch) run(txn abi.Txn) abi.TxnResult {
	for _, check := range txn.Checks {
		if b.versionOf(string(check.Key)) != check.Version {
			return abi.TxnResult{Outcome: abi.Conflict}
		}
	}
	b.version++
	for _, put := range txn.Puts {
		b.changes.add(&entry{key: string(put.Key), value: string(put.Value), version: b.version})
	}
	for _, key := range txn.Deletes {
		b.changes.add(&entry{key: string(key)})
	}
	return abi.TxnResult{Outcome: abi.Committed, Version: b.version}
}

func (b *batch) versionOf(key string) uint64 {
	if e := cmp.Or(b.changes[key], b.index.find(key)); e != nil {
		return e.version
	}
	return 0
}

func (l *ledger) Get(_ *guest.Call, get *abi.Get) (*abi.Page, error) {
	if l.state == nil {
		return nil, errNotOpen()
	}
	page := new(abi.Page)
	for _, key := range get.Keys {
		if e := l.state.index.find(string(key)); e != nil {
			page.Entries = append(page.Entries, e.export())
		}
	}
	return page, nil
}

func (l *ledger) Scan(_ *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	if l.state == nil {
		return nil, errNotOpen()
	}
	if scan.Limit < 1 {
		return nil, abi.Errorf(abi.Invalid, "a scan's limit must be at least 1, not %d", scan.Limit)
	}
	inOrder := slices.All[[]*entry]
	if scan.Reverse {
		inOrder = slices.Backward[[]*entry]
	}
	page, size := new(abi.Page), 0
	for _, e := range inOrder(l.state.index.between(string(scan.Start), string(scan.End))) {
		if len(page.Entries) == scan.Limit || size >= pageBytes {
			page.More = true
			break
		}
		page.Entries = append(page.Entries, e.export())
		size += len(e.key) + len(e.value)
	}
	return page, nil
}
