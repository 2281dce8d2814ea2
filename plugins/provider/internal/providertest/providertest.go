// Package providertest plays the host's part in a model call, for the providers' tests.
package providertest

import (
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// A Fataler is a test, or one case of a property test.
type Fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// A Call is one model call.
type Call struct {
	T      Fataler
	Plugin guest.Plugin
	Config string

	State []byte
	// Reply is what the deltas since the last request add up to.
	Reply   []abi.Part
	indexes []int
}

// Step returns the provider's decision, or the zero action if it made none.
func (c *Call) Step(event abi.Event) abi.Action {
	c.T.Helper()
	step := &abi.Step{State: c.State, Event: event}
	reply := guest.Handle(&abi.Request{Op: abi.OpStep, Plugin: c.Plugin.Name, Config: c.Config, Step: step}, nil, c.Plugin)
	if reply.Error != nil {
		c.T.Fatalf("%s: %v", event.Kind, reply.Error)
	}
	c.State = reply.Step.State
	for i, action := range reply.Step.Actions {
		if action.Kind == abi.ActionDelta {
			c.add(action.Delta)
			continue
		}
		if i != len(reply.Step.Actions)-1 {
			c.T.Fatalf("%s: the %s action is not the last", event.Kind, action.Kind)
		}
		if action.Kind == abi.ActionRequest {
			c.Reply, c.indexes = nil, nil
		}
		return action
	}
	return abi.Action{}
}

func (c *Call) add(delta *abi.Delta) {
	for i := range c.Reply {
		if p := &c.Reply[i]; c.indexes[i] == delta.Index && p.Kind == delta.Part.Kind {
			p.Text, p.Opaque = p.Text+delta.Part.Text, slices.Concat(p.Opaque, delta.Part.Opaque)
			return
		}
	}
	c.Reply, c.indexes = append(c.Reply, delta.Part), append(c.indexes, delta.Index)
}

// Start begins the call anew, and returns its request.
func (c *Call) Start(turn abi.Turn) *abi.HTTPRequest {
	c.T.Helper()
	c.State = nil
	return c.Step(abi.Event{Kind: abi.EventStart, Turn: &turn}).Request
}

// Respond gives a response one frame a step, up to the provider's decision.
func (c *Call) Respond(head abi.Response, frames ...abi.Frame) abi.Action {
	c.T.Helper()
	c.Step(abi.Event{Kind: abi.EventResponse, Response: &head})
	for _, frame := range frames {
		if decision := c.Step(abi.Event{Kind: abi.EventFrames, Frames: []abi.Frame{frame}}); decision.Kind != "" {
			return decision
		}
	}
	return c.Step(abi.Event{Kind: abi.EventEnd})
}

// User returns a user's message.
func User(text string) abi.Message {
	return abi.Message{Role: abi.RoleUser, Parts: []abi.Part{Text(text)}}
}

// Assistant returns a reply.
func Assistant(parts ...abi.Part) abi.Message {
	return abi.Message{Role: abi.RoleAssistant, Parts: parts}
}

// Results returns the results of a reply's calls.
func Results(parts ...abi.Part) abi.Message { return abi.Message{Role: abi.RoleTool, Parts: parts} }

// Text returns a text part.
func Text(text string) abi.Part { return abi.Part{Kind: abi.PartText, Text: text} }

// ToolCall returns a tool call.
func ToolCall(id, name, arguments string) abi.Part {
	return abi.Part{Kind: abi.PartToolCall, CallID: id, Name: name, Text: arguments}
}

// Result returns a call's result.
func Result(id, text string, isError bool) abi.Part {
	return abi.Part{Kind: abi.PartToolResult, CallID: id, Text: text, IsError: isError}
}

// Turn returns a turn that has only messages.
func Turn(messages ...abi.Message) abi.Turn { return abi.Turn{Messages: messages} }
