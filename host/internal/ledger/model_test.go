package ledger

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line may override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// testModel compares a ledger with a map, over random calls on a few keys.
func testModel(t *testing.T, l *Ledger) {
	names := []string{"", "\x00", "a", "a\x00", "ab", "b", "c", "\xff"}
	name := rapid.SampledFrom(names)
	used := map[uint64]bool{}

	rapid.Check(t, func(t *rapid.T) {
		commit(t, l, abi.Txn{Deletes: keys(names...)})
		model := map[string]abi.Entry{}

		txn := rapid.Custom(func(t *rapid.T) (txn abi.Txn) {
			for _, key := range rapid.SliceOfN(name, 0, 2).Draw(t, "checks") {
				current := model[key].Version
				txn.Checks = append(txn.Checks, at(key, rapid.SampledFrom([]uint64{current, current, 0, 1}).Draw(t, "version"))...)
			}
			for _, key := range rapid.SliceOfNDistinct(name, 0, 4, rapid.ID).Draw(t, "writes") {
				if rapid.Bool().Draw(t, "delete") {
					txn.Deletes = append(txn.Deletes, []byte(key))
				} else {
					txn.Puts = append(txn.Puts, puts(key, rapid.StringN(0, 3, -1).Draw(t, "value"))...)
				}
			}
			return txn
		})
		lookUp := func(names []string) (entries []abi.Entry) {
			for _, key := range names {
				if e, ok := model[key]; ok {
					entries = append(entries, e)
				}
			}
			return entries
		}

		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				txns := rapid.SliceOfN(txn, 1, 6).Draw(t, "batch")
				for i, result := range commit(t, l, txns...) {
					if slices.ContainsFunc(txns[i].Checks, func(c abi.Check) bool { return model[string(c.Key)].Version != c.Version }) {
						wantOutcomes(t, []abi.TxnResult{result}, abi.Conflict)
						continue
					}
					if result.Outcome != abi.Committed || used[result.Version] {
						t.Fatalf("transaction %d: got %v, want it committed with a new version", i, result)
					}
					used[result.Version] = true
					for _, put := range txns[i].Puts {
						model[string(put.Key)] = abi.Entry{Key: put.Key, Value: put.Value, Version: result.Version}
					}
					for _, key := range txns[i].Deletes {
						delete(model, string(key))
					}
				}
				wantEntries(t, get(t, l, names...), lookUp(names)...)
			},
			"get": func(t *rapid.T) {
				asked := rapid.SliceOfN(name, 0, 5).Draw(t, "keys")
				wantEntries(t, get(t, l, asked...), lookUp(asked)...)
			},
			"scan": func(t *rapid.T) {
				start, end := name.Draw(t, "start"), name.Draw(t, "end")
				scan := abi.Scan{Start: []byte(start), End: []byte(end), Limit: rapid.IntRange(1, 4).Draw(t, "limit"), Reverse: rapid.Bool().Draw(t, "reverse")}
				inRange := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return key < start || end != "" && key >= end })
				if scan.Reverse {
					slices.Reverse(inRange)
				}
				got, _ := scanAll(t, l, scan)
				wantEntries(t, got, lookUp(inRange)...)
			},
			"reopen": func(t *rapid.T) { open(t, l) },
		})
	})
}
