package store

import (
	"context"
	"sync"

	"github.com/holdfast/holdfast/host/internal/keylock"
)

// health is what is known about the ledger's condition.
type health struct {
	mu sync.RWMutex
	// stale is set from any storage error until the ledger is reopened. Until
	// then, what can be read may not be durable.
	stale error
	// reopening is closed when the next attempt to reopen has ended.
	reopening chan struct{}
	// epoch counts storage errors, so that a read can tell whether one overlapped it.
	epoch int
	// failure is set, and failing closed, while settling has failed at least once.
	failure error
	failing chan struct{}
}

func (h *health) suspect(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stale = cause
	h.epoch++
}

func (h *health) reopened(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stale = err
	close(h.reopening)
	h.reopening = make(chan struct{})
}

// fail and recover report whether they changed anything.
func (h *health) fail(cause error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := h.failure == nil
	if h.failure = cause; first {
		close(h.failing)
	}
	return first
}

func (h *health) recover() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil {
		return false
	}
	h.failure, h.failing = nil, make(chan struct{})
	return true
}

func (h *health) readState() (epoch int, reopening <-chan struct{}, stale error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.epoch, h.reopening, h.stale
}

func (h *health) readError() error {
	_, _, stale := h.readState()
	return stale
}

func (h *health) writeState() (failing <-chan struct{}, failure error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.failing, h.failure
}

// Err returns an error while the store cannot write.
func (s *Store) Err() error {
	if s.ctx.Err() != nil {
		return errClosed()
	}
	if _, failure := s.health.writeState(); failure != nil {
		return errStorage(failure)
	}
	return nil
}

// Await calls f, which writes to the store, for a caller who cannot wait out a
// storage failure. If storage is failing already, it does not call f. If
// storage fails or ctx ends first, it returns an error, and f goes on to its end.
func Await[T any](ctx context.Context, s *Store, f func() (T, error)) (T, error) {
	var zero T
	failing, _ := s.health.writeState()
	if err := s.Err(); err != nil {
		return zero, err
	}
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := f()
		done <- outcome{value, err}
	}()
	for {
		select {
		case o := <-done:
			return o.value, o.err
		case <-ctx.Done():
			return zero, ctx.Err()
		case <-failing:
			failing, _ = s.health.writeState()
			if err := s.Err(); err != nil {
				return zero, err
			}
		}
	}
}

// Do is [Await] for an f with no result.
func (s *Store) Do(ctx context.Context, f func() error) error {
	_, err := Await(ctx, s, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// Lock takes a lock that others hold across their writes, for a caller who cannot wait out a
// storage failure. A free lock is taken even while storage is failing.
func (s *Store) Lock(ctx context.Context, locks *keylock.Locks, key string) (unlock func(), err error) {
	for unlock == nil && err == nil {
		failing, _ := s.health.writeState()
		if unlock, err = locks.LockUntil(ctx, key, failing); unlock == nil && err == nil {
			err = s.Err()
		}
	}
	return unlock, err
}
