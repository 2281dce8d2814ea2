// Package retention removes finished runs, when they are deleted or grow old,
// and decides which must be kept.
package retention

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/engine"
	"github.com/holdfast/holdfast/host/internal/roster"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/thread"
)

// A Keeper is safe for concurrent use.
type Keeper struct {
	Store   *store.Store
	Engine  *engine.Engine
	Roster  *roster.Roster
	Peers   *cluster.Peers
	Logger  *slog.Logger
	Threads *thread.Keeper
	Periods config.Retention
}

// Delete removes a submitted run and all below it. If that was done before, it
// finishes whatever was cut short.
func (k *Keeper) Delete(ctx context.Context, tenant, id, by string) error {
	// Once the run is buried, its payloads go even if the caller does not wait.
	detached := context.WithoutCancel(ctx)
	return k.Store.Do(ctx, func() error {
		err := k.bury(detached, tenant, id, by)
		for errors.Is(err, store.ErrConflict) {
			err = k.bury(detached, tenant, id, by)
		}
		if err != nil {
			return err
		}
		return k.Store.Scrub(detached)
	})
}

func (k *Keeper) bury(ctx context.Context, tenant, id, by string) error {
	tree, err := k.Store.Tree(ctx, tenant, id)
	if err != nil {
		return err
	}
	if tree == nil {
		_, err := k.Store.Purge(ctx, id)
		return err
	}
	switch held, err := k.holdOn(ctx, tree); {
	case err != nil:
		return err
	case held.reason != "":
		return api.Errorf(api.CodeWrongState, "%s is kept, since %s", id, held.reason)
	}
	return k.Store.Bury(ctx, tree, by)
}

// A hold is why a tree must be kept. With no reason there is none.
type hold struct {
	reason   string
	byThread bool
}

func holdf(format string, args ...any) hold { return hold{reason: fmt.Sprintf(format, args...)} }

// holdOn needs no lock, since nothing that has let go of a tree can take hold of it again.
func (k *Keeper) holdOn(ctx context.Context, tree *store.Tree) (hold, error) {
	root := &tree.Heads[0]
	if root.Parent != "" {
		return holdf("it works for %s, and a tree goes as one; delete that run", root.Root), nil
	}
	if root.Thread != "" {
		t, err := k.Store.Thread(ctx, root.Tenant, root.Thread)
		if err != nil {
			return hold{}, err
		}
		if t == nil || !t.Deleted {
			return hold{reason: fmt.Sprintf("it is part of the history of thread %s; delete the thread first", root.Thread), byThread: true}, nil
		}
		if err := k.Peers.CatchUp(ctx); err != nil {
			return hold{}, err
		}
		if fork, err := k.Roster.ForkWith(ctx, root.Tenant, root.Thread, root.Seq); fork != "" || err != nil {
			return holdf("it is part of the history of the fork %q; it can go once that is sealed", fork), err
		}
	}
	for i := range tree.Heads {
		switch h := &tree.Heads[i]; {
		case !h.State.Final():
			return holdf("%s is %s; cancel it, or wait for its end", h.ID, h.State), nil
		case h.Owes():
			return holdf("%s has ended but still owes a delivery or other errand; try again when that is done", h.ID), nil
		// A call that was in flight when an earlier host died will never report.
		case h.InFlight:
			if may, err := k.Engine.MayHear(ctx, h); may || err != nil {
				return holdf("a tool call of %s is still in flight; try again when that has ended", h.ID), err
			}
		}
	}
	return hold{}, nil
}
