package ledger

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func TestContract(t *testing.T) {
	module := stock(t)
	for _, name := range []string{"journal", "memory", "postgres", "sqlite"} {
		for title, test := range map[string]func(*testing.T, *Ledger){
			"order":              testOrder,
			"conflicts":          testConflicts,
			"one batch":          testOneBatch,
			"paging":             testPaging,
			"values":             testValues,
			"full batches":       testFullBatches,
			"versions":           testVersions,
			"concurrent callers": testConcurrentCallers,
			"model":              testModel,
		} {
			t.Run(name+"/"+title, func(t *testing.T) {
				t.Parallel()
				opts := Options{Module: module, Name: name, DataDir: t.TempDir(), AllowVolatile: true}
				if name == "postgres" {
					opts.Database = target(t, pgtest.URL(t))
				}
				l := mount(t, opts)
				open(t, l)
				test(t, l)
			})
		}
	}
}

func testOrder(t *testing.T, l *Ledger) {
	sorted := []string{"", "\x00", "\x00\x00", "10", "9", "B", "a", "a\x00", "a\x00b", "ab", "é", "\xff", "\xff\xff"}
	var txn abi.Txn
	for _, key := range slices.Backward(sorted) {
		txn.Puts = append(txn.Puts, puts(key, key)...)
	}
	v := commit(t, l, txn)[0].Version
	var want []abi.Entry
	for _, key := range sorted {
		want = append(want, entry(key, key, v))
	}
	got, _ := scanAll(t, l, abi.Scan{Limit: math.MaxInt})
	wantEntries(t, got, want...)
	wantEntries(t, get(t, l, "ab", "missing", "", "9"), want[9], want[0], want[4])
	wantEntries(t, get(t, l))
}

func testConflicts(t *testing.T, l *Ledger) {
	v := commit(t, l, abi.Txn{Puts: puts("there", "1", "other", "1")})[0].Version
	for _, checks := range [][]abi.Check{
		at("there", 0), at("there", v+1), at("there", v+1<<63), at("absent", v),
		slices.Concat(at("there", v), at("absent", 0), at("other", 0)),
	} {
		wantOutcomes(t, commit(t, l, abi.Txn{Checks: checks, Puts: puts("new", "2"), Deletes: keys("other")}), abi.Conflict)
		wantEntries(t, get(t, l, "there", "other", "new"), entry("there", "1", v), entry("other", "1", v))
	}
	results := commit(t, l, abi.Txn{Checks: slices.Concat(at("there", v), at("absent", 0)), Puts: puts("new", "2"), Deletes: keys("other", "absent")})
	wantEntries(t, get(t, l, "there", "other", "new"), entry("there", "1", v), entry("new", "2", results[0].Version))
}

func testOneBatch(t *testing.T, l *Ledger) {
	v := commit(t, l, abi.Txn{Puts: puts("old", "0")})[0].Version
	results := commit(t, l,
		abi.Txn{Checks: at("a", 0), Puts: puts("a", "1", "gone", "1")},
		abi.Txn{Checks: at("a", 0), Puts: puts("a", "2", "b", "2")},
		abi.Txn{Checks: at("b", 0), Deletes: keys("old", "gone")},
		abi.Txn{Checks: at("old", v)},
		abi.Txn{Checks: at("old", 0), Puts: puts("old", "5")},
	)
	wantOutcomes(t, results, abi.Committed, abi.Conflict, abi.Committed, abi.Conflict, abi.Committed)
	wantEntries(t, get(t, l, "a", "b", "gone", "old"), entry("a", "1", results[0].Version), entry("old", "5", results[4].Version))
	wantOutcomes(t, commit(t, l))
}

func testPaging(t *testing.T, l *Ledger) {
	var all []abi.Entry
	for i := range 10 {
		key := strconv.Itoa(i)
		all = append(all, entry(key, "v", commit(t, l, abi.Txn{Puts: puts(key, "v")})[0].Version))
	}
	for _, tt := range []struct {
		start, end   string
		limit, pages int
		want         []abi.Entry
	}{
		{"", "", 3, 4, all}, {"", "", 5, 2, all}, {"2", "7", 1, 5, all[2:7]}, {"25", "75", 9, 1, all[3:8]},
		{"8", "", 9, 1, all[8:]}, {"", "1", 9, 1, all[:1]}, {"4", "4", 1, 1, nil}, {"7", "2", 1, 1, nil},
	} {
		for _, reverse := range []bool{false, true} {
			got, pages := scanAll(t, l, abi.Scan{Start: []byte(tt.start), End: []byte(tt.end), Limit: tt.limit, Reverse: reverse})
			if reverse {
				slices.Reverse(got)
			}
			wantEntries(t, got, tt.want...)
			if pages != tt.pages {
				t.Errorf("%q to %q by %d took %d pages, want %d", tt.start, tt.end, tt.limit, pages, tt.pages)
			}
		}
	}
	_, err := l.Scan(t.Context(), abi.Scan{})
	wantError(t, err, "at least 1")
}

func testValues(t *testing.T, l *Ledger) {
	info := open(t, l)
	longKey, large := strings.Repeat("k", info.MaxKey), strings.Repeat("\x00\xff\xc3(", info.MaxValue/4)
	txn := abi.Txn{Puts: append(puts("empty", "", longKey, "\x00"), abi.Put{Key: []byte("nil")})}
	for i := range 9 {
		txn.Puts = append(txn.Puts, puts("z"+strconv.Itoa(i), large)...)
	}
	v := commit(t, l, txn)[0].Version
	open(t, l)
	wantEntries(t, get(t, l, "empty", "nil", longKey, "z8"),
		entry("empty", "", v), entry("nil", "", v), entry(longKey, "\x00", v), entry("z8", large, v))

	for _, reverse := range []bool{false, true} {
		if got, pages := scanAll(t, l, abi.Scan{Start: []byte("z"), Limit: 100, Reverse: reverse}); len(got) != 9 || pages != 3 {
			t.Errorf("got %d large values in %d pages, want 9 in 3", len(got), pages)
		}
	}
}

// testFullBatches shows that the declared limits fit the default limits.plugin_memory.
func testFullBatches(t *testing.T, l *Ledger) {
	info := open(t, l)
	for _, shape := range []struct{ value, rounds int }{{info.MaxValue - 8, 8}, {1016, 2}} {
		names := make([]string, info.MaxBatch/(shape.value+8))
		for i := range names {
			names[i] = fmt.Sprintf("%08d", i)
		}
		var version uint64
		for round := range shape.rounds {
			value := bytes.Repeat([]byte{byte(round)}, shape.value)
			var txn abi.Txn
			for _, key := range keys(names...) {
				txn.Checks = append(txn.Checks, abi.Check{Key: key, Version: version})
				txn.Puts = append(txn.Puts, abi.Put{Key: key, Value: value})
			}
			results := commit(t, l, txn)
			wantOutcomes(t, results, abi.Committed)
			version = results[0].Version

			got := get(t, l, names...)
			if len(got) != len(names) || slices.ContainsFunc(got, func(e abi.Entry) bool { return !bytes.Equal(e.Value, value) }) {
				t.Fatalf("round %d of %d-byte values did not read back", round, shape.value)
			}
		}
		commit(t, l, abi.Txn{Deletes: keys(names...)})
	}
}

func testVersions(t *testing.T, l *Ledger) {
	seen := map[uint64]bool{}
	for range 3 {
		for _, txn := range []abi.Txn{{Puts: puts("k", "v")}, {Deletes: keys("k")}, {Checks: at("k", 0)}} {
			v := commit(t, l, txn)[0].Version
			if seen[v] {
				t.Fatalf("version %d was given twice", v)
			}
			seen[v] = true
			open(t, l)
		}
	}
}

// testConcurrentCallers counts up two keys together from several goroutines,
// one of which also reopens the ledger.
func testConcurrentCallers(t *testing.T, l *Ledger) {
	const callers, each = 4, 15
	commit(t, l, abi.Txn{Puts: puts("a", "", "b", "")})
	var group errgroup.Group
	for caller := range callers {
		group.Go(func() error {
			for done := 0; done < each; {
				pair, err := l.Get(t.Context(), keys("a", "b"))
				if err != nil {
					return err
				}
				if len(pair) != 2 || pair[0].Version != pair[1].Version {
					return fmt.Errorf("read half of a transaction: %v", pair)
				}
				next := string(pair[0].Value) + "+"
				results, err := l.Commit(t.Context(), []abi.Txn{{Checks: at("a", pair[0].Version), Puts: puts("a", next, "b", next)}})
				if err != nil {
					return err
				}
				if results[0].Outcome != abi.Committed {
					continue
				}
				if done++; caller == 0 {
					if _, err := l.Open(t.Context()); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := len(get(t, l, "b")[0].Value); got != callers*each {
		t.Errorf("counted to %d, want %d", got, callers*each)
	}
}
