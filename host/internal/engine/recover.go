package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Recover takes over the store's unfinished runs, and lets them go on.
func (e *Engine) Recover(ctx context.Context) error {
	grants := e.Catalog.Current()
	unfinished, err := e.Store.Unfinished(ctx)
	if err != nil {
		return err
	}
	slices.SortStableFunc(unfinished, func(a, b store.Unfinished) int { return cmp.Compare(a.Head.Depth, b.Head.Depth) })

	// Runs with one policy and one plugin share a plan.
	plans := map[[2]string]*catalog.Plan{}
	roots := map[string]*tree{}
	var trees []*tree
	for _, u := range unfinished {
		o := u.Head.Origin
		// A child that has ended may owe an errand for longer than its root lasts, and is then a tree of its own.
		if o.Root != "" && roots[o.Root] == nil && !u.Head.State.Final() {
			e.Store.SetAside(o.Tenant, o.ID, api.Errorf(api.CodeRecordDamaged, "run %s, which this one works for, is damaged; restore the ledger from a backup", o.Root))
			continue
		}
		pin := [2]string{o.Policy, o.Plugin}
		if plans[pin] == nil {
			policy, err := e.Store.Policy(ctx, o.Policy)
			if api.CodeOf(err) == api.CodeRecordDamaged {
				e.Store.SetAside(o.Tenant, o.ID, err)
				continue
			} else if err != nil {
				return err
			}
			plans[pin] = catalog.NewPlan(policy, e.Catalog.Pin(&o, policy), o.Stock, grants.Secrets)
			defer plans[pin].Plugin.Release()
		}
		plans[pin].Plugin.Retain()
		u.Head.Fence++
		m := newMember(u.Head, plans[pin], u.Version)
		if t := roots[o.Root]; t != nil {
			t.members = append(t.members, m)
			continue
		}
		t := newTree(m)
		t.parked, t.inherited = true, true
		roots[o.ID], trees = t, append(trees, t)
	}

	e.mu.Lock()
	for _, t := range trees {
		e.adopt(t)
	}
	e.mu.Unlock()
	for _, t := range trees {
		t.mu.Lock()
		for _, m := range t.members {
			e.startErrands(t, m)
		}
		t.mu.Unlock()
	}
	go e.unblockOnChange(grants)
	return e.reportAll(ctx, run.Nudge{}, trees)
}
