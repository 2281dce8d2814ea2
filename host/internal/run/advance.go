package run

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
)

// advance starts the run if it may, and then decides its next calls.
func (st *step) advance() {
	s := &st.State
	st.stopDeliveryAtSeal()
	if st.world.Closing() {
		if s.State == api.Running {
			st.emit(Event{Type: api.EventInterrupted, Note: NoteShutdown})
		}
		return
	}
	if s.State == api.Queued && st.mayStart() {
		st.emit(Event{Type: api.EventStarted, Attempt: s.Attempt + 1})
		if s.Attempt > 1 {
			st.checkDrift(append(st.world.Tools(st.origin()), st.world.Workspace(st.origin())...))
		}
	}
	switch {
	case s.State != api.Running || s.CallingModel():
	case len(s.calls) > 0:
		st.callTools()
	case s.lastWord != nil:
		st.finishWith(*s.lastWord)
	default:
		st.callModel()
	}
}

// mayStart gives a child its parent's slot, so a full host cannot starve a tree that is half done.
func (st *step) mayStart() bool {
	if parent := st.parent(); parent != nil {
		return parent.State.State == api.Running
	}
	return st.world.Slot()
}

func (st *step) finishWith(text string) {
	if st.State.output() != "" && text != "" {
		text = "\n\n" + text
	}
	if text != "" {
		st.emit(Event{Type: api.EventText, Text: text})
	}
	st.emit(Event{Type: api.EventSucceeded})
}

func (s *State) output() string { return strings.Join(s.text, "") }

func (st *step) callModel() {
	s, budget := &st.State, st.State.Budget
	switch {
	case s.ModelCalls >= budget.ModelCalls && !s.RemoteStarted():
		st.failModelBudget()
	case budget.Tokens > 0 && s.tokens() >= budget.Tokens:
		st.fail(api.CodeBudgetExhausted, "the run has used %d of its %d tokens; %s", s.tokens(), budget.Tokens, s.budgetSource("tokens"))
	case st.clear(""):
		if s.model == modelAbandoned {
			st.emit(Event{Type: api.EventTextVoided})
		}
		called := Event{Type: api.EventModelCalled}
		// A call that is sent again describes the tools as its first sending did.
		if !st.resending {
			called.Prints = st.checkDrift(st.world.Tools(st.origin()))
		}
		if s.ModelCalls == 0 {
			called.Prints = append(called.Prints, st.world.Workspace(st.origin())...)
		}
		if st.world.Metered(st.origin()) {
			called.Key = s.chargeKey(st.world.Incarnation())
		}
		st.emit(called)
		st.CallModel = !st.resending
	}
}

func (st *step) failModelBudget() {
	s := &st.State
	st.fail(api.CodeBudgetExhausted, "the run has used its %d model calls; %s", s.Budget.ModelCalls, s.budgetSource("model_calls"))
}

func (st *step) callTools() {
	if len(st.dueCalls()) == 0 {
		return
	}
	st.checkDrift(st.world.Tools(st.origin()))
	due := st.dueCalls()
	effects := slices.DeleteFunc(slices.Clone(due), func(c call) bool { return name.IsBuiltinTool(c.part.Name) })
	if s := &st.State; len(effects) > s.unspent().ToolCalls {
		st.fail(api.CodeBudgetExhausted, "the run needs more than its %d tool calls; %s", s.Budget.ToolCalls, s.budgetSource("tool_calls"))
		return
	}
	if slices.ContainsFunc(due, func(c call) bool { return !st.clear(c.part.Name) }) {
		return
	}
	for _, c := range effects {
		st.callTool(c)
	}
	for _, c := range due {
		switch c.part.Name {
		case name.AskUser:
			st.ask(c)
		case name.ReportFindings:
			st.report(c)
		case name.Delegate:
			st.delegate(c)
		}
	}
}

func (st *step) callTool(c call) {
	class := Stricter(c.class, st.class(&c))
	e := Event{Type: api.EventToolCalled, Key: c.key, Tool: c.part.Name, Class: class, Attempt: c.sends + 1}
	if c.sends == 0 {
		e.Text = c.part.Text
	}
	st.emit(e)
	st.CallTools = append(st.CallTools, ToolCall{
		Key: c.key, Tool: c.part.Name, Arguments: c.part.Text, Class: class, Failures: c.failures, InDoubt: c.doubt,
	})
}

// arguments reads those of a call of the host's own tools, or else gives the call an error.
func (st *step) arguments(c call, into any) bool {
	if err := json.Unmarshal([]byte(c.part.Text), into); err != nil {
		st.emit(c.resultEvent("the tool was not called, because its arguments do not fit its schema", true))
		return false
	}
	return true
}

func (st *step) class(c *call) Class { return st.world.Class(st.origin(), c.part.Name) }

func (st *step) dueCalls() []call {
	var due []call
	for _, c := range st.State.calls {
		if c.idle() && !c.stuck(st.class(&c)) {
			due = append(due, c)
		}
	}
	return due
}

// clear reports whether an effect may be sent, and pauses the run if not.
// Pausing loses nothing, and the operator may yet put the obstacle right.
func (st *step) clear(tool string) bool {
	obstacle := st.obstacle(tool)
	if obstacle != "" {
		st.emit(Event{Type: api.EventPaused, Pauser: ByHost, Note: obstacle})
	}
	return obstacle == ""
}
