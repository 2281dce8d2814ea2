package ledger

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/plugins"
)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
	Context() context.Context
}

// stock loads the stock plugins with the default memory limit.
func stock(t testing.TB) *sandbox.Module {
	t.Helper()
	box, err := sandbox.New(t.Context(), sandbox.Options{
		CacheDir: wasmtest.CacheDir(t), MaxFile: 64 << 20, MaxMemory: 128 << 20, CallTimeout: time.Minute, MaxInstances: 16,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = box.Close(context.Background()) })
	module, err := box.Load(t.Context(), "stock", plugins.Stock())
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func mount(t testing.TB, opts Options) *Ledger {
	t.Helper()
	l, err := Mount(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func open(t tester, l *Ledger) abi.LedgerInfo {
	t.Helper()
	info, err := l.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return info
}

func commit(t tester, l *Ledger, txns ...abi.Txn) []abi.TxnResult {
	t.Helper()
	results, err := l.Commit(t.Context(), txns)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func get(t tester, l *Ledger, names ...string) []abi.Entry {
	t.Helper()
	entries, err := l.Get(t.Context(), keys(names...))
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

// scanAll follows a scan to the end of its range, and counts the pages.
func scanAll(t tester, l *Ledger, scan abi.Scan) (entries []abi.Entry, pages int) {
	t.Helper()
	for {
		page, err := l.Scan(t.Context(), scan)
		if err != nil {
			t.Fatal(err)
		}
		entries, pages = append(entries, page.Entries...), pages+1
		if !page.More {
			return entries, pages
		}
		last := entries[len(entries)-1].Key
		switch {
		case !scan.Reverse:
			scan.Start = append(slices.Clone(last), 0)
		case len(last) == 0: // nothing precedes it, and as End it would mean no bound
			return entries, pages
		default:
			scan.End = last
		}
	}
}

func keys(names ...string) (list [][]byte) {
	for _, name := range names {
		list = append(list, []byte(name))
	}
	return list
}

// puts takes keys and values in turn.
func puts(pairs ...string) (list []abi.Put) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, abi.Put{Key: []byte(pair[0]), Value: []byte(pair[1])})
	}
	return list
}

func at(key string, version uint64) []abi.Check {
	return []abi.Check{{Key: []byte(key), Version: version}}
}

func entry(key, value string, version uint64) abi.Entry {
	return abi.Entry{Key: []byte(key), Value: []byte(value), Version: version}
}

func wantEntries(t tester, got []abi.Entry, want ...abi.Entry) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Transformer("", func(e abi.Entry) [3]any {
		return [3]any{string(e.Key), string(e.Value), e.Version}
	})); diff != "" {
		t.Fatalf("entries (-want +got):\n%s", diff)
	}
}

func wantOutcomes(t tester, results []abi.TxnResult, want ...abi.Outcome) {
	t.Helper()
	if !slices.EqualFunc(results, want, func(r abi.TxnResult, o abi.Outcome) bool { return r.Outcome == o }) {
		t.Fatalf("got %v, want %v", results, want)
	}
}

func wantError(t tester, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Fatalf("got %v, want an error with %q", err, mention)
		}
	}
}
