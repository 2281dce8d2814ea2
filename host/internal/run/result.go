package run

import (
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// ModelText is more output from the model call that began in the given attempt.
type ModelText struct {
	Attempt int
	Text    string
	Masked  int
}

func (in ModelText) apply(st *step) error {
	if !st.State.CallingModel() || st.State.Attempt != in.Attempt {
		return ErrStale
	}
	if in.Text != "" {
		st.emit(Event{Type: api.EventText, Text: in.Text, Masked: in.Masked})
	}
	return nil
}

// ModelResend asks leave to send the model call again. Leave is given if the
// run is still calling the model after the step.
type ModelResend ModelLost

func (in ModelResend) apply(st *step) error {
	err := ModelLost(in).apply(st)
	st.resending = err == nil
	return err
}

// ModelLost says that a model call has ended with nothing, and is to begin afresh.
type ModelLost struct {
	Attempt int
	// Unsent: the request certainly never left the host.
	Unsent bool
	// A reply that was dropped has still cost its tokens.
	InputTokens, OutputTokens int64
}

func (in ModelLost) apply(st *step) error {
	if err := (ModelText{Attempt: in.Attempt}).apply(st); err != nil {
		return err
	}
	st.emit(Event{Type: api.EventTextVoided}.withoutReply(in.Unsent, in.InputTokens, in.OutputTokens))
	return nil
}

// minCallsAtOnce is how many calls one reply may make whatever the budget, since
// calls of the host's own tools are not counted against that.
const minCallsAtOnce = 32

// ModelEnded ends a model call, with Failure or with a message.
type ModelEnded struct {
	Attempt int
	// Tail is the text that has not come as [ModelText].
	Tail    string
	Masked  int
	Failure *Failure
	// Unsent: the request that failed certainly never left the host.
	Unsent bool

	Parts []abi.Part
	// Rejected gives, by call id, the error that a call gets in place of being sent.
	Rejected                  map[string]string
	Truncated                 bool
	InputTokens, OutputTokens int64

	// Remote has a State if a remote run is over, or lost. Question is one that it asks.
	Remote   RemoteEnded
	Question *abi.Question
}

func (in ModelEnded) apply(st *step) error {
	if err := (ModelText{Attempt: in.Attempt, Text: in.Tail}).apply(st); err != nil {
		return err
	}
	lost := in.Remote.State == api.RemoteUnknown && in.Failure == nil
	if in.Remote.State != "" && (st.State.RemoteStarted() || lost) {
		st.endRemote(in.Remote)
	}
	switch {
	case lost:
		return nil
	case in.Failure != nil:
		st.emit(Event{Type: api.EventFailed, Failure: in.Failure, Masked: in.Masked}.withoutReply(in.Unsent, in.InputTokens, in.OutputTokens))
		return nil
	case in.Question != nil:
		in.Parts = append(slices.Clip(in.Parts), questionCall(in.Question))
	}

	reply := &Reply{Parts: slices.Clone(in.Parts), Truncated: in.Truncated, InputTokens: max(in.InputTokens, 0), OutputTokens: max(in.OutputTokens, 0)}
	for i, p := range reply.Parts {
		if p.Kind == abi.PartText {
			reply.TextSizes = append(reply.TextSizes, len(p.Text))
			reply.Parts[i].Text = ""
		}
	}
	st.emit(Event{Type: api.EventModelReplied, Reply: reply, Masked: in.Masked})

	calls, budget := slices.Clone(st.State.calls), st.State.Budget.ToolCalls
	switch {
	case len(calls) == 0:
		st.emit(Event{Type: api.EventSucceeded})
	case in.Question != nil:
		st.ask(calls[0])
	case len(calls) > max(budget, minCallsAtOnce):
		st.fail(api.CodeBudgetExhausted, "the model made %d tool calls at once, and the run's budget.tool_calls is %d", len(calls), budget)
	default:
		for _, c := range calls {
			if reason, ok := in.Rejected[c.part.CallID]; ok {
				st.emit(c.resultEvent(reason, true))
			}
		}
	}
	return nil
}

// ToolReturned is a tool's result. It is recorded whatever has become of the
// run, since the effect has happened.
type ToolReturned struct {
	Key     string
	Text    string
	IsError bool
	// Ends: the tool ends the run, with this result as the end of its output.
	Ends   bool
	Masked int
}

func (in ToolReturned) apply(st *step) error {
	c := st.State.findCall(in.Key)
	if c == nil || !c.inFlight {
		return ErrStale
	}
	e := c.resultEvent(in.Text, in.IsError)
	e.Masked, e.Ends = in.Masked, in.Ends && !in.IsError
	st.emitResult(e)
	return nil
}

// emitResult records the result of work that may have changed the workspace.
func (st *step) emitResult(e Event) {
	switch {
	case st.Sealed:
		e.Text, e.Masked, e.Note = "", 0, "the result came after the seal, and was dropped"
	case !st.State.State.Final():
		e.Prints, _ = st.State.comparePrints(st.world.Workspace(st.origin()))
	}
	st.emit(e)
}

// ToolFailed says that an attempt gave no result.
type ToolFailed struct {
	Key    string
	Reason string
	// Unsent: the request certainly never left the host.
	Unsent bool
	Masked int
}

func (in ToolFailed) apply(st *step) error {
	c := st.State.findCall(in.Key)
	if c == nil || !c.inFlight {
		return ErrStale
	}
	if st.Sealed {
		in.Reason, in.Masked = "", 0 // it may quote the tool's reply
	}
	st.emit(Event{Type: api.EventToolLost, Key: c.key, Tool: c.part.Name, Note: in.Reason, Unsent: in.Unsent, IsError: true, Masked: in.Masked})
	// The model is told of a failure only if nothing can have been written.
	if c.failures >= maxFailures && !c.stuck(st.class(c)) && !st.State.State.Final() {
		st.emit(c.resultEvent("The tool failed: "+in.Reason, true))
	}
	return nil
}

// WillRetry reports whether the call is to be sent again if this attempt gives
// no result, so that its sender knows to back off.
func (c ToolCall) WillRetry(unsent bool) bool {
	return c.Failures+1 < maxFailures && (unsent || c.Class != Once)
}
