package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

// A World answers what a step needs to know from outside its runs.
type World interface {
	// Now is in microseconds since 1970.
	Now() int64
	Limits() Limits
	// Closing: the host is shutting down.
	Closing() bool
	// Slot asks for room for the tree to run. If it says no, the tree stays queued.
	Slot() bool

	// Sealed: the run's agent, or one in its ancestry, is closed.
	Sealed(*Origin) bool
	// Served: the host still has the run's agent.
	Served(*Origin) bool
	// Class gives a tool's class as it stands now.
	Class(o *Origin, tool string) Class
	// EndsRun: the tool's result is the end of a run's output.
	EndsRun(tool string) bool
	// Obstacle says why a call of the tool, or of the model if tool is empty,
	// may not be sent now. It returns "" if it may.
	Obstacle(o *Origin, tool string) string
	// Metered: the run's model calls must be reserved.
	Metered(*Origin) bool
	// Incarnation is the store's, which a restore changes.
	Incarnation() string
	// Resources lists all that such a call may lease.
	Resources(o *Origin, tool string) []api.Resource
	// Contract is nil for a run that has none.
	Contract(*Origin) *Contract
	// Tools and Workspace give the fingerprints of those as they are now.
	Tools(*Origin) []Print
	Workspace(*Origin) []Print
	// Child returns the ID, agent, pins and greatest budget of a new child, or
	// a reason for the parent's model why there can be none.
	Child(parent *State, agent string) (Origin, error)
}

// Limits are the host's, as they bear on a tree.
type Limits struct{ Crashes, Depth, TreeRuns, DeliveryAttempts int }

// A Change is what a step did to one run.
type Change struct {
	State  State
	Events []Event
	// Sealed is what the step was told of the run's seal.
	Sealed bool
	// CallModel: begin a model call on State.History.
	CallModel bool
	CallTools []ToolCall
}

// A ToolCall is an effect to send.
type ToolCall struct {
	Key       string
	Tool      string
	Arguments string
	Class     Class
	// Failures counts the attempts that have failed before this one.
	Failures int
	// InDoubt: an earlier attempt may have taken effect.
	InDoubt bool
}

// ErrStale is returned for news of an effect that the run no longer waits for.
var ErrStale = errors.New("the run no longer waits for this effect")

// Step gives an input to one run of a tree, then moves the whole tree on as far
// as it can go without waiting. The runs are the root and those below it that
// are not settled, each after its parent.
//
// There is a change for each of them, in order, and then one for each new child.
// The caller commits all that have events together, and only then sends the
// effects. That holds even if the input was refused: a seal or a shutdown may
// have stopped a run all the same.
func Step(runs []State, id string, in Input, w World) ([]*Change, error) {
	t := &tree{world: w}
	for _, s := range runs {
		// The seal goes first, so that what arrives after it finds the run cancelled.
		if st := t.add(s); st.Sealed && s.Offset > 0 && !s.State.Final() {
			st.emit(Event{Type: api.EventCancelled, Failure: st.sealedFailure()})
		}
	}
	err := ErrStale
	if st := t.find(id); st != nil {
		err = in.apply(st)
	}
	t.settle()
	if t.broken != nil {
		return nil, fmt.Errorf("run %s: %w", id, t.broken)
	}
	changes := make([]*Change, len(t.steps))
	for i, st := range t.steps {
		changes[i] = &st.Change
	}
	return changes, err
}

// A tree is the changes in the making.
type tree struct {
	world World
	steps []*step
	// emitted counts the events of all the steps.
	emitted int
	// broken is set if an event did not apply, which takes a caller's bug.
	broken error
}

// A step is one run's part of a tree.
type step struct {
	Change
	tree  *tree
	world World
	// resending: the model call that is due is the one in progress, sent again.
	resending bool
}

func (t *tree) add(s State) *step {
	s.calls = slices.Clone(s.calls)
	st := &step{Change: Change{State: s}, tree: t, world: t.world}
	st.Sealed = t.world.Sealed(st.origin())
	t.steps = append(t.steps, st)
	return st
}

func (t *tree) find(id string) *step {
	if i := slices.IndexFunc(t.steps, func(st *step) bool { return st.State.ID == id }); i >= 0 {
		return t.steps[i]
	}
	return nil
}

// settle lets news rise from children to parents, and then orders go down,
// until neither changes anything. Each rule looks only at how the runs stand,
// never at how they got there, so recovery needs no rules of its own.
func (t *tree) settle() {
	for before := -1; before != t.emitted && t.broken == nil; {
		before = t.emitted
		for _, st := range slices.Backward(t.steps) {
			st.collectChildren()
			st.review()
		}
		for _, st := range t.steps {
			st.followParent()
			st.advance()
		}
	}
}

func (st *step) origin() *Origin { return &st.State.Origin }

// usualEvents is what an admission emits, and what the end of a model call does.
const usualEvents = 3

func (st *step) emit(e Event) {
	e.Offset, e.At = st.State.Offset+1, st.world.Now()
	if st.Events == nil {
		st.Events = make([]Event, 0, usualEvents)
	}
	st.Events = append(st.Events, e)
	st.tree.emitted++
	st.tree.broken = errors.Join(st.tree.broken, st.State.apply(&st.Events[len(st.Events)-1]))
}

func (st *step) fail(code api.Code, format string, args ...any) {
	st.emit(Event{Type: api.EventFailed, Failure: &Failure{code, fmt.Sprintf(format, args...)}})
}

func (st *step) sealedFailure() *Failure {
	if st.State.Parent != "" {
		return &Failure{api.CodeAgentSealed, fmt.Sprintf("agent %q, or one that it works for, is sealed, and will not run again", st.State.Agent)}
	}
	return &Failure{api.CodeAgentSealed, fmt.Sprintf("agent %q is sealed, and will not run again", st.State.Agent)}
}
