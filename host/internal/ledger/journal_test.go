package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

// valueSizes are the worst for a journal: the most entries, the most memory
// lost to rounding, and the longest lines.
var valueSizes = []int{0, 32<<10 + 1, 256 << 10}

// fill commits full batches of values that all need escaping until the journal
// refuses one. It then overwrites them until the log is about to be compacted,
// and returns the transaction that it used for that.
func fill(t testing.TB, l *Ledger, valueSize int) (overwrite abi.Txn) {
	value := bytes.Repeat([]byte{0xff}, valueSize)
	batch := func(first, bytes int) (txn abi.Txn) {
		for i := range bytes / (valueSize + 8 + 128) {
			txn.Puts = append(txn.Puts, abi.Put{Key: binary.BigEndian.AppendUint64(nil, bits.Reverse64(uint64(first+i))), Value: value})
		}
		return txn
	}
	entries, maxBatch := 0, open(t, l).MaxBatch
	for size := maxBatch; size > 512<<10; {
		txn := batch(entries, size)
		_, err := l.Commit(t.Context(), []abi.Txn{txn})
		if refusal, ok := errors.AsType[*abi.Error](err); ok && refusal.Code == abi.TooLarge {
			wantError(t, err, "16 MiB (ledger.config.max_mib)")
			size /= 2
		} else if entries += len(txn.Puts); err != nil {
			t.Fatal(err)
		}
	}
	if size := entries * (valueSize + 8 + 128); size < 15<<20 || size > 16<<20 {
		t.Fatalf("it was full at %d bytes", size)
	}
	overwrite = batch(0, maxBatch)
	commit(t, l, overwrite)
	commit(t, l, overwrite)
	return overwrite
}

func TestAFullJournalFitsTheDefaultMemory(t *testing.T) {
	module := stock(t)
	for _, size := range valueSizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			l := mount(t, Options{Module: module, Name: "journal", DataDir: t.TempDir()})
			overwrite := fill(t, l, size)
			open(t, l)
			v, put := commit(t, l, overwrite)[0].Version, overwrite.Puts[0]
			wantEntries(t, get(t, l, string(put.Key)), abi.Entry{Key: put.Key, Value: put.Value, Version: v})
		})
	}
}

// BenchmarkOpeningAFullJournal times the journal's longest call, which has to fit
// limits.plugin_call: to read the longest log, and then write it again.
func BenchmarkOpeningAFullJournal(b *testing.B) {
	module := stock(b)
	for _, size := range valueSizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			dir := b.TempDir()
			l := mount(b, Options{Module: module, Name: "journal", DataDir: dir})
			fill(b, l, size)
			path := filepath.Join(dir, "ledger", "journal.log")
			log, err := os.ReadFile(path)
			for b.Loop() {
				b.StopTimer()
				marks, _ := filepath.Glob(filepath.Join(dir, "ledger", "acknowledged-*"))
				if err := errors.Join(err, os.WriteFile(path, log, 0o600), os.Remove(marks[0])); err != nil {
					b.Fatal(err)
				}
				b.StartTimer()
				open(b, l)
			}
		})
	}
}
