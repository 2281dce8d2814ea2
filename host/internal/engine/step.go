package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

var (
	errDropped = errors.New("this host no longer drives the run")
	errLapsed  = errors.Join(errDropped, cluster.ErrLapsed())
)

// step gives an input to one run of a tree. It decides, commits, and only then
// sends. It needs t.mu. The commit is that run's: nil if nothing was written to
// it, and perhaps with the error of a refused input.
func (e *Engine) step(t *tree, id string, in run.Input) (*store.Commit, error) {
	if ready, err := e.wake(t, in); !ready {
		return nil, err
	}
	w := e.newWorld(t)
	defer w.releaseUnborn()
	changes, refusal := run.Step(t.states(), id, in, w)
	if changes == nil {
		e.drop(t)
		return nil, refusal
	}

	members := slices.Clip(t.members)
	var writes []store.Write
	var own *store.Commit
	for i, c := range changes {
		if i == len(members) {
			members = append(members, newMember(c.State.Head, w.unborn[c.State.ID], 0, t.root.term))
		}
		if len(c.Events) == 0 {
			continue
		}
		commit := &store.Commit{Head: c.State.Head, Events: c.Events}
		writes = append(writes, store.Write{Commit: commit, Version: members[i].version, Unsealed: !c.Sealed, Policy: members[i].plan.Policy, Term: t.root.term})
		if c.State.ID == id {
			own = commit
		}
	}
	if len(writes) == 0 {
		e.rest(t)
		return nil, refusal
	}

	version, err := e.save(t, writes)
	if errors.Is(err, store.ErrConflict) && slices.ContainsFunc(changes, func(c *run.Change) bool { return !c.Sealed && e.sealed(&c.State.Origin) }) {
		// A seal committed first. Deciding again cancels its runs.
		return e.step(t, id, in)
	}
	if err != nil {
		e.drop(t)
		return nil, err
	}

	if changes[0].State.State.Final() && !t.root.state.State.Final() {
		e.finished(t)
	}
	t.members, t.claim = members, nil
	for i, c := range changes {
		if len(c.Events) > 0 {
			delete(w.unborn, c.State.ID)
			members[i].state, members[i].version = c.State, version
			e.tally.add(c.Events)
			e.send(t, members[i], c, w.grants)
		}
	}
	e.rest(t)
	return own, refusal
}

// save commits a step. If that is refused on a shared ledger, it finds out whether
// the host has lost its term, or has yet to hear of a seal.
func (e *Engine) save(t *tree, writes []store.Write) (version uint64, err error) {
	if !e.owns(t.root, e.Peers.Likely) {
		return 0, errLapsed
	}
	if version, err = e.Store.SaveRuns(writes, t.claim); e.Peers == nil || !errors.Is(err, store.ErrConflict) {
		return version, err
	}
	if !e.owns(t.root, e.Peers.Confirm) {
		return 0, errLapsed
	}
	// Any other error leaves the seals as far known as they can be.
	switch unread := e.read(e.ctx, func() error { return e.Seals.Refresh(e.ctx, t.root.origin.Tenant) }); {
	case api.CodeOf(unread) != api.CodeStorageFailed:
		return 0, err
	case t.claim != nil:
		return 0, unread
	}
	// A run that exists must not be left with no driver.
	return e.save(t, writes)
}

// owns reports false if ask says that the run's term has ended. It waits out an outage.
func (e *Engine) owns(m *member, ask func(context.Context, store.Term) (bool, error)) bool {
	if e.Peers == nil {
		return true
	}
	var holds bool
	err := e.read(e.ctx, func() (err error) {
		holds, err = ask(e.ctx, m.term)
		return err
	})
	return holds || err != nil
}

func (e *Engine) deliver(t *tree, id string, in run.Input) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := e.step(t, id, in)
	return err
}

// report delivers an input that has no caller to take an error.
func (e *Engine) report(t *tree, m *member, in run.Input) {
	err := e.deliver(t, m.origin.ID, in)
	if err != nil && !errors.Is(err, run.ErrStale) && !errors.Is(err, errDropped) && e.closing.Err() == nil {
		e.Logger.Error("a run cannot go on in this host", "run", m.origin.ID, "error", err)
	}
}

// schedule makes the tree's claim on a slot match its state, and starts the trees
// that a freed slot lets in.
func (e *Engine) schedule(t *tree) {
	if t.root.state.State == api.Running && !t.dropped {
		return
	}
	for _, next := range e.slots.yield(t, e.wantsSlot(t)) {
		go e.report(next, next.root, run.Nudge{})
	}
}

func (e *Engine) wantsSlot(t *tree) bool {
	return t.root.state.State == api.Queued && !t.dropped && e.closing.Err() == nil && e.isDue(t)
}

// drop lets go of a tree: it has ended, or a commit was refused. It needs t.mu.
func (e *Engine) drop(t *tree) {
	if t.dropped {
		return
	}
	t.dropped = true
	if t.stopWaiting != nil {
		t.stopWaiting()
	}
	for _, m := range t.members {
		m.leave()
	}
	e.schedule(t)
	if !t.root.state.State.Final() {
		e.finished(t)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.trees, t.root.origin.ID)
}

// finished makes room for another run in the tenant, and in the thread.
func (e *Engine) finished(t *tree) {
	if next := e.threads.leave(t); next != nil {
		go e.report(next, next.root, run.Nudge{})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	tenant := t.root.origin.Tenant
	if e.unfinished[tenant]--; e.unfinished[tenant] == 0 {
		delete(e.unfinished, tenant)
	}
}
