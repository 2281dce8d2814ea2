// Package keylock is a lock for each key, which takes room only while it is held.
package keylock

import (
	"context"
	"sync"
)

// Locks is ready for use at its zero value.
type Locks struct {
	mu sync.Mutex
	// held has a channel for each locked key, closed when it is unlocked.
	held map[string]chan struct{}
}

// Lock waits for a key's lock, or until ctx ends.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	return l.LockUntil(ctx, key, nil)
}

// LockUntil is Lock, except that it returns neither value once giveUp is closed while another holds the key.
func (l *Locks) LockUntil(ctx context.Context, key string, giveUp <-chan struct{}) (unlock func(), err error) {
	l.mu.Lock()
	for l.held[key] != nil {
		released := l.held[key]
		l.mu.Unlock()
		select {
		case <-released:
		case <-giveUp:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	released := make(chan struct{})
	l.held[key] = released
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, key)
		close(released)
	}, nil
}
