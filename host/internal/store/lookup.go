package store

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/stack"
)

// maxLookers bounds the gets that are in flight for single keys. More would make
// them smaller, and with only one a slow get would hold up all.
const maxLookers = 2

// lookups gathers reads of single keys into one get, as group commit does for
// writes, and with no timer either. A get begins after each of its keys was asked
// for, so it is as linearizable as theirs would be.
type lookups struct {
	mu      sync.Mutex
	waiting []*lookup
	// lookers counts the goroutines that serve them, and busy those that have a get in flight.
	lookers, busy int
}

type lookup struct {
	key  []byte
	done chan struct{}
	// entry has no Version if the key is absent. alone: the get was for this key only.
	entry abi.Entry
	err   error
	alone bool
}

// lookUp reads one key. The entry has no Version if that is absent.
func (s *Store) lookUp(ctx context.Context, key []byte) (abi.Entry, error) {
	l, q := &lookup{key: key, done: make(chan struct{})}, &s.lookups
	q.mu.Lock()
	if q.waiting = append(q.waiting, l); q.lookers == q.busy && q.lookers < maxLookers {
		q.lookers++
		go s.look()
	}
	q.mu.Unlock()
	select {
	case <-l.done:
	case <-ctx.Done():
		return abi.Entry{}, ctx.Err()
	}
	if l.err == nil || l.alone {
		return l.entry, l.err
	}
	// One record that cannot be read must not fail its neighbours.
	found, err := s.get(ctx, key)
	if len(found) == 0 {
		return abi.Entry{}, err
	}
	return found[0], nil
}

// look serves lookups until none is waiting.
func (s *Store) look() {
	stack.Reserve()
	for {
		// Requests that are ready to run get to join in. On an idle host this returns at once.
		runtime.Gosched()
		batch := s.lookups.take(s.keysPerGet())
		if len(batch) == 0 {
			return
		}
		keys := make([][]byte, len(batch))
		for i, l := range batch {
			keys[i] = l.key
		}
		slices.SortFunc(keys, bytes.Compare)
		found, err := s.get(s.ctx, slices.CompactFunc(keys, bytes.Equal)...)
		s.lookups.mu.Lock()
		s.lookups.busy--
		s.lookups.mu.Unlock()
		for _, l := range batch {
			if i, ok := slices.BinarySearchFunc(found, l.key, func(e abi.Entry, key []byte) int { return bytes.Compare(e.Key, key) }); ok {
				l.entry = found[i]
			}
			l.err, l.alone = err, len(batch) == 1
			close(l.done)
		}
	}
}

// take returns the next batch. If that is empty, the caller is no longer a looker.
func (q *lookups) take(most int) (batch []*lookup) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(most, len(q.waiting))
	if batch, q.waiting = q.waiting[:n:n], q.waiting[n:]; n == 0 {
		q.lookers--
	} else {
		q.busy++
	}
	return batch
}
