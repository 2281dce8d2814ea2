package engine

import (
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A run that is at rest is parked: the engine keeps its head, and replays the
// rest when the run is about to move. So memory, and the time to start, follow
// the runs that are running and not those that wait.

const (
	// While writes work, a run that cannot be read this many times is set aside.
	replayAttempts = 5
	replayPause    = 200 * time.Millisecond
)

// rest follows every step. It needs r.mu.
func (e *Engine) rest(r *owned) {
	e.schedule(r)
	if r.state.Settled() {
		e.drop(r)
	} else if r.state.AtRest() {
		r.state, r.parked = run.State{Head: r.state.Head}, true
	}
}

// wake readies a run for an input, and reports false if there is no step to take. It needs r.mu.
func (e *Engine) wake(r *owned, in run.Input) (ready bool, err error) {
	if r.dropped {
		return false, errDropped
	}
	if !r.parked {
		return true, nil
	}
	if _, nudge := in.(run.Nudge); nudge && !e.stirs(r) {
		e.schedule(r)
		return false, nil
	}
	if err := e.unpark(r); err != nil {
		e.drop(r)
		return false, err
	}
	if !r.inherited {
		return true, nil
	}

	r.inherited = false
	// Without its agent, a run has no list of tools to be held to, so only a person resumes it.
	_, configured := e.Catalog.Current().Agents[catalog.Base(r.origin.Agent, r.origin.Lineage)]
	if _, err := e.step(r, run.Recover{Unblock: configured}); err != nil {
		return false, err
	}
	return e.wake(r, in)
}

// stirs reports whether a nudge could move a parked run.
func (e *Engine) stirs(r *owned) bool {
	switch head := &r.state.Head; {
	case e.sealed(&r.origin), r.inherited && (head.State == api.Running || head.InFlight || head.State == api.Paused && head.Blocked):
		return true
	default:
		return head.State == api.Queued && e.closing.Err() == nil && e.slots.take(r)
	}
}

func (e *Engine) unpark(r *owned) error {
	for attempt := 1; ; {
		state, err := e.Store.Replay(e.ctx, r.state.Head)
		switch code := api.CodeOf(err); {
		case err == nil:
			r.state, r.parked = state, false
			return nil
		case code == api.CodeRecordDamaged, attempt == replayAttempts:
			e.Store.SetAside(r.origin.Tenant, r.origin.ID, err)
			return errDropped
		case code != api.CodeStorageFailed:
			return err
		case e.Store.Err() == nil:
			attempt++
		}
		select {
		case <-time.After(replayPause):
		case <-e.ctx.Done():
			return errDropped
		}
	}
}
