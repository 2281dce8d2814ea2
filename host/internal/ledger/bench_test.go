package ledger

import (
	"crypto/rand"
	"encoding/binary"
	"testing"
	"time"

	"github.com/holdfast/holdfast/abi"
)

// BenchmarkRuns does the ledger's share of one-step runs: for each a read of a
// new request key, an admission and a result, 30 transactions to a commit.
func BenchmarkRuns(b *testing.B) {
	const runsPerCommit = 15
	l := mount(b, Options{Module: stock(b), Name: "sqlite", DataDir: b.TempDir()})
	open(b, l)

	data := make([]byte, 1200)
	rand.Read(data)
	put := func(prefix byte, run uint64, size int) abi.Put {
		return abi.Put{Key: binary.BigEndian.AppendUint64([]byte{prefix, 15: 0}, run), Value: data[:size]}
	}
	var (
		run      uint64
		admitted []abi.TxnResult
		reading  time.Duration
	)
	for b.Loop() {
		var txns []abi.Txn
		for range runsPerCommit {
			run++
			request := make([]byte, 34)
			rand.Read(request[2:])
			start := time.Now()
			if found, err := l.Get(b.Context(), [][]byte{request}); len(found) > 0 || err != nil {
				b.Fatal(found, err)
			}
			reading += time.Since(start)

			record := put('r', run, 300)
			txns = append(txns, abi.Txn{
				Checks: []abi.Check{{Key: request}, {Key: record.Key}, {Key: []byte("seal")}},
				Puts:   []abi.Put{{Key: request, Value: data[:100]}, record, put('i', run, 1200), put('l', run, 20), put('u', run, 20)},
			})
		}
		for i, admission := range admitted {
			earlier := run - 2*runsPerCommit + uint64(i) + 1
			record := put('r', earlier, 300)
			txns = append(txns, abi.Txn{
				Checks:  []abi.Check{{Key: record.Key, Version: admission.Version}},
				Puts:    []abi.Put{record, put('o', earlier, 1200)},
				Deletes: [][]byte{put('u', earlier, 0).Key},
			})
		}
		results := commit(b, l, txns...)
		for _, result := range results {
			if result.Outcome != abi.Committed {
				b.Fatal(result)
			}
		}
		admitted = results[:runsPerCommit]
	}
	b.ReportMetric(float64(run)/b.Elapsed().Seconds(), "runs/s")
	b.ReportMetric(float64(reading.Microseconds())/float64(run), "µs/get")
}
