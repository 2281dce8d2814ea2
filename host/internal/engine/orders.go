package engine

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Apply gives a person's order to a run that exists, on whichever host owns it.
func (e *Engine) Apply(ctx context.Context, o *run.Origin, order run.Order) error {
	for looks := 0; ; {
		t, err := e.owned(ctx, o)
		if t != nil {
			err = e.Store.Do(ctx, func() error { return e.deliver(t, o.ID, order.Input()) })
		}
		if gone := errors.Is(err, errDropped) || errors.Is(err, run.ErrStale); !gone && (t != nil || err != nil) {
			return err
		}

		head, err := e.Store.Head(ctx, o.Tenant, o.ID)
		if head == nil && err == nil {
			err = cmp.Or(e.Store.Gone(ctx, o.ID), errUnowned())
		}
		if err != nil {
			return err
		}
		if head.State.Final() {
			// Nothing changes a run that has ended, but the machine words the refusal.
			_, err = run.Step([]run.State{{Head: *head}}, o.ID, order.Input(), e.newWorld(nil))
			return err
		}
		if looks++; e.Peers == nil || looks > maxLooks {
			return errUnowned()
		}
		if err := e.pass(ctx, head, order); !errors.Is(err, cluster.ErrGone) {
			return err
		}
	}
}

// maxLooks bounds the search for a run's owner. Each change of owner takes two at most.
const maxLooks = 8

func errUnowned() error {
	return api.Errorf(api.CodeWrongState, "the run cannot go on in the host that has it, whose log says why; restart that host")
}

// owned returns a run's tree, or nil unless this host has it. A refusal commits
// nothing, so the ledger is asked first whether the tree is still the host's.
func (e *Engine) owned(ctx context.Context, o *run.Origin) (*tree, error) {
	t := e.tree(o.RootID())
	if t == nil {
		return nil, nil
	}
	holds, err := e.Peers.Confirm(ctx, t.root.term)
	if holds {
		return t, nil
	}
	if err == nil {
		go e.abandon(t)
	}
	return nil, err
}

// pass forwards an order to the run's owner, or else takes the run over. It is
// cluster.ErrGone if nothing was done, and the owner must be looked for again.
func (e *Engine) pass(ctx context.Context, head *run.Head, order run.Order) error {
	term, err := e.Term(ctx)
	if err != nil {
		return err
	}
	keeper, err := e.keeperOf(ctx, head)
	switch {
	case err != nil:
	case head.Owner == term.Host:
		// Its takeover may be between commit and adoption.
		var unlock func()
		if unlock, err = e.Store.Lock(ctx, &e.claiming, head.RootID()); err == nil {
			unlock()
		}
	case keeper != "":
		_, err = e.Peers.Forward(ctx, keeper, cluster.RunRequest{Tenant: head.Tenant, ID: head.ID, Order: &order})
		return err
	default:
		err = e.Store.Do(ctx, func() error { return e.takeOver(ctx, term, &head.Origin) })
	}
	return cmp.Or(err, cluster.ErrGone)
}

// keeperOf returns the host to pass an order to, or "" if this one is to take the run over.
// On standby that would strand the run, so it is left to any host that can drive it.
func (e *Engine) keeperOf(ctx context.Context, head *run.Head) (string, error) {
	members, err := e.Store.Members(ctx)
	switch {
	case members.Has(head.Owner):
		return head.Owner, err
	case e.Limits.RunningRuns == 0:
		return cluster.Heir(members, workOf(&head.Origin)), err
	}
	return "", err
}

// CancelSealedElsewhere returns once no run of the tenant whose agent is sealed is unfinished.
// For one that a dead host owns, that is after its takeover.
func (e *Engine) CancelSealedElsewhere(ctx context.Context, tenant string) error {
	for runs, err := range e.Store.UnfinishedIn(ctx, tenant) {
		var group errgroup.Group
		group.SetLimit(takeoverWidth)
		for _, u := range runs {
			if o := &u.Head.Origin; !u.Head.State.Final() && e.sealed(o) {
				// Its commit meets the seal, so the run ends as sealed, and not as cancelled by a person.
				group.Go(func() error { return unlessBeyondHelp(e.Apply(ctx, o, run.Order{Cancel: &run.Cancel{}})) })
			}
		}
		if err := cmp.Or(group.Wait(), err); err != nil {
			return err
		}
	}
	return nil
}

// unlessBeyondHelp drops the error for a run that is gone, damaged or driven by nobody.
func unlessBeyondHelp(err error) error {
	if code := api.CodeOf(err); code == api.CodeRunExpired || code == api.CodeRecordDamaged || code == api.CodeWrongState {
		return nil
	}
	return err
}

// Serve carries out a request that another host has forwarded.
func (e *Engine) Serve(ctx context.Context, req cluster.RunRequest) (api.Leases, error) {
	head, err := e.Store.Head(ctx, req.Tenant, req.ID)
	switch {
	case head == nil:
		return api.Leases{}, cmp.Or(err, e.Store.Gone(ctx, req.ID), errUnowned())
	case req.Order == nil:
		return e.Leases(ctx, head)
	}
	return api.Leases{}, e.Apply(ctx, &head.Origin, *req.Order)
}

// MayHear reports whether any host could still record the result of a call that a run has in flight.
func (e *Engine) MayHear(ctx context.Context, h *run.Head) (bool, error) {
	if term, _ := e.Peers.Term(); e.Peers == nil || h.Owner == term.Host {
		return e.Drives(h.RootID()), nil
	}
	return e.Store.IsMember(ctx, h.Owner)
}
