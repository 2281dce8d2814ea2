package store

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/holdfast/holdfast/abi"
)

const (
	maxBatchTxns  = 512
	maxBatchBytes = 2 << 20
	// maxTxnValues is the most full-sized values in one transaction or get. The
	// ABI promises room for twice as many.
	maxTxnValues = 8
	// The pause before each further attempt to settle doubles between these.
	minSettlePause = 50 * time.Millisecond
	maxSettlePause = time.Second
)

// overwritten is the outcome of a write that can no longer land, and of which it will never be known whether it did.
const overwritten abi.Outcome = "overwritten"

// A write is a transaction that waits for its outcome.
type write struct {
	txn  abi.Txn
	size int
	done chan abi.TxnResult
}

// commit returns the version of what the transaction put, or ErrConflict.
//
// If the transaction has checks, its first put must be one that no other
// transaction makes, and this host may not overwrite that until commit returns:
// it is how a commit whose reply was lost is recognised. If another host may,
// the transaction must check that key, and can then end with an unknown outcome.
func (s *Store) commit(txn abi.Txn) (version uint64, err error) {
	w := &write{txn: txn, size: sizeOf(txn), done: make(chan abi.TxnResult, 1)}
	select {
	case s.writes <- w:
	case <-s.ctx.Done():
		return 0, errClosed()
	}
	select {
	case result := <-w.done:
		switch result.Outcome {
		case abi.Conflict:
			return 0, ErrConflict
		case overwritten:
			return 0, errStorage(errors.New("a reply was lost, and another host has written the record since"))
		}
		return result.Version, nil
	case <-s.ctx.Done():
		return 0, errClosed()
	}
}

func sizeOf(txn abi.Txn) (size int) {
	for _, c := range txn.Checks {
		size += len(c.Key)
	}
	for _, p := range txn.Puts {
		size += len(p.Key) + len(p.Value)
	}
	for _, key := range txn.Deletes {
		size += len(key)
	}
	return size
}

// commitLoop is the ledger's only writer. It has no timer: whatever arrives
// during one sync forms the next batch.
func (s *Store) commitLoop() {
	defer close(s.stopped)
	var next *write
	for s.ctx.Err() == nil {
		if next == nil {
			select {
			case next = <-s.writes:
			case <-s.reopen:
				s.settle(nil)
				continue
			case <-s.ctx.Done():
				return
			}
		}
		// Steps that are ready to run get to join in. On an idle host this returns at once.
		runtime.Gosched()
		var batch []*write
		batch, next = s.gather(next)
		// A failed read may have left the ledger in need of reopening.
		if s.health.readError() != nil {
			s.settle(batch)
		} else if unknown, err := s.send(batch, false); err != nil {
			s.health.suspect(err)
			s.settle(unknown)
		}
	}
}

// gather takes all the waiting writes that fit in a batch, and the first that does not.
func (s *Store) gather(first *write) (batch []*write, next *write) {
	batch = []*write{first}
	for room := min(s.limits.MaxBatch, maxBatchBytes) - first.size; len(batch) < maxBatchTxns; {
		select {
		case w := <-s.writes:
			if room -= w.size; room < 0 {
				return batch, w
			}
			batch = append(batch, w)
		default:
			return batch, nil
		}
	}
	return batch, nil
}

// send answers each write whose outcome it learns, and returns the others with an error.
func (s *Store) send(batch []*write, again bool) (unknown []*write, err error) {
	if len(batch) == 0 {
		return nil, nil
	}
	txns := make([]abi.Txn, len(batch))
	for i, w := range batch {
		txns[i] = w.txn
	}
	results, err := s.ledger.Commit(s.ctx, txns)
	if err != nil {
		return batch, err
	}
	for i, w := range batch {
		result := results[i]
		if again && result.Outcome == abi.Conflict && len(w.txn.Puts) > 0 {
			result = s.recognise(w.txn)
		}
		if result.Outcome != abi.Unknown {
			w.done <- result
		} else {
			unknown, err = append(unknown, w), errors.New("the ledger could not say whether a commit took effect")
		}
	}
	return unknown, err
}

// recognise tells whether a transaction that was sent again conflicted with
// its own first sending. Only now is a read conclusive: since the checks have
// failed, a delayed first sending can no longer commit.
func (s *Store) recognise(txn abi.Txn) abi.TxnResult {
	first := txn.Puts[0]
	found, err := s.ledger.Get(s.ctx, [][]byte{first.Key})
	switch {
	case err != nil:
		return abi.TxnResult{Outcome: abi.Unknown}
	case len(found) == 1 && bytes.Equal(found[0].Value, first.Value):
		return abi.TxnResult{Outcome: abi.Committed, Version: found[0].Version}
	}
	var version uint64
	if len(found) == 1 {
		version = found[0].Version
	}
	if s.Shared() && slices.ContainsFunc(txn.Checks, func(c abi.Check) bool { return bytes.Equal(c.Key, first.Key) && c.Version != version }) {
		return abi.TxnResult{Outcome: overwritten}
	}
	return abi.TxnResult{Outcome: abi.Conflict}
}

// settle reopens the ledger and sends the writes again, until each has an
// outcome or the store is closed. No other write goes ahead of them.
func (s *Store) settle(unknown []*write) {
	if cause := s.health.readError(); cause != nil && s.ctx.Err() == nil {
		s.log.Warn("storage failed; reopening the ledger", "error", cause)
	}
	for pause := time.Duration(0); s.ctx.Err() == nil; pause = min(max(2*pause, minSettlePause), maxSettlePause) {
		// Reopening comes before the pause, so that reads work while a disk is full.
		err := s.reopenLedger()
		select {
		case <-time.After(pause):
		case <-s.ctx.Done():
			return
		}
		if err == nil {
			unknown, err = s.send(unknown, true)
		}
		if err == nil {
			if s.health.recover() {
				s.log.Info("storage works again")
			}
			return
		}
		s.health.suspect(err)
		if s.health.fail(err) {
			s.log.Error("storage is still failing; writes are refused until it works", "error", err)
		}
	}
}

func (s *Store) reopenLedger() error {
	if s.health.readError() == nil {
		return nil
	}
	_, err := s.ledger.Open(s.ctx)
	s.health.reopened(err)
	return err
}
