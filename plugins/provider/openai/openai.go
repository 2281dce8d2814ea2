// Package openai is the stock provider for the OpenAI Chat Completions API and
// the many servers that imitate it, such as vLLM, llama.cpp, Ollama and OpenRouter.
package openai

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/provider/internal/retry"
)

const configSchema = `{
  "type": "object",
  "required": ["model"],
  "additionalProperties": false,
  "properties": {
    "model": {"type": "string", "minLength": 1, "description": "The model's name on the server."},
    "max_tokens": {"type": "integer", "minimum": 1, "description": "The longest reply, for most compatible servers."},
    "max_completion_tokens": {"type": "integer", "minimum": 1, "description": "The longest reply, for OpenAI itself."},
    "temperature": {"type": "number", "minimum": 0},
    "max_retries": ` + retry.ConfigSchema + `,
    "extra_body": {
      "type": "object",
      "description": "Other members for the request's body.",
      "properties": {
        "model": false, "messages": false, "tools": false, "stream": false, "n": false,
        "max_tokens": false, "max_completion_tokens": false, "temperature": false
      }
    }
  }
}`

// Plugin returns the provider "openai".
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "openai", Version: "1.0.0", ConfigSchema: configSchema, Provider: provider{}}
}

type provider struct{}

// A step is the work on one event.
type step struct {
	state
	config  string
	actions []abi.Action
	text    []byte // not yet in actions, so that a batch of chunks makes one delta
	decided bool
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
	s.flushText()
	return &abi.StepResult{State: s.encode(), Actions: s.actions}, nil
}

func (s *step) flushText() {
	if text := string(s.text); text != "" {
		s.text = s.text[:0]
		s.emit(0, abi.Part{Kind: abi.PartText, Text: text})
	}
}

func (s *step) emit(index int, part abi.Part) {
	s.flushText()
	s.actions = append(s.actions, abi.Action{Kind: abi.ActionDelta, Delta: &abi.Delta{Index: index, Part: part}})
}

func (s *step) decide(action abi.Action) {
	s.flushText()
	s.actions, s.decided = append(s.actions, action), true
}
