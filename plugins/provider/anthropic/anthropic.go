// Package anthropic is the stock provider for Anthropic's Messages API.
package anthropic

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/provider/internal/retry"
)

const (
	defaultMaxTokens = "16384"
	defaultVersion   = "2026-10-21"
)

const configSchema = `{
  "type": "object",
  "required": ["model"],
  "additionalProperties": false,
  "properties": {
    "model": {"type": "string", "minLength": 1, "description": "The model's name."},
    "max_tokens": {"type": "integer", "minimum": 1, "default": ` + defaultMaxTokens + `, "description": "The longest reply, thinking included."},
    "max_retries": ` + retry.ConfigSchema + `,
    "api_version": {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$", "default": "` + defaultVersion + `"},
    "betas": {"type": "array", "items": {"type": "string", "pattern": "^[A-Za-z0-9._-]+$"}, "description": "Beta features to turn on."},
    "workspace_id": {"type": "string", "pattern": "^[A-Za-z0-9_-]+$", "description": "For a key that is not tied to one workspace."},
    "extra_body": {
      "type": "object",
      "description": "Other members for the request's body.",
      "properties": {"model": false, "max_tokens": false, "system": false, "messages": false, "tools": false, "stream": false}
    }
  }
}`

// Plugin returns the provider "anthropic".
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "anthropic", Version: "1.0.0", ConfigSchema: configSchema, Provider: provider{}}
}

type provider struct{}

// A step is the work on one event.
type step struct {
	state
	config  string
	actions []abi.Action
	decided bool
	// pending is not yet in actions, so that a batch of events for one block makes one delta.
	pending struct {
		index int64
		kind  abi.PartKind
		bytes []byte
	}
}

func (provider) Step(call *guest.Call, in *abi.Step) (*abi.StepResult, error) {
	s := &step{config: call.Config}
	if !s.decode(in.State) {
		return nil, abi.Errorf(abi.Invalid, "the state is not one that this provider wrote")
	}
	switch event := &in.Event; {
	case (event.Kind == abi.EventStart || event.Kind == abi.EventTimer) && event.Turn != nil:
		s.send(event.Turn)
	case event.Kind == abi.EventResponse && event.Response != nil:
		s.attempt.ReadHead(event.Response)
	case event.Kind == abi.EventFrames:
		for i := 0; i < len(event.Frames) && !s.decided; i++ {
			s.readFrame(&event.Frames[i])
		}
	case event.Kind == abi.EventEnd:
		s.readEnd(event.Error)
	case event.Kind == abi.EventCancel:
		// Closing the connection is the only cancel that this API has.
	default:
		return nil, abi.Errorf(abi.Unsupported, "the %q event is unknown, or lacks its data", event.Kind)
	}
	s.flush()
	return &abi.StepResult{State: s.encode(), Actions: s.actions}, nil
}

// extend adds to a part's text, arguments or opaque bytes.
func (s *step) extend(index int64, kind abi.PartKind, piece string) {
	if s.pending.index != index || s.pending.kind != kind {
		s.flush()
		s.pending.index, s.pending.kind = index, kind
	}
	s.pending.bytes = append(s.pending.bytes, piece...)
}

func (s *step) flush() {
	part, bytes := abi.Part{Kind: s.pending.kind}, s.pending.bytes
	switch {
	case len(bytes) == 0:
		return
	case part.Kind == abi.PartOpaque:
		part.Opaque = bytes
	default:
		part.Text = string(bytes)
	}
	s.pending.bytes = nil
	s.emit(s.pending.index, part)
}

func (s *step) emit(index int64, part abi.Part) {
	s.flush()
	s.actions = append(s.actions, abi.Action{Kind: abi.ActionDelta, Delta: &abi.Delta{Index: int(index), Part: part}})
}

func (s *step) decide(action abi.Action) {
	s.flush()
	s.actions, s.decided = append(s.actions, action), true
}
