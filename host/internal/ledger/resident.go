package ledger

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast/holdfast/abi"
)

// A resident calls a ledger that keeps an index of its files in memory. The sandbox
// runs one instance of it. Once that may have been lost, the resident sends
// nothing but open, as a new one would answer as if the store were empty.
type resident struct {
	ledger *Ledger
	plugin callFunc

	turn *semaphore.Weighted // guards the rest
	lost error
}

// keepResident puts a resident between the ledger and its plugin.
func (l *Ledger) keepResident() {
	l.call = (&resident{ledger: l, plugin: l.call, turn: semaphore.NewWeighted(1)}).call
}

func (r *resident) call(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error) {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return nil, r.ledger.failed(req.Op, err)
	}
	defer r.turn.Release(1)

	if req.Op == abi.OpOpen {
		r.lost = nil
	}
	if r.lost != nil {
		// Not wrapped: it was another call's error.
		return nil, r.ledger.failed(req.Op, fmt.Errorf("it must be opened again, after: %s", r.lost.Error()))
	}

	reply, err := r.plugin(context.WithoutCancel(ctx), tenant, req)
	if failure := r.ledger.storage.dir.Err(); failure != nil && err == nil {
		reply, err = nil, r.ledger.failed(req.Op, fmt.Errorf("the plugin ignored a storage error: %w", failure))
	}
	// A plugin that returns an error of its own is still there.
	if _, own := errors.AsType[*abi.Error](err); err != nil && (!own || r.ledger.storage.dir.Err() != nil) {
		r.lost = err
	}
	return reply, err
}
