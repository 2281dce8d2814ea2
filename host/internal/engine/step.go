package engine

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// authorizeWait bounds the embedder's hook, behind which a cancel or a seal has to wait.
const authorizeWait = 5 * time.Second

var errDropped = errors.New("this host no longer drives the run")

// step decides, commits, and only then sends. It needs r.mu. The commit is nil
// if nothing was written, and may come with the error of a refused input.
func (e *Engine) step(r *owned, in run.Input) (*store.Commit, error) {
	if ready, err := e.wake(r, in); !ready {
		return nil, err
	}
	world := e.world(r)
	change, refusal := run.Step(r.state, in, world)
	if len(change.Events) == 0 {
		e.rest(r)
		return nil, refusal
	}

	commit := &store.Commit{Head: change.State.Head, Events: change.Events}
	r.guard.Unsealed = !world.Sealed
	version, err := e.Store.SaveRuns(store.Write{Commit: commit, Guard: r.guard})
	if errors.Is(err, store.ErrConflict) && !world.Sealed && e.sealed(&r.origin) {
		// A seal committed first. Deciding again cancels the run.
		return e.step(r, in)
	}
	if err != nil {
		e.drop(r)
		return nil, err
	}

	if change.State.State.Final() && !r.state.State.Final() {
		e.uncount(r)
	}
	r.state, r.guard = change.State, store.Guard{Version: version}
	e.send(r, &change)
	e.rest(r)
	return commit, refusal
}

func (e *Engine) deliver(r *owned, in run.Input) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := e.step(r, in)
	return err
}

// report delivers an input that has no caller to take an error.
func (e *Engine) report(r *owned, in run.Input) {
	err := e.deliver(r, in)
	if err != nil && !errors.Is(err, run.ErrStale) && !errors.Is(err, errDropped) && e.closing.Err() == nil {
		e.Logger.Error("a run cannot go on in this host", "run", r.origin.ID, "error", err)
	}
}

func (e *Engine) world(r *owned) run.World {
	return run.World{
		Now:        time.Now().UnixMicro(),
		Budget:     r.plan.Policy.Budget,
		MaxCrashes: e.Limits.Crashes,
		Sealed:     e.sealed(&r.origin),
		Closing:    e.closing.Err() != nil,
		Slot:       func() bool { return e.slots.take(r) },
		Class:      func(tool string) run.Class { return e.Catalog.Current().Class(r.plan, tool) },
		Obstacle:   func(tool string) string { return e.obstacle(r, tool) },
	}
}

func (e *Engine) sealed(o *run.Origin) bool {
	_, sealed := e.Seals.Find(o.Tenant, o.Agent, o.Lineage)
	return sealed
}

// obstacle checks authority afresh: having been admitted grants nothing.
func (e *Engine) obstacle(r *owned, tool string) string {
	o := &r.origin
	if withdrawn := e.Catalog.Current().Withdrawn(o, r.plan, tool); withdrawn != "" {
		return withdrawn
	}
	if tool == "" {
		if err := r.plan.Plugin.Ready(e.ctx); err != nil {
			note, _ := r.plan.Redactor().Text("the run's provider will not load: " + err.Error())
			return note
		}
	}
	if e.Authorize == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(e.ctx, authorizeWait)
	defer cancel()
	err := e.Authorize(ctx, api.Access{Caller: o.Caller(), Action: api.ActionEffect, Agent: o.Agent, RunID: o.ID, Tool: tool})
	if err == nil {
		return ""
	}
	note, _ := r.plan.Redactor().Text("not authorized: " + err.Error())
	return note
}

// send starts the effects of a change that is durable, and ends a model call
// that the run no longer wants.
func (e *Engine) send(r *owned, change *run.Change) {
	if !r.state.CallingModel() || change.CallModel {
		r.endModelCall()
	}
	if change.CallModel {
		e.callModel(r)
	}
	for _, call := range change.CallTools {
		e.effects.Go(func() { e.callTool(r, call) })
	}
}

func (r *owned) endModelCall() {
	if r.stopModel == nil {
		return
	}
	var cause error
	if r.state.State == api.Cancelled {
		cause = effect.ErrCancelled
	}
	r.stopModel(cause)
	r.stopModel = nil
}

// schedule makes the run's claim on a slot match its state, and starts the runs
// that a freed slot lets in.
func (e *Engine) schedule(r *owned) {
	state := r.state.State
	if r.dropped {
		state = ""
	}
	if state == api.Running {
		return
	}
	next := e.slots.yield(r, state == api.Queued && e.closing.Err() == nil)
	for _, queued := range next {
		go e.report(queued, run.Nudge{})
	}
}

// drop lets go of a run: it has ended, or a commit was refused. It needs r.mu.
func (e *Engine) drop(r *owned) {
	if r.dropped {
		return
	}
	r.dropped = true
	r.endModelCall()
	r.plan.Plugin.Release()
	e.schedule(r)
	if !r.state.State.Final() {
		e.uncount(r)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.runs, r.origin.ID)
}

func (e *Engine) uncount(r *owned) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unfinished[r.origin.Tenant]--; e.unfinished[r.origin.Tenant] == 0 {
		delete(e.unfinished, r.origin.Tenant)
	}
}
