package engine

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/run"
)

// hookWait bounds an embedder's hook, behind which a cancel or a seal has to wait.
const hookWait = 5 * time.Second

// A world answers one step of one tree, all from one catalog.
type world struct {
	engine *Engine
	tree   *tree
	grants *catalog.Catalog
	now    int64
	// unborn has the plan of each child that is not yet committed, with a hold on its plugin.
	unborn map[string]*catalog.Plan
}

func (e *Engine) newWorld(t *tree) *world {
	return &world{engine: e, tree: t, grants: e.Catalog.Current(), now: time.Now().UnixMicro()}
}

func (w *world) Now() int64                { return w.now }
func (w *world) Closing() bool             { return w.engine.closing.Err() != nil }
func (w *world) Slot() bool                { return w.engine.isDue(w.tree) && w.engine.slots.take(w.tree) }
func (w *world) Sealed(o *run.Origin) bool { return w.engine.sealed(o) }

func (w *world) Class(o *run.Origin, tool string) run.Class { return w.grants.Class(w.plan(o), tool) }
func (w *world) EndsRun(tool string) bool                   { return w.grants.Tools[tool].EndsRun }
func (w *world) Contract(o *run.Origin) *run.Contract       { return w.plan(o).Policy.Contract }
func (w *world) Tools(o *run.Origin) []run.Print            { return w.grants.Prints(w.plan(o)) }

func (w *world) Resources(o *run.Origin, tool string) []api.Resource {
	return w.grants.Resources(w.plan(o), tool)
}

func (w *world) Limits() run.Limits {
	limits := &w.engine.Limits
	return run.Limits{Crashes: limits.Crashes, Depth: limits.DelegationDepth, TreeRuns: limits.TreeRuns, DeliveryAttempts: limits.DeliveryAttempts}
}

func (w *world) Served(o *run.Origin) bool {
	return w.grants.Serves(o.Tenant, catalog.Base(o.Agent, o.Lineage))
}

func (e *Engine) sealed(o *run.Origin) bool {
	_, sealed := e.Seals.Find(o.Tenant, o.Agent, o.Ancestry())
	return sealed
}

func (w *world) plan(o *run.Origin) *catalog.Plan {
	if i := slices.IndexFunc(w.tree.members, func(m *member) bool { return m.origin.ID == o.ID }); i >= 0 {
		return w.tree.members[i].plan
	}
	return w.unborn[o.ID]
}

// Obstacle checks authority afresh: having been admitted grants nothing.
func (w *world) Obstacle(o *run.Origin, tool string) string {
	e, plan := w.engine, w.plan(o)
	if withdrawn := w.grants.Withdrawn(o, plan, tool); withdrawn != "" {
		return withdrawn
	}
	if tool == "" {
		if err := plan.Plugin.Ready(e.ctx); err != nil {
			note, _ := plan.Redactor(o.Tenant).Text("the run's provider will not load: " + err.Error())
			return note
		}
	}
	if e.Authorize == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(e.ctx, hookWait)
	defer cancel()
	err := e.Authorize(ctx, api.Access{Caller: o.Caller(), Action: api.ActionEffect, Agent: o.Agent, RunID: o.ID, Thread: o.ThreadID(), Tool: tool})
	if err == nil {
		return ""
	}
	note, _ := plan.Redactor(o.Tenant).Text("not authorized: " + err.Error())
	return note
}

func (w *world) Workspace(o *run.Origin) []run.Print {
	e := w.engine
	// A remote agent has no plan here to make again.
	if e.Workspace == nil || w.plan(o).Policy.Remote {
		return nil
	}
	ctx, cancel := context.WithTimeout(e.ctx, hookWait)
	defer cancel()
	fingerprint, err := e.Workspace(ctx, o.Public())
	if err != nil {
		e.Logger.Warn("a workspace gave no fingerprint, and counts as changed", "tenant", o.Tenant, "run", o.ID, "error", err)
		return []run.Print{{Name: "workspace"}}
	}
	return []run.Print{{Name: "workspace", Sum: catalog.Sum(fingerprint)}}
}

func (w *world) Child(parent *run.State, agent string) (run.Origin, error) {
	plan, o, err := w.grants.Child(parent, w.plan(&parent.Origin), agent)
	if err != nil {
		return run.Origin{}, err
	}
	if !plan.Plugin.Retain() {
		w.grants = w.engine.Catalog.Current()
		return w.Child(parent, agent)
	}
	// A microsecond apart, so that children list in the order of their calls.
	o.ID = run.NewID(time.UnixMicro(w.now + int64(len(w.unborn))))
	plan.Pin(&o)
	if w.unborn == nil {
		w.unborn = map[string]*catalog.Plan{}
	}
	w.unborn[o.ID] = plan
	return o, nil
}

func (w *world) releaseUnborn() {
	for _, plan := range w.unborn {
		plan.Plugin.Release()
	}
}
