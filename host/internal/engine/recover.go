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

// Recover takes over the unfinished runs of a ledger that has no other host, and lets them go on.
func (e *Engine) Recover(ctx context.Context) error {
	unfinished, err := e.Store.Unfinished(ctx)
	if err != nil {
		return err
	}
	for i := range unfinished {
		unfinished[i].Head.Fence++
	}
	plans := e.newPins()
	defer plans.release()
	if err := plans.load(ctx, unfinished); err != nil {
		return err
	}
	return e.reportAll(ctx, run.Nudge{}, e.inherit(unfinished, plans, store.Term{}))
}

// pins has a plan for each policy and plugin that inherited runs are pinned to, and holds its plugin.
type pins struct {
	engine *Engine
	plans  map[pin]*catalog.Plan
	// damaged says why a pin has no plan.
	damaged map[pin]error
}

type pin struct{ policy, plugin string }

func pinOf(h *run.Head) pin { return pin{h.Policy, h.Plugin} }

func (e *Engine) newPins() *pins {
	return &pins{engine: e, plans: map[pin]*catalog.Plan{}, damaged: map[pin]error{}}
}

func (p *pins) load(ctx context.Context, runs []store.Unfinished) error {
	e := p.engine
	for i := range runs {
		h := &runs[i].Head
		if p.plans[pinOf(h)] != nil {
			continue
		}
		switch policy, err := e.Store.Policy(ctx, h.Policy); {
		case api.CodeOf(err) == api.CodeRecordDamaged:
			p.damaged[pinOf(h)] = err
		case err != nil:
			return err
		default:
			p.plans[pinOf(h)] = catalog.NewPlan(policy, e.Catalog.Pin(&h.Origin, policy), h.Stock, e.Catalog.Current().Secrets)
		}
	}
	return nil
}

func (p *pins) release() {
	for _, plan := range p.plans {
		plan.Plugin.Release()
	}
}

// inherit adopts runs as parked trees, and starts their errands. The trees need a nudge.
func (e *Engine) inherit(runs []store.Unfinished, plans *pins, term store.Term) (trees []*tree) {
	slices.SortStableFunc(runs, func(a, b store.Unfinished) int { return cmp.Compare(a.Head.Depth, b.Head.Depth) })
	roots := map[string]*tree{}
	for _, u := range runs {
		o, plan := u.Head.Origin, plans.plans[pinOf(&u.Head)]
		// A child that has ended may owe an errand for longer than its root lasts, and is then a tree of its own.
		if o.Root != "" && roots[o.Root] == nil && !u.Head.State.Final() {
			e.Store.SetAside(o.Tenant, o.ID, api.Errorf(api.CodeRecordDamaged, "run %s, which this one works for, is damaged; restore the ledger from a backup", o.Root))
			continue
		}
		if plan == nil {
			e.Store.SetAside(o.Tenant, o.ID, plans.damaged[pinOf(&u.Head)])
			continue
		}
		plan.Plugin.Retain()
		m := newMember(u.Head, plan, u.Version, term)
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
	return trees
}
