package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// takeoverWidth trees are taken over at once, so that they share commits.
const takeoverWidth = 64

// Reconcile lets go of the trees of any other term, and takes over this host's share of those that have no owner.
func (e *Engine) Reconcile(ctx context.Context, view cluster.View) error {
	// The view may be old by now, and the term in it is not the one to keep.
	for _, t := range e.snapshot(e.lapsed) {
		e.abandon(t)
	}
	if view.Term.Host == "" || e.Limits.RunningRuns == 0 {
		return nil
	}
	plans := e.newPins()
	defer plans.release()
	for orphans, err := range e.Store.Orphans(ctx, view.Members) {
		orphans = slices.DeleteFunc(orphans, func(u store.Unfinished) bool { return !view.Mine(workOf(&u.Head.Origin)) })
		if err := cmp.Or(err, plans.load(ctx, orphans)); err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(takeoverWidth)
		for _, u := range orphans {
			group.Go(func() error {
				if plan := plans.plans[pinOf(&u.Head)]; u.Head.Parent == "" && plan != nil && len(plan.Policy.Delegates) == 0 {
					return e.claim(ctx, view.Term, u.Head.ID, []store.Unfinished{u}, plans)
				}
				return e.takeOver(ctx, view.Term, &u.Head.Origin)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// workOf keeps a thread's runs together, which spares each from following the one before it on another host.
func workOf(o *run.Origin) string { return cmp.Or(o.ThreadID(), o.RootID()) }

// TakenOver counts the trees that this host has had from others.
func (e *Engine) TakenOver() int64 { return e.takenOver.Load() }

func (e *Engine) lapsed(t *tree) bool {
	term, _ := e.Peers.Term()
	return t.root.term != term
}

func (e *Engine) abandon(t *tree) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.drop(t)
}

// takeOver claims the whole tree of a run. Each new child changes its parent's
// head, so if the claim holds, the tree was read whole.
func (e *Engine) takeOver(ctx context.Context, term store.Term, o *run.Origin) error {
	found, err := e.Store.Tree(ctx, o.Tenant, o.RootID())
	if api.CodeOf(err) == api.CodeRecordDamaged || err == nil && found == nil && e.Store.Gone(ctx, o.ID) == nil {
		e.Store.SetAside(o.Tenant, o.ID, cmp.Or(err, error(api.Errorf(api.CodeRecordDamaged, "run %s is missing; restore the ledger from a backup", o.RootID()))))
		return nil
	}
	runs, plans := found.Unfinished(), e.newPins()
	defer plans.release()
	if err := cmp.Or(err, plans.load(ctx, runs)); err != nil || len(runs) == 0 {
		return err
	}
	// A child that has ended is not claimed, and nothing polls it once its root is driven here.
	e.Store.TellWatches(found)
	return e.claim(ctx, term, o.RootID(), runs, plans)
}

// claim does nothing if the runs have an owner after all. It goes on to its end even if ctx ends.
func (e *Engine) claim(ctx context.Context, term store.Term, root string, runs []store.Unfinished, plans *pins) error {
	unlock, err := e.claiming.Lock(ctx, root)
	if err != nil {
		return err
	}
	defer unlock()
	for _, u := range runs {
		if old := e.tree(u.Head.ID); old != nil && e.lapsed(old) {
			e.abandon(old)
		}
	}
	if e.closing.Err() != nil {
		return errClosing()
	}
	if runs, err = e.Store.TakeOver(term, runs); errors.Is(err, store.ErrConflict) {
		return nil
	} else if err != nil {
		return err
	}
	for _, t := range e.inherit(runs, plans, term) {
		e.takenOver.Add(1)
		e.report(t, t.root, run.Nudge{})
	}
	return nil
}
