package ledger

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

// BenchmarkPostgres has several mounts do the ledger's share of one-step runs. A batch
// admits some runs and ends as many; with "gets", each run's key is looked up first.
func BenchmarkPostgres(b *testing.B) {
	module := stock(b)
	for _, load := range []struct {
		runs int
		gets bool
	}{{1, false}, {16, false}, {128, false}, {16, true}} {
		for _, mounts := range []int{1, 2, 3, 6} {
			b.Run(fmt.Sprintf("txns=%d/gets=%t/mounts=%d", 2*load.runs, load.gets, mounts), func(b *testing.B) {
				url := pgtest.URL(b)
				hosts := make([]benchHost, mounts)
				for i := range hosts {
					h := benchHost{ledger: pgTest{b, module}.open(url), name: fmt.Sprint("hm/", i), gets: load.gets}
					h.term = commit(b, h.ledger, abi.Txn{Puts: puts(h.name, "")})[0].Version
					hosts[i] = h
				}
				var batches, runs atomic.Int64
				var group errgroup.Group
				b.ResetTimer()
				for _, h := range hosts {
					group.Go(func() (err error) {
						for err == nil && batches.Add(1) <= int64(b.N) {
							err = h.step(b, runs.Add(int64(load.runs)), load.runs)
						}
						return err
					})
				}
				if err := group.Wait(); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "batches/s")
				b.ReportMetric(float64(2*runs.Load())/b.Elapsed().Seconds(), "txns/s")
			})
		}
	}
}

type benchHost struct {
	ledger *Ledger
	name   string
	term   uint64
	gets   bool

	running  []string
	admitted []abi.TxnResult
}

// step admits the n runs up to number last, and ends those of the step before.
func (h *benchHost) step(b *testing.B, last int64, n int) error {
	data := make([]byte, 1200)
	rand.Read(data)
	put := func(key string, size int) abi.Put { return abi.Put{Key: []byte(key), Value: data[:size]} }
	common := slices.Concat(at(h.name, h.term), at("x/tenant/agent", 0))

	var txns []abi.Txn
	var runs []string
	for i := range int64(n) {
		run, request := fmt.Sprintf("run_%026d", last-i), "k/"+rand.Text()
		if h.gets {
			if _, err := h.ledger.Get(b.Context(), keys(request)); err != nil {
				return err
			}
		}
		runs = append(runs, run)
		txns = append(txns, abi.Txn{
			Checks: slices.Concat(common, at(request, 0), at("r/tenant/"+run, 0)),
			Puts:   []abi.Put{put("r/tenant/"+run, 300), put(request, 100), put("e/"+run+"/1", 1200), put("a/tenant/"+run, 0), put("s/tenant/subject/"+run, 0)},
		})
	}
	for i, run := range h.running {
		txns = append(txns, abi.Txn{
			Checks:  slices.Concat(common, at("r/tenant/"+run, h.admitted[i].Version)),
			Puts:    []abi.Put{put("r/tenant/"+run, 300), put("e/"+run+"/2", 1200)},
			Deletes: keys("a/tenant/" + run),
		})
	}
	results, err := h.ledger.Commit(b.Context(), txns)
	if slices.ContainsFunc(results, func(r abi.TxnResult) bool { return r.Outcome != abi.Committed }) {
		return fmt.Errorf("not all were committed: %v", results)
	}
	h.running, h.admitted = runs, results
	return err
}
