package guest_test

import (
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// shout is a provider that answers with the task in capitals.
type shout struct{}

func (shout) Step(_ *guest.Call, step *abi.Step) (*abi.StepResult, error) {
	if step.Event.Kind != abi.EventStart {
		return &abi.StepResult{}, nil
	}
	task := step.Event.Turn.Messages[0].Parts[0].Text
	answer := abi.Part{Kind: abi.PartText, Text: strings.ToUpper(task)}
	return &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: answer}},
		{Kind: abi.ActionFinish, Finish: &abi.Finish{}},
	}}, nil
}

// A plugin runs natively, with no Wasm and no host.
func ExampleHandle() {
	plugin := guest.Plugin{Name: "shout", Version: "1.0.0", Provider: shout{}}

	task := abi.Message{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: "hello"}}}
	start := abi.Event{Kind: abi.EventStart, Turn: &abi.Turn{Messages: []abi.Message{task}}}
	reply := guest.Handle(&abi.Request{Op: abi.OpStep, Plugin: "shout", Step: &abi.Step{Event: start}}, nil, plugin)

	fmt.Println(reply.Step.Actions[0].Delta.Part.Text)
	// Output: HELLO
}
