package run

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

func (st *step) parent() *step { return st.tree.find(st.State.Parent) }

// subtree returns the run and all below it, each after its parent.
func (st *step) subtree() []*step {
	all := []*step{st}
	for _, c := range st.State.calls {
		if child := st.tree.find(c.child); child != nil {
			all = append(all, child.subtree()...)
		}
	}
	return all
}

// Whole returns an error unless each of a tree's runs has its parent, and each
// its children that have yet to deliver. Only damage can part them.
func Whole(runs []State) error {
	has := func(id string) bool { return slices.ContainsFunc(runs, func(s State) bool { return s.ID == id }) }
	for _, s := range runs {
		if s.Parent != "" && !s.State.Final() && !has(s.Parent) {
			return fmt.Errorf("run %s has lost its parent %s", s.ID, s.Parent)
		}
		for _, c := range s.calls {
			if c.child != "" && !has(c.child) {
				return fmt.Errorf("run %s has lost its child %s", s.ID, c.child)
			}
		}
	}
	return nil
}

// followParent carries a cancel or a pause down the tree.
func (st *step) followParent() {
	s, parent := &st.State, st.parent()
	if s.Parent == "" || s.State.Final() {
		return
	}
	if parent == nil || parent.State.State.Final() {
		st.emit(Event{Type: api.EventCancelled, Note: NoteParentCancel, Failure: &Failure{api.CodeCancelled, "the run's parent has ended"}})
		return
	}
	switch held := parent.State.State == api.Paused && parent.State.PausedBy != ByChild; {
	case held && s.State.Active():
		st.emit(Event{Type: api.EventPaused, Pauser: ByParent, Note: NotePause})
	case !held && s.PausedBy == ByParent:
		st.emit(Event{Type: api.EventResumed})
	}
}

// review stops a run in which nothing can go on without a person, and lets it
// go on once something can. So a client need watch only the root of a tree.
func (st *step) review() {
	s := &st.State
	if s.State.Final() || s.State == api.Paused && s.PausedBy != ByChild {
		return
	}
	switch halt, halted := st.halt(); {
	case halted && !s.shows(&halt):
		st.emit(halt)
	case !halted && s.Offset > 0 && !s.State.Active():
		st.emit(Event{Type: api.EventResumed})
	}
}

// halt returns the event that says what the run needs. A question comes first,
// since only the run's client can see to that, and an operator sees all runs.
func (st *step) halt() (e Event, halted bool) {
	s := &st.State
	if s.lapse.key != "" {
		return st.lapseHalt(), true
	}
	if s.remoteIs(api.RemoteUnknown) {
		return Event{Type: api.EventUnknown}, true
	}
	if len(s.calls) == 0 || s.InFlight || len(st.dueCalls()) > 0 {
		return Event{}, false
	}
	var waiting, paused []Event
	unknown := Event{Type: api.EventUnknown}
	for _, c := range s.calls {
		if c.question != "" {
			waiting = append(waiting, Event{Type: api.EventWaiting, Key: c.key, Text: c.question, Run: s.ID})
		}
		child := st.tree.find(c.child)
		if child == nil {
			continue
		}
		switch below := &child.State; {
		case below.State == api.Waiting:
			waiting = append(waiting, below.showing)
		case below.State == api.Unknown:
			unknown.Below = append(unknown.Below, below.Unknown...)
		case below.PausedBy == ByChild:
			paused = append(paused, Event{Type: api.EventPaused, Pauser: ByChild, Note: below.Note, Run: below.ID})
		case below.State == api.Paused && below.PausedBy != ByParent:
			paused = append(paused, Event{Type: api.EventPaused, Pauser: ByChild, Note: "child " + below.ID + " is paused: " + below.Note, Run: below.ID})
		default:
			return Event{}, false
		}
	}
	switch {
	case len(waiting) > 0:
		return waiting[0], true
	case len(paused) > 0 && len(unknown.Below)+len(s.unknownCalls()) == 0:
		return paused[0], true
	}
	return unknown, true
}

func (s *State) shows(halt *Event) bool {
	if halt.Type == api.EventPaused {
		return s.PausedBy == ByChild && s.Note == halt.Note
	}
	return s.showing.Type == halt.Type && s.showing.Key == halt.Key && slices.Equal(s.showing.Below, halt.Below)
}
