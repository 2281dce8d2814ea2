// Package echo is a provider that answers with the task itself. It needs no
// model and no config, so it suits a first run, tests and benchmarks.
package echo

import (
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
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

	var task strings.Builder
	for _, part := range event.Turn.Messages[0].Parts {
		if part.Kind == abi.PartText {
			task.WriteString(part.Text)
		}
	}
	return &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: task.String()}}},
		{Kind: abi.ActionFinish, Finish: &abi.Finish{}},
	}}, nil
}
