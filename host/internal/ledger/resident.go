package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast/holdfast/abi"
)

// The sandbox replaces an instance that has been idle for a minute.
const (
	// pingEvery keeps a resident's instance from being idle for that long.
	pingEvery = 15 * time.Second
	// maxIdle is passed only if the process was paused, and no ping was sent.
	maxIdle = 45 * time.Second
)

// A resident calls a ledger that keeps an index of its files in memory. It sends
// one call at a time, so the sandbox runs one instance. Once that instance may
// have been lost it sends nothing but open, as a new one would answer as if the
// store were empty.
type resident struct {
	ledger *Ledger
	plugin callFunc

	turn *semaphore.Weighted // guards the rest
	lost error
	used time.Time
}

// keepResident puts a resident between the ledger and its plugin, until Close.
func (l *Ledger) keepResident() {
	l.call = (&resident{ledger: l, plugin: l.call, turn: semaphore.NewWeighted(1)}).call
	go func() {
		for {
			select {
			case <-time.After(pingEvery):
				_, _ = l.Get(l.life, nil) // the resident keeps an error for the next caller
			case <-l.life.Done():
				return
			}
		}
	}()
}

func (r *resident) call(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error) {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return nil, r.ledger.failed(req.Op, err)
	}
	defer r.turn.Release(1)

	switch {
	case req.Op == abi.OpOpen:
		r.lost = nil
	case r.lost == nil && time.Since(r.used) > maxIdle:
		r.lost = errors.New("the host was paused")
	}
	if r.lost != nil {
		// Not wrapped: it was another call's error.
		return nil, r.ledger.failed(req.Op, fmt.Errorf("it must be opened again, after: %s", r.lost.Error()))
	}

	reply, err := r.plugin(context.WithoutCancel(ctx), tenant, req)
	r.used = time.Now()
	if failure := r.ledger.storage.dir.Err(); failure != nil && err == nil {
		reply, err = nil, r.ledger.failed(req.Op, fmt.Errorf("the plugin ignored a storage error: %w", failure))
	}
	// A plugin that returns an error of its own is still there.
	if _, own := errors.AsType[*abi.Error](err); err != nil && (!own || r.ledger.storage.dir.Err() != nil) {
		r.lost = err
	}
	return reply, err
}
