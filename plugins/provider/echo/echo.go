// Package echo is a provider that answers with the task itself. It needs no
// model and no config, so it suits a first run, tests and benchmarks.
package echo

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/provider/internal/history"
)

// Plugin returns the provider, for [guest.Register].
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "echo", Version: "1.0.0", Provider: provider{}}
}

type provider struct{}

func (provider) Step(_ *guest.Call, step *abi.Step) (*abi.StepResult, error) {
	event := step.Event
	switch {
	case event.Kind == abi.EventCancel:
		return &abi.StepResult{}, nil
	case event.Kind != abi.EventStart:
		return nil, abi.Errorf(abi.Unsupported, "echo does not expect the event %q", event.Kind)
	case event.Turn == nil || len(event.Turn.Messages) == 0:
		return nil, abi.Errorf(abi.Invalid, "the start event has no task")
	}

	var task []abi.Part
	for _, m := range event.Turn.Messages {
		if m.Role == abi.RoleUser {
			task = m.Parts
		}
	}
	return &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: history.Text(task)}}},
		{Kind: abi.ActionFinish, Finish: &abi.Finish{}},
	}}, nil
}
