package engine

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A tree that is at rest is parked: the engine keeps its heads, and replays the
// rest when it is about to move. So memory, and the time to start, follow the
// runs that are running and not those that wait.

const (
	// While writes work, what cannot be read this many times is given up.
	readAttempts = 5
	// A shared ledger is across a network, which fails in bursts.
	sharedReadAttempts = 100
	readPause          = 200 * time.Millisecond
)

// rest follows every step. It needs t.mu.
func (e *Engine) rest(t *tree) {
	e.schedule(t)
	t.members = slices.DeleteFunc(t.members, func(m *member) bool {
		leaves := m != t.root && m.state.Settled()
		if leaves {
			m.leave()
		}
		return leaves
	})
	switch {
	case len(t.members) == 1 && t.root.state.Settled():
		e.drop(t)
	case !t.any(func(s *run.State) bool { return !s.AtRest() }):
		t.parked = true
		for _, m := range t.members {
			m.state, m.past = run.State{Head: m.state.Head}, nil
		}
	}
}

// wake readies a tree for an input, and reports false if there is no step to take. It needs t.mu.
func (e *Engine) wake(t *tree, in run.Input) (ready bool, err error) {
	if t.dropped {
		return false, errDropped
	}
	if !t.parked {
		return true, nil
	}
	if !e.stirs(t, in) {
		e.schedule(t)
		return false, nil
	}
	if err := e.unpark(t); err != nil {
		e.drop(t)
		return false, err
	}
	if !t.inherited {
		return true, nil
	}
	t.inherited = false
	if _, err := e.step(t, t.root.origin.ID, run.Recover{}); err != nil {
		return false, err
	}
	return e.wake(t, in)
}

// stirs reports whether an input could move a parked tree.
func (e *Engine) stirs(t *tree, in run.Input) bool {
	switch in.(type) {
	case run.Unblock:
		return t.any(func(s *run.State) bool { return s.Blocked() })
	case run.Nudge:
		return t.any(func(s *run.State) bool {
			return e.sealed(&s.Origin) || t.inherited && (!s.AtRest() || s.Blocked())
		}) || e.wantsSlot(t) && e.slots.take(t)
	}
	return true
}

// unpark sets a damaged tree aside whole, since none of its runs can go on without the others.
func (e *Engine) unpark(t *tree) error {
	states := make([]run.State, len(t.members))
	err := e.read(e.ctx, func() (err error) {
		for i, m := range t.members {
			if states[i], err = e.Store.Replay(e.ctx, m.state.Head); err != nil {
				return err
			}
		}
		if err := run.Whole(states); err != nil {
			return api.Errorf(api.CodeRecordDamaged, "%v; restore the ledger from a backup", err)
		}
		return nil
	})
	switch code := api.CodeOf(err); {
	case err != nil && !e.owns(t.root, e.Peers.Confirm):
		// What another owner has written since looks like damage to this one.
		return errLapsed
	case code == api.CodeRecordDamaged, code == api.CodeStorageFailed:
		for _, m := range t.members {
			e.Store.SetAside(m.origin.Tenant, m.origin.ID, err)
		}
		return errDropped
	case err != nil:
		return err
	}
	for i, m := range t.members {
		m.state = states[i]
	}
	t.parked = false
	return nil
}

// read calls f, which reads the store, until storage does not fail it. It waits out an outage.
func (e *Engine) read(ctx context.Context, f func() error) error {
	limit := readAttempts
	if e.Peers != nil {
		limit = sharedReadAttempts
	}
	for attempt := 1; ; {
		err := f()
		if api.CodeOf(err) != api.CodeStorageFailed || attempt == limit {
			return err
		}
		if e.Store.Err() == nil {
			attempt++
		}
		select {
		case <-time.After(readPause):
		case <-ctx.Done():
			return errDropped
		}
	}
}
