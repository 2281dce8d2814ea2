package kv

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/abi"
)

// noise returns bytes that do not compress, and differ from any that the model has seen.
func (w *World) noise() func(size int) []byte {
	source := rand.NewChaCha8([32]byte{byte(len(w.model.used))})
	return func(size int) []byte {
		b := make([]byte, size)
		_, _ = source.Read(b) // cannot fail
		return b
	}
}

// commitAtLimit builds its transaction only if that could fit in an instance.
func (w *World) commitAtLimit(build func() abi.Txn) error {
	const remedy = "the host relies on the limits that open declares, so lower them if they cannot be met"
	if w.ledger == nil {
		return errNoLedger
	}
	if int64(w.info.MaxBatch) > int64(w.Limits.PluginMemory) {
		return fmt.Errorf("its max_batch of %d bytes is more than limits.plugin_memory: %s", w.info.MaxBatch, remedy)
	}
	if _, err := w.commit(build()); err != nil {
		return fmt.Errorf("%w\n%s", err, remedy)
	}
	return nil
}

// commitLongest puts keys that differ only in their last byte.
func (w *World) commitLongest() error {
	return w.commitAtLimit(func() (txn abi.Txn) {
		noise := w.noise()
		stem := noise(w.info.MaxKey - 1)
		for _, last := range []byte{0xff, 0, 1} {
			txn.Puts = append(txn.Puts, abi.Put{Key: append(slices.Clone(stem), last), Value: noise(w.info.MaxValue)})
		}
		return txn
	})
}

// commitLargestBatch fills a batch to its last byte, or nearly.
func (w *World) commitLargestBatch(valueSize int) error {
	return w.commitAtLimit(func() (txn abi.Txn) {
		const keySize = 10
		noise := w.noise()
		for room := w.info.MaxBatch; room >= keySize; {
			put := abi.Put{Key: fmt.Appendf(nil, "%0*d", keySize, len(txn.Puts)), Value: noise(min(valueSize, room-keySize))}
			txn.Puts = append(txn.Puts, put)
			room -= keySize + len(put.Value)
		}
		return txn
	})
}

// commitRandom works on few keys, so that transactions meet. Every run of a
// scenario gets the same batches.
func (w *World) commitRandom(batches int) error {
	random := rand.New(rand.NewPCG(1, uint64(len(w.model.used))))
	keys := []string{"\x00", "a", "a\x00", "aa", "b", "c", "\x7f", "\x80", "\xff", "\xff\xff"}
	for batch := range batches {
		txns := make([]abi.Txn, 1+random.IntN(4))
		for i := range txns {
			for _, k := range random.Perm(len(keys))[:random.IntN(3)] {
				check := abi.Check{Key: []byte(keys[k])}
				if random.IntN(4) > 0 {
					check.Version = w.model.entries[keys[k]].Version
				}
				txns[i].Checks = append(txns[i].Checks, check)
			}
			for _, k := range random.Perm(len(keys))[:1+random.IntN(3)] {
				if key := []byte(keys[k]); random.IntN(3) == 0 {
					txns[i].Deletes = append(txns[i].Deletes, key)
				} else {
					txns[i].Puts = append(txns[i].Puts, abi.Put{Key: key, Value: fmt.Appendf(nil, "%d.%d", batch+1, i+1)})
				}
			}
		}
		_, err := w.commit(txns...)
		if err == nil {
			err = w.wantModel()
		}
		if err != nil {
			return fmt.Errorf("batch %d: %w\nthe batch was:%s", batch+1, err, spellBatch(txns))
		}
	}
	return nil
}

func spellBatch(txns []abi.Txn) (text string) {
	for _, txn := range txns {
		text += "\n "
		for _, c := range txn.Checks {
			text += fmt.Sprintf(" check %s %s;", spell(c.Key), atVersion(c.Version))
		}
		for _, p := range txn.Puts {
			text += fmt.Sprintf(" put %s=%s;", spell(p.Key), spell(p.Value))
		}
		for _, key := range txn.Deletes {
			text += fmt.Sprintf(" delete %s;", spell(key))
		}
	}
	return text
}

// countTogether has callers lengthen two values as one, each reading while
// others commit.
func (w *World) countTogether(callers, times uint8) error {
	if w.ledger == nil {
		return errNoLedger
	}
	pair := [][]byte{[]byte("pair-1"), []byte("pair-2")}
	write := func(value []byte, version uint64) abi.Txn {
		return abi.Txn{Checks: []abi.Check{{Key: pair[0], Version: version}}, Puts: []abi.Put{{Key: pair[0], Value: value}, {Key: pair[1], Value: value}}}
	}
	if _, err := w.commit(write(nil, 0)); err != nil {
		return err
	}
	total := int(callers) * int(times)
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			// A conflict means that another caller has got on, which bounds the tries.
			for done, tries := uint8(0), 0; done < times; tries++ {
				if tries == total {
					return errors.New("a transaction ended in a conflict, though nothing had changed since its read")
				}
				now, err := w.readPair(pair)
				if err != nil {
					return err
				}
				results, err := w.ledger.Commit(w.Ctx, []abi.Txn{write(append(now.Value, '+'), now.Version)})
				if err != nil {
					return err
				}
				if results[0].Outcome == abi.Committed {
					done++
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	last, err := w.readPair(pair)
	if err != nil {
		return err
	}
	if len(last.Value) != total {
		return fmt.Errorf("%d additions were committed, and %d took effect: a check and its writes must be one step", total, len(last.Value))
	}
	return w.model.apply(write(last.Value, w.model.entries[string(pair[0])].Version), abi.TxnResult{Outcome: abi.Committed, Version: last.Version})
}

func (w *World) readPair(pair [][]byte) (abi.Entry, error) {
	got, err := w.ledger.Get(w.Ctx, pair)
	if err != nil {
		return abi.Entry{}, err
	}
	if len(got) != 2 || got[0].Version != got[1].Version || !bytes.Equal(got[0].Value, got[1].Value) {
		return abi.Entry{}, errors.New("get saw half of a transaction: read all the keys of a call from one snapshot")
	}
	return got[0], nil
}
