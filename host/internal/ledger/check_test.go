package ledger

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

func smallest() *abi.LedgerInfo {
	return &abi.LedgerInfo{Durable: true, MaxKey: 512, MaxValue: 1024, MaxBatch: 16 * (512 + 1024)}
}

// scripted returns an open ledger whose plugin answers every other call with answer.
func scripted(t *testing.T, answer func() *abi.Reply) *Ledger {
	l := newLedger(Options{Name: "odd"})
	l.call = func(_ context.Context, _ string, req *abi.Request) (*abi.Reply, error) {
		if req.Op == abi.OpOpen {
			return &abi.Reply{Open: smallest()}, nil
		}
		return answer(), nil
	}
	open(t, l)
	return l
}

func answering(t *testing.T, reply abi.Reply) *Ledger {
	return scripted(t, func() *abi.Reply { return &reply })
}

func TestOpenRefusesWeakDeclarations(t *testing.T) {
	for mention, weaken := range map[string]func(*abi.Reply){
		"max_key 511":           func(r *abi.Reply) { r.Open.MaxKey-- },
		"max_value 1023":        func(r *abi.Reply) { r.Open.MaxValue-- },
		"max_batch 24575":       func(r *abi.Reply) { r.Open.MaxBatch-- },
		"max_batch 24576":       func(r *abi.Reply) { r.Open.MaxValue = math.MaxInt },
		"ledger.allow_volatile": func(r *abi.Reply) { r.Open.Durable = false },
	} {
		l := answering(t, abi.Reply{Get: &abi.Page{}})
		l.call = func(context.Context, string, *abi.Request) (*abi.Reply, error) {
			reply := &abi.Reply{Open: smallest(), Get: &abi.Page{}}
			weaken(reply)
			return reply, nil
		}
		_, err := l.Open(t.Context())
		wantError(t, err, `ledger odd: open`, mention)
		_, err = l.Get(t.Context(), nil)
		wantError(t, err, "not open")
	}
}

func TestOversizedWritesNeverReachThePlugin(t *testing.T) {
	l := scripted(t, func() *abi.Reply { panic("called") })
	full := abi.Txn{Puts: puts(strings.Repeat("k", 512), strings.Repeat("v", 1024))}
	for _, tt := range []struct {
		txns    []abi.Txn
		mention string
	}{
		{[]abi.Txn{{Puts: puts(strings.Repeat("k", 513), "")}}, "max_key"},
		{[]abi.Txn{{Deletes: keys(strings.Repeat("k", 513))}}, "max_key"},
		{[]abi.Txn{{Puts: puts("k", strings.Repeat("v", 1025))}}, "max_value"},
		{append(slices.Repeat([]abi.Txn{full}, 16), abi.Txn{Deletes: keys("k")}), "max_batch"},
	} {
		_, err := l.Commit(t.Context(), tt.txns)
		wantError(t, err, `ledger odd: commit`, tt.mention)
	}
}

func TestMalformedCommitReplies(t *testing.T) {
	first := abi.TxnResult{Outcome: abi.Committed, Version: 7}
	for mention, result := range map[string]*abi.CommitResult{
		"1 results for 2": {Results: []abi.TxnResult{first}},
		"version 0":       {Results: []abi.TxnResult{first, {Outcome: abi.Committed}}},
		"same version":    {Results: []abi.TxnResult{first, first}},
		"outcome":         {Results: []abi.TxnResult{first, {}}},
	} {
		_, err := answering(t, abi.Reply{Commit: result}).Commit(t.Context(), make([]abi.Txn, 2))
		wantError(t, err, `ledger odd: commit`, mention)
	}
	unknown := abi.Reply{Commit: &abi.CommitResult{Results: []abi.TxnResult{{Outcome: abi.Unknown}}}}
	wantOutcomes(t, commit(t, answering(t, unknown), abi.Txn{}), abi.Unknown)
}

func page(names ...string) *abi.Page {
	p := new(abi.Page)
	for _, key := range names {
		p.Entries = append(p.Entries, entry(key, "", 1))
	}
	return p
}

func TestMalformedReadReplies(t *testing.T) {
	for _, tt := range []struct {
		page      *abi.Page
		reverse   bool
		get, scan string
	}{
		{page("a"), false, "not asked for", "outside the range"},
		{page("e"), false, "not asked for", "outside the range"},
		{page("c", "b"), false, "out of order", "out of order"},
		{page("b", "b"), true, "out of order", "out of order"},
		{page("b", "d"), true, "not asked for", "out of order"},
		{page("b", "c", "d"), false, "not asked for", "limit of 2"},
		{&abi.Page{More: true}, false, "stopped short", "before the first entry"},
		{&abi.Page{Entries: []abi.Entry{entry("b", "", 0)}}, false, "version 0", "version 0"},
	} {
		l := answering(t, abi.Reply{Get: tt.page, Scan: tt.page})
		_, err := l.Get(t.Context(), keys("b", "c"))
		wantError(t, err, `ledger odd: get`, tt.get)
		_, err = l.Scan(t.Context(), abi.Scan{Start: []byte("b"), End: []byte("e"), Limit: 2, Reverse: tt.reverse})
		wantError(t, err, `ledger odd: scan`, tt.scan)
	}
}
