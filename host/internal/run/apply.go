package run

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// The reasons for an interruption.
const (
	NoteCrash    = "crash"
	NoteShutdown = "shutdown"
	NotePause    = "pause"
)

// apply is the only code that changes a run. It decides nothing. It fails only
// on events that [Step] could not have written.
func (s *State) apply(e *Event) error {
	s.Offset, s.UpdatedAt = e.Offset, e.At
	s.Masked += e.Masked

	var err error
	switch e.Type {
	case api.EventAdmitted:
		s.State, s.CreatedAt, s.Context = api.Queued, e.At, e.Context
		s.History = []abi.Message{{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: e.Text}}}}
	case api.EventStarted:
		s.State, s.Attempt = api.Running, e.Attempt
	case api.EventInterrupted:
		s.stop(api.Queued)
		s.Note = e.Note
		if e.Note == NoteCrash {
			s.crashes++
		}
	case api.EventPaused:
		s.stop(api.Paused)
		s.Note, s.Blocked = e.Note, e.By == ""
	case api.EventResumed:
		s.State, s.Blocked = api.Queued, false
	case api.EventUnknown:
		s.stop(api.Unknown)
	case api.EventSucceeded:
		s.stop(api.Succeeded)
	case api.EventFailed:
		s.stop(api.Failed)
		s.Failure = e.Failure
	case api.EventCancelled:
		s.stop(api.Cancelled)
		s.Failure = e.Failure

	case api.EventModelCalled:
		s.model = modelCalling
		s.ModelCalls++
		s.clearOutput()
	case api.EventTextVoided:
		s.model = modelIdle
		s.clearOutput()
	case api.EventText:
		s.text, s.OutputTo = append(s.text, e.Text), e.Offset
	case api.EventModelReplied:
		err = s.applyReply(e.Reply)

	case api.EventToolCalled, api.EventToolReturned, api.EventToolLost, api.EventResolved:
		err = s.applyToCall(e)
	default:
		err = fmt.Errorf("its type %q is from a newer version", e.Type)
	}

	s.Unknown, s.InFlight = nil, slices.ContainsFunc(s.calls, func(c call) bool { return c.inFlight })
	if s.State == api.Unknown || s.State.Final() {
		s.Unknown = s.unknownCalls()
	}
	return err
}

func (s *State) stop(state api.State) {
	s.State = state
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
	s.InputTokens += r.InputTokens
	s.OutputTokens += r.OutputTokens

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
	s.text = nil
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
		s.State, s.resolved = api.Queued, true
		if e.Decision == api.DecideRetry {
			c.doubt, c.failures, s.crashes = false, 0, 0
		}
	case api.EventToolReturned:
		c.inFlight, s.crashes = false, 0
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
	}
	s.History, s.calls = append(s.History, abi.Message{Role: abi.RoleTool, Parts: results}), nil
}
