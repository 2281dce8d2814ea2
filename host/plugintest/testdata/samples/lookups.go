package main

import (
	"net/url"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// jobs is a sound provider with lookup. Its service answers in lines of a word and a value.
func jobs(step *abi.Step) (*abi.StepResult, error) {
	e, result := step.Event, new(abi.StepResult)
	act := func(a abi.Action) { result.Actions = append(result.Actions, a) }
	send := func(method, path string) {
		act(abi.Action{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: method, Path: path, Reads: method == "GET", Framing: abi.FrameLines}})
	}
	switch {
	case e.Kind == abi.EventIdentify:
		send("GET", "/who")
	case e.Kind == abi.EventEnd:
		act(abi.Action{Kind: abi.ActionFail, Error: abi.Errorf(abi.Unavailable, "no answer")})
	case e.Kind == abi.EventFrames:
		for _, frame := range e.Frames {
			switch word, value, _ := strings.Cut(string(frame.Data), " "); word {
			case "id":
				act(abi.Action{Kind: abi.ActionCheckpoint, Checkpoint: &abi.Checkpoint{RunID: value}})
			case "say":
				act(abi.Action{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: value}}})
			case "am":
				act(abi.Action{Kind: abi.ActionIdentify, Remote: &abi.Remote{Identity: value}})
			case "ask":
				act(abi.Action{Kind: abi.ActionAsk, Question: &abi.Question{ID: e.Remote.Identity, Text: value}})
			case "gone":
				act(abi.Action{Kind: abi.ActionLost, Error: abi.Errorf(abi.Unavailable, "no record")})
			case "ended":
				act(abi.Action{Kind: abi.ActionFinish, Finish: &abi.Finish{Outcome: value}})
			}
		}
	case e.Kind == abi.EventResponse || e.Remote == nil:
	case e.Kind == abi.EventCancel:
		send("DELETE", "/keys/"+e.Remote.Key)
	case e.Remote.Checkpoint != nil:
		send("GET", "/jobs?id="+url.QueryEscape(e.Remote.Checkpoint.RunID))
	default:
		send("PUT", "/keys/"+e.Remote.Key)
	}
	return result, nil
}

func lookups() (all []guest.Plugin) {
	changing := func(kind abi.EventKind, change func(*abi.Action)) stepFunc {
		return func(step *abi.Step) (*abi.StepResult, error) {
			result, err := jobs(step)
			if step.Event.Kind == kind {
				change(&result.Actions[0])
			}
			return result, err
		}
	}
	for name, step := range map[string]stepFunc{
		"jobs": jobs,

		"identifies-by-post": changing(abi.EventIdentify, func(a *abi.Action) { a.Request.Reads = false }),
		"starts-again":       changing(abi.EventRecover, func(a *abi.Action) { a.Request.Reads = false }),
		"gives-up-for-good":  changing(abi.EventEnd, func(a *abi.Action) { a.Error.Code = abi.Internal }),
		"assumes-cancelled": changing(abi.EventEnd, func(a *abi.Action) {
			*a = abi.Action{Kind: abi.ActionFinish, Finish: &abi.Finish{Outcome: "cancelled"}}
		}),
		"no-outcome": changing(abi.EventEnd, func(a *abi.Action) { *a = abi.Action{Kind: abi.ActionFinish} }),
	} {
		all = append(all, guest.Plugin{Name: name, Version: "1", Features: []abi.Feature{abi.FeatureLookup}, Provider: step})
	}
	return all
}
