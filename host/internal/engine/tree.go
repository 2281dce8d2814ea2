package engine

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/lease"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A tree is a submitted run and its children, as this engine drives them.
type tree struct {
	root *member

	// streaming lets one of the tree's runs at a time take a place among [maxStreaming].
	streaming turn
	// mu is held from the start of a step until its effects are on their way.
	mu turn
	// members are the root and the runs below it that are not settled, each after its parent.
	members []*member
	// claim is set until the first commit.
	claim *store.Claim
	// parked: each state has only its head. See park.go.
	parked bool
	// inherited: the tree is from an earlier host, and has yet to be told so.
	inherited bool
	// first: no earlier run of its thread is unfinished on any host. stopWaiting is set once it waits for that.
	first       bool
	stopWaiting context.CancelFunc
	// dropped: the engine has let go of the tree, and must not write it again.
	dropped bool
}

// A member is one run of a tree. It holds its plan's plugin until it leaves.
type member struct {
	origin run.Origin
	plan   *catalog.Plan
	leases lease.Set
	// term is the one in which this host owns the run. A tree's runs all have the same.
	term store.Term

	// The rest needs the tree's lock.
	state       run.State
	version     uint64
	stopModel   context.CancelCauseFunc
	stopErrands context.CancelFunc
	past        *past
	tab         *tab
}

// A turn is a lock that may be held for as long as storage is down. It is a
// channel so that a test's simulated clock can move while others wait for it.
type turn chan struct{}

func (t turn) Lock()   { t <- struct{}{} }
func (t turn) Unlock() { <-t }

func newTree(root *member) *tree {
	return &tree{root: root, streaming: make(turn, 1), mu: make(turn, 1), members: []*member{root}}
}

func newMember(head run.Head, plan *catalog.Plan, version uint64, term store.Term) *member {
	return &member{origin: head.Origin, plan: plan, term: term, state: run.State{Head: head}, version: version}
}

func (t *tree) states() []run.State {
	states := make([]run.State, len(t.members))
	for i, m := range t.members {
		states[i] = m.state
	}
	return states
}

func (t *tree) any(holds func(*run.State) bool) bool {
	return slices.ContainsFunc(t.members, func(m *member) bool { return holds(&m.state) })
}

func (m *member) redactor() *redact.Redactor { return m.plan.Redactor(m.origin.Tenant) }

// leave lets go of what the run holds.
func (m *member) leave() {
	m.leases.Close()
	m.endModelCall()
	if m.stopErrands != nil {
		m.stopErrands()
	}
	if m.tab != nil {
		m.tab.stop()
	}
	m.plan.Plugin.Release()
}

func (m *member) endModelCall() {
	if m.stopModel == nil {
		return
	}
	var cause error
	if m.state.State == api.Cancelled {
		cause = effect.ErrCancelled
	}
	m.stopModel(cause)
	m.stopModel = nil
}
