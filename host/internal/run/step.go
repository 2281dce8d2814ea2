package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

// A World answers what a step needs to know from outside the run.
type World struct {
	// Now is in microseconds since 1970.
	Now        int64
	Budget     Budget
	MaxCrashes int
	// Sealed: the run's agent, or one in its lineage, is closed.
	Sealed bool
	// Closing: the host is shutting down.
	Closing bool
	// Slot asks for room to run. If it says no, the run stays queued.
	Slot func() bool
	// Class gives a tool's class as it stands now.
	Class func(tool string) Class
	// Obstacle says why a call of the tool, or of the model if tool is empty,
	// may not be sent now. It returns "" if it may.
	Obstacle func(tool string) string
}

// A Change is the outcome of a step. The caller commits State.Head and Events
// together, and only then sends the effects.
type Change struct {
	State  State
	Events []Event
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

// Step applies one input, then moves the run on as far as it can go without
// waiting. The change is to be committed even if the input was refused: a seal
// or a shutdown may have stopped the run all the same.
func Step(s State, in Input, w World) (Change, error) {
	s.calls = slices.Clone(s.calls)
	st := step{Change: Change{State: s}, world: w}
	// The seal goes first, so that what arrives after it finds the run cancelled.
	if w.Sealed && s.Offset > 0 && !s.State.Final() {
		st.emit(Event{Type: api.EventCancelled, Failure: st.sealedFailure()})
	}
	err := in.apply(&st)
	st.advance()
	if st.broken != nil {
		return Change{State: s}, fmt.Errorf("run %s: %w", s.ID, st.broken)
	}
	return st.Change, err
}

// A step is a change in the making.
type step struct {
	Change
	world World
	// resending: the model call that is due is the one in progress, sent again.
	resending bool
	// broken is set if an event did not apply, which takes a caller's bug.
	broken error
}

func (st *step) emit(e Event) {
	e.Offset, e.At = st.State.Offset+1, st.world.Now
	st.Events = append(st.Events, e)
	st.broken = errors.Join(st.broken, st.State.apply(&e))
}

func (st *step) fail(code api.Code, format string, args ...any) {
	st.emit(Event{Type: api.EventFailed, Failure: &Failure{code, fmt.Sprintf(format, args...)}})
}

func (st *step) sealedFailure() *Failure {
	return &Failure{api.CodeAgentSealed, fmt.Sprintf("agent %q is sealed, and will not run again", st.State.Agent)}
}

func (st *step) advance() {
	s := &st.State
	if st.world.Closing {
		if s.State == api.Running {
			st.emit(Event{Type: api.EventInterrupted, Note: NoteShutdown})
		}
		return
	}
	// Finding that only an operator can help takes no slot.
	if s.State == api.Queued && (len(s.calls) == 0 || st.canGoOn()) && st.world.Slot() {
		st.emit(Event{Type: api.EventStarted, Attempt: s.Attempt + 1})
	}
	switch {
	case s.State.Active() && len(s.calls) > 0 && !st.canGoOn():
		st.emit(Event{Type: api.EventUnknown})
	case s.State != api.Running || s.CallingModel():
	case len(s.calls) > 0:
		st.callTools()
	default:
		st.callModel()
	}
}

func (st *step) callModel() {
	s, budget := &st.State, st.world.Budget
	switch tokens := s.InputTokens + s.OutputTokens; {
	case s.ModelCalls >= budget.ModelCalls:
		st.fail(api.CodeBudgetExhausted, "the run has used its %d model calls; the agent's budget.model_calls sets that", budget.ModelCalls)
	case budget.Tokens > 0 && tokens >= budget.Tokens:
		st.fail(api.CodeBudgetExhausted, "the run has used %d of its %d tokens; the agent's budget.tokens sets that", tokens, budget.Tokens)
	case st.clear(""):
		if s.model == modelAbandoned {
			st.emit(Event{Type: api.EventTextVoided})
		}
		st.emit(Event{Type: api.EventModelCalled})
		st.CallModel = !st.resending
	}
}

func (st *step) callTools() {
	s := &st.State
	due := st.dueCalls()
	if len(due) == 0 {
		return
	}
	if limit := st.world.Budget.ToolCalls; s.ToolCalls+len(due) > limit {
		st.fail(api.CodeBudgetExhausted, "the run needs more than its %d tool calls; the agent's budget.tool_calls sets that", limit)
		return
	}
	if slices.ContainsFunc(due, func(c call) bool { return !st.clear(c.part.Name) }) {
		return
	}
	for _, c := range due {
		class := Stricter(c.class, st.world.Class(c.part.Name))
		e := Event{Type: api.EventToolCalled, Key: c.key, Tool: c.part.Name, Class: class, Attempt: c.sends + 1}
		if c.sends == 0 {
			e.Text = c.part.Text
		}
		st.emit(e)
		st.CallTools = append(st.CallTools, ToolCall{
			Key: c.key, Tool: c.part.Name, Arguments: c.part.Text, Class: class, Failures: c.failures, InDoubt: c.doubt,
		})
	}
}

// canGoOn reports whether any call of the last reply is in flight or may be sent.
func (st *step) canGoOn() bool { return st.State.InFlight || len(st.dueCalls()) > 0 }

func (st *step) dueCalls() []call {
	var due []call
	for _, c := range st.State.calls {
		if c.idle() && !c.stuck(st.world.Class(c.part.Name)) {
			due = append(due, c)
		}
	}
	return due
}

// clear reports whether an effect may be sent, and pauses the run if not.
// Pausing loses nothing, and the operator may yet put the obstacle right.
func (st *step) clear(tool string) bool {
	obstacle := st.world.Obstacle(tool)
	if obstacle != "" {
		st.emit(Event{Type: api.EventPaused, Note: obstacle})
	}
	return obstacle == ""
}
