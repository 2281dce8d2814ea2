package retention

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/store"
)

const (
	sweepInterval = 10 * time.Minute
	// sweepWidth trees are expired at once, so that they share a sync.
	sweepWidth = 4
)

// Run sweeps at once, and then at intervals until ctx ends. If nothing expires, it
// only finishes the deletions that an earlier host left half done.
func (k *Keeper) Run(ctx context.Context) {
	for {
		var gone Count
		var err error
		// Two hosts may sweep at once without harm, but one is enough.
		if k.Periods == (config.Retention{}) || k.Peers.Mine("sweep") {
			gone, err = k.Sweep(ctx, time.Now())
		}
		if gone != (Count{}) {
			k.Logger.Info("a sweep removed what had expired", "trees", gone.Trees, "threads", gone.Threads)
		}
		if err == nil && k.Periods == (config.Retention{}) || ctx.Err() != nil {
			return
		}
		if err != nil {
			k.Logger.Warn("the sweep for old runs stopped, and will go on later", "error", err)
		}
		select {
		case <-time.After(sweepInterval):
		case <-ctx.Done():
			return
		}
	}
}

// A Count is what a sweep has removed.
type Count struct{ Trees, Threads int }

// Sweep removes the threads and then the trees whose time is up. Only one may run at a time in a host.
func (k *Keeper) Sweep(ctx context.Context, now time.Time) (gone Count, err error) {
	purged, err := k.Store.Purge(ctx, "")
	if api.CodeOf(err) == api.CodeRecordDamaged {
		k.Logger.Error("a deletion cannot be finished", "error", err)
		err = nil
	}
	if period := time.Duration(k.Periods.IdleThreads); err == nil && period > 0 {
		p := pass{k, now, now.Add(-period), k.expireThread, &gone.Threads}
		err = k.Store.SweepThreads(ctx, p.cutoff, func(b *store.SweepBatch) error { return p.visit(ctx, b) })
	}
	if period := time.Duration(k.Periods.Runs); err == nil && period > 0 {
		p := pass{k, now, now.Add(-period), k.expireTree, &gone.Trees}
		err = k.Store.SweepRuns(ctx, p.cutoff, func(b *store.SweepBatch) error { return p.visit(ctx, b) })
	}
	if err == nil && (purged || gone != Count{}) {
		err = k.Store.Scrub(ctx)
	}
	return gone, err
}

// A pass is one sweep over either trees or threads.
type pass struct {
	*Keeper
	now, cutoff time.Time
	expire      func(ctx context.Context, r store.Ref, cutoff int64) (fate, error)
	removed     *int
}

// A fate is what a sweep did with one tree or thread. It is zero if there is no need to look again.
type fate struct {
	removed bool
	// busy: it is in use, so its period cannot have begun yet.
	busy bool
	// since is when its period began, in microseconds since 1970, if that is not over.
	since int64
}

func (p *pass) visit(ctx context.Context, batch *store.SweepBatch) error {
	fates := make([]fate, len(batch.Refs))
	var group errgroup.Group
	group.SetLimit(sweepWidth)
	for i, r := range batch.Refs {
		group.Go(func() (err error) {
			fates[i], err = p.decide(ctx, r)
			return err
		})
	}
	err := group.Wait()
	for i, f := range fates {
		switch {
		case f.removed:
			*p.removed++
		case f.busy:
			batch.Postpone(batch.Refs[i], p.now.UnixMicro())
		case f.since != 0:
			batch.Postpone(batch.Refs[i], f.since)
		}
	}
	return err
}

func (p *pass) decide(ctx context.Context, r store.Ref) (fate, error) {
	for {
		f, err := p.expire(ctx, r, p.cutoff.UnixMicro())
		// One's trouble must not keep all that come after it.
		if code := api.CodeOf(err); code == api.CodeRecordDamaged || code == api.CodeTooLarge {
			p.Logger.Error("an old run or thread cannot expire", "tenant", r.Tenant, "id", r.ID, "error", err)
			return fate{busy: true}, nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return f, err
		}
	}
}

func (k *Keeper) expireTree(ctx context.Context, r store.Ref, cutoff int64) (fate, error) {
	tree, err := k.Store.Tree(ctx, r.Tenant, r.ID)
	if tree == nil {
		return fate{}, err
	}
	if held, err := k.holdOn(ctx, tree); err != nil || held.reason != "" {
		return fate{busy: !held.byThread}, err
	}
	var last int64
	for i := range tree.Heads {
		last = max(last, tree.Heads[i].UpdatedAt)
	}
	if last >= cutoff {
		return fate{since: last}, nil
	}
	err = k.Store.Bury(ctx, tree, "")
	return fate{removed: err == nil}, err
}

// expireThread decides under the thread's lock, so that no run joins it meanwhile.
func (k *Keeper) expireThread(ctx context.Context, r store.Ref, cutoff int64) (f fate, err error) {
	_, err = k.Threads.Do(ctx, &store.Thread{Tenant: r.Tenant, ID: r.ID}, func(ctx context.Context, t *store.Thread) error {
		open, err := k.Store.OpenRuns(ctx, t)
		if f = (fate{busy: len(open) > 0, since: t.UpdatedAt}); f.busy || err != nil {
			return err
		}
		for newest, err := range k.Store.Heads(ctx, store.Selection{Tenant: t.Tenant, Thread: t.ID}) {
			if err != nil {
				return err
			}
			// One that was cancelled in the queue may have ended long before the one ahead of it.
			if f.since = max(f.since, newest.UpdatedAt); newest.Attempt > 0 {
				break
			}
		}
		if f.since >= cutoff {
			return nil
		}
		err = k.Threads.Delete("")(ctx, t)
		f = fate{removed: err == nil}
		return err
	})
	if api.CodeOf(err) == api.CodeThreadNotFound {
		err = nil
	}
	return f, err
}
