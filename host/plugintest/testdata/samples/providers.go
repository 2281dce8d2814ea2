package main

import (
	"math/rand/v2"
	"strconv"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

type stepFunc func(*abi.Step) (*abi.StepResult, error)

func (f stepFunc) Step(call *guest.Call, step *abi.Step) (*abi.StepResult, error) {
	call.Log(0, "at "+string(step.Event.Kind))
	return f(step)
}

// lines is a sound provider. It posts to /ask, takes the lines of the response
// as the reply, and tries twice. Its state is the try and whether it went well.
func lines(step *abi.Step) (*abi.StepResult, error) {
	state := append(step.State, 0, 0)[:2]
	result := &abi.StepResult{State: state}
	act := func(a abi.Action) { result.Actions = append(result.Actions, a) }
	switch e := step.Event; e.Kind {
	case abi.EventStart, abi.EventTimer:
		state[0], state[1] = state[0]+1, 0
		act(abi.Action{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: "POST", Path: "/ask", Framing: abi.FrameLines}})
	case abi.EventResponse:
		if e.Response != nil && e.Response.Status == 200 {
			state[1] = 1
		}
	case abi.EventFrames:
		for _, frame := range e.Frames {
			act(abi.Action{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: string(frame.Data)}}})
		}
	case abi.EventEnd:
		switch {
		case state[1] == 1 && e.Error == nil:
			act(abi.Action{Kind: abi.ActionFinish})
		case state[0] < 2:
			act(abi.Action{Kind: abi.ActionSleep, Millis: 250})
		default:
			act(abi.Action{Kind: abi.ActionFail, Error: abi.Errorf(abi.Unavailable, "no answer")})
		}
	}
	return result, nil
}

// at is lines, with a change to its steps for one kind of event.
func at(kind abi.EventKind, change func(*abi.Step, *abi.StepResult)) stepFunc {
	return func(step *abi.Step) (*abi.StepResult, error) {
		result, err := lines(step)
		if step.Event.Kind == kind {
			change(step, result)
		}
		return result, err
	}
}

func requesting(change func(*abi.HTTPRequest)) stepFunc {
	return at(abi.EventStart, func(_ *abi.Step, r *abi.StepResult) { change(r.Actions[0].Request) })
}

func withHeader(name string, value func() string) stepFunc {
	return requesting(func(r *abi.HTTPRequest) { r.Headers = []abi.Header{{Name: name, Value: value()}} })
}

func deciding(kind abi.EventKind, actions ...abi.Action) stepFunc {
	return at(kind, func(_ *abi.Step, r *abi.StepResult) { r.Actions = actions })
}

func providers() (all []guest.Plugin) {
	var kept []byte
	for name, step := range map[string]stepFunc{
		"lines":     lines,
		"random-id": withHeader("X-Request-Id", func() string { return strconv.Itoa(rand.Int()) }),

		"state-in-memory": func(step *abi.Step) (*abi.StepResult, error) {
			if step.Event.Kind == abi.EventStart {
				kept = nil
			}
			step.State = kept
			result, err := lines(step)
			kept, result.State = result.State, nil
			return result, err
		},
		"endless-retries": at(abi.EventTimer, func(_ *abi.Step, r *abi.StepResult) { r.State[0] = 0 }),
		"endless-sleep":   deciding(abi.EventTimer, abi.Action{Kind: abi.ActionSleep, Millis: 1}),
		"always-finishes": deciding(abi.EventEnd, abi.Action{Kind: abi.ActionFinish}),
		"undecided":       deciding(abi.EventEnd),
		"ignores-cancel":  deciding(abi.EventCancel, abi.Action{Kind: abi.ActionSleep}),
		"panics-at-news":  at("from_a_newer_host", func(*abi.Step, *abi.StepResult) { panic("unknown event") }),
		"trusts-the-turn": at(abi.EventStart, func(s *abi.Step, _ *abi.StepResult) { _ = s.Event.Turn.Messages[0] }),
		"first-frame":     at(abi.EventFrames, func(_ *abi.Step, r *abi.StepResult) { r.Actions = r.Actions[:min(1, len(r.Actions))] }),
		"key-in-header":   withHeader("X-Api-Key", func() string { return "abc" }),
		"key-in-query":    requesting(func(r *abi.HTTPRequest) { r.Path = "/ask?key=abc" }),
		"own-origin":      requesting(func(r *abi.HTTPRequest) { r.Path = "https://models.invalid/ask" }),
		"follows-redirects": at(abi.EventResponse, func(s *abi.Step, r *abi.StepResult) {
			if s.Event.Response != nil && s.Event.Response.Status == 307 {
				r.Actions = []abi.Action{{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: "POST", Path: s.Event.Response.Headers[0].Value}}}
			}
		}),
	} {
		all = append(all, guest.Plugin{Name: name, Version: "1", Provider: step})
	}
	sound := stepFunc(lines)
	return append(all,
		guest.Plugin{Name: "no-version", Provider: sound},
		guest.Plugin{Name: "broken-schema", Version: "1", Provider: sound, ConfigSchema: `{"type": "thing"}`},
		guest.Plugin{Name: "wants-sql", Version: "1", Provider: sound, Capabilities: []abi.Capability{abi.CapSQL}},
		guest.Plugin{Name: "key-in-config", Version: "1", Provider: sound, ConfigSchema: `{"properties": {"auth": {"properties": {"api_key": {}}}}}`},
		guest.Plugin{Name: "needs-region", Version: "1", Provider: sound, ConfigSchema: `{"required": ["region"], "properties": {"region": {"pattern": "^eu-"}}}`},
	)
}
