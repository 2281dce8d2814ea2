package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// The reasons for an interruption.
const (
	NoteCrash        = "crash"
	NoteShutdown     = "shutdown"
	NotePause        = "pause"
	NoteParentCancel = "parent-cancel"
)

// What can pause a run.
const (
	ByPerson Pauser = "person"
	ByHost   Pauser = "host"   // for want of a grant, a tool or a plugin
	ByParent Pauser = "parent" // until the parent is resumed
	ByChild  Pauser = "child"  // it has nothing to do until a paused child goes on
)

// apply is the only code that changes a run. It decides nothing. It fails only
// on events that [Step] could not have written.
func (s *State) apply(e *Event) error {
	s.Offset, s.UpdatedAt = e.Offset, e.At
	s.Masked += e.Masked
	s.recordPrints(e.Prints)
	if e.Receipt != nil {
		s.Receipts = append(slices.Clip(s.Receipts), *e.Receipt)
	}

	var err error
	switch e.Type {
	case api.EventAdmitted:
		s.State, s.CreatedAt, s.Context, s.about = api.Queued, e.At, e.Context, e.About
		s.History = []abi.Message{{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: e.Text}}}}
		if s.replyTo = e.ReplyTo; e.ReplyTo != "" {
			s.Delivery = &Delivery{State: api.DeliveryPending}
		}
		if e.Identity != "" {
			s.Remote = &Remote{Identity: e.Identity}
		}
	case api.EventStarted:
		s.State, s.Attempt = api.Running, e.Attempt
	case api.EventInterrupted:
		// A run that only waited for its children cannot have been the cause.
		if e.Note == NoteCrash && (s.CallingModel() || s.InFlight) {
			s.crashes++
		}
		s.enter(api.Queued)
		s.Note = e.Note
	case api.EventPaused:
		s.enter(api.Paused)
		s.Note, s.PausedBy = e.Note, e.Pauser
	case api.EventResumed:
		s.enter(api.Queued)
	case api.EventWaiting:
		s.enter(api.Waiting)
		s.showing, s.QuestionAt = *e, e.Offset
	case api.EventUnknown:
		s.enter(api.Unknown)
		s.showing = *e
	case api.EventSucceeded:
		s.enter(api.Succeeded)
	case api.EventFailed:
		s.enter(api.Failed)
		s.Failure, s.Usage = e.Failure, s.plus(e.tokens())
	case api.EventCancelled:
		s.enter(api.Cancelled)
		s.Failure, s.Note = e.Failure, cmp.Or(e.Note, s.Note)

	case api.EventModelCalled:
		// To attach again to a remote run sends nothing, so it costs nothing, and pays for nothing.
		// A metered call, which has a key, counts once it is reserved.
		if s.model, s.remoteSent = modelCalling, s.RemoteStarted(); !s.remoteSent && e.Key == "" {
			s.ModelCalls++
		}
		s.clearOutput()
		s.passOnNotice()
	case api.EventTextVoided:
		s.model, s.Usage = modelIdle, s.plus(e.tokens())
		s.clearOutput()
	case api.EventText:
		s.text, s.OutputTo = append(s.text, e.Text), e.Offset
	case api.EventModelReplied:
		err = s.applyReply(e.Reply)
	case api.EventUsageReserved:
		s.ModelCalls++
	case api.EventUsageSettled, api.EventUsageReleased:

	case api.EventRevoked, api.EventReinstated:
		s.applyToLeases(e)
	case api.EventFindings:
		err = s.applyFindings(e.Findings)
	case api.EventDrifted:
		s.applyDrift(e.Drift)

	case api.EventAnswered:
		// With a Run it only keeps the receipt: the answer is in that child's events.
		if e.Run == "" {
			s.answerSent, err = false, s.applyToCall(e)
		}
	case api.EventRestored:
		s.applyToLapse(e)
	case api.EventResolved:
		switch e.Key {
		case s.lapse.key:
			s.applyToLapse(e)
		case s.RemoteKey():
			s.applyToRemote(e)
		default:
			err = s.applyToCall(e)
		}
	case api.EventToolCalled, api.EventToolReturned, api.EventToolLost, api.EventAsked, api.EventDelegated:
		err = s.applyToCall(e)
	case api.EventRemoteCalled, api.EventRemoteStarted, api.EventRemoteEnded:
		s.applyToRemote(e)
	case api.EventDelivering, api.EventDeliveryFailed, api.EventDelivered, api.EventDeliveryAbandoned:
		err = s.applyToDelivery(e)
	default:
		err = fmt.Errorf("its type %q is from a newer version", e.Type)
	}

	s.applyToCharges(e)
	s.Unknown, s.InFlight = nil, slices.ContainsFunc(s.calls, func(c call) bool { return c.inFlight })
	if s.State == api.Unknown || s.State.Final() {
		s.Unknown = append(s.unknownCalls(), s.showing.Below...)
	}
	return err
}

// enter is for any state but running.
func (s *State) enter(state api.State) {
	s.State, s.PausedBy, s.QuestionAt, s.showing = state, "", 0, Event{}
	if s.model == modelCalling {
		s.model = modelAbandoned
	}
}

func (s *State) clearOutput() { s.text, s.OutputFrom, s.OutputTo = nil, s.Offset, s.Offset }

func (s *State) applyReply(r *Reply) error {
	if r == nil {
		return errors.New("it has no reply")
	}
	s.model, s.crashes, s.Truncated = modelIdle, 0, r.Truncated
	s.Usage = s.plus(Usage{InputTokens: r.InputTokens, OutputTokens: r.OutputTokens})

	parts := slices.Clone(r.Parts)
	text, sizes := strings.Join(s.text, ""), r.TextSizes
	for i, p := range parts {
		switch p.Kind {
		case abi.PartText:
			if len(sizes) == 0 || sizes[0] < 0 || sizes[0] > len(text) {
				return errors.New("its parts do not match the text before it")
			}
			parts[i].Text, text, sizes = text[:sizes[0]], text[sizes[0]:], sizes[1:]
		case abi.PartToolCall:
			s.calls = append(s.calls, call{key: callKey(s.ID, len(s.History), i, p), part: p})
		}
	}
	s.History = append(s.History, abi.Message{Role: abi.RoleAssistant, Parts: parts})
	return nil
}

func (s *State) applyToCall(e *Event) error {
	c := s.findCall(e.Key)
	if c == nil {
		return fmt.Errorf("no tool call has its key %s", e.Key)
	}
	switch e.Type {
	case api.EventToolCalled:
		c.inFlight, c.class = true, e.Class
		c.sends++
		s.ToolCalls++
	case api.EventToolLost:
		c.inFlight = false
		c.doubt = c.doubt || !e.Unsent
		if e.IsError {
			c.failures++
		}
	case api.EventResolved:
		s.enter(api.Queued)
		s.resolved = true
		if e.Decision == api.DecideRetry {
			c.doubt, c.failures, s.crashes = false, 0, 0
		}
	case api.EventAsked:
		c.question = e.Text
	case api.EventDelegated:
		if e.Reserved == nil {
			return errors.New("it reserves no budget")
		}
		c.child, c.reserved = e.Run, *e.Reserved
	case api.EventToolReturned, api.EventAnswered:
		if e.Spent != nil {
			s.Usage, s.InDoubt = s.plus(*e.Spent), append(s.InDoubt, e.InDoubt...)
		}
		c.inFlight, c.question, c.child, c.reserved, c.ends, s.crashes = false, "", "", Budget{}, e.Ends, 0
		c.result = &abi.Part{Kind: abi.PartToolResult, CallID: c.part.CallID, Name: c.part.Name, Text: e.Text, IsError: e.IsError}
		s.gatherResults()
	}
	return nil
}

// gatherResults adds the results to the history once every call has one. They
// go in the order of the calls, whatever order they came in.
func (s *State) gatherResults() {
	if slices.ContainsFunc(s.calls, func(c call) bool { return c.result == nil }) {
		return
	}
	results := make([]abi.Part, len(s.calls))
	for i, c := range s.calls {
		results[i] = *c.result
		if c.ends && s.lastWord == nil {
			s.lastWord = &c.result.Text
		}
	}
	s.History, s.calls = append(s.History, abi.Message{Role: abi.RoleTool, Parts: results}), nil
}
