package main

import (
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

var hello = abi.Event{Kind: abi.EventStart, Turn: &abi.Turn{Messages: []abi.Message{
	{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: "hello"}}},
}}}

// play gives the provider events as the host would, and returns its last actions.
func play(t *testing.T, config string, events ...abi.Event) []abi.Action {
	t.Helper()
	var last abi.StepResult
	for _, event := range events {
		step := &abi.Step{State: last.State, Event: event}
		reply := guest.Handle(&abi.Request{Op: abi.OpStep, Plugin: plugin.Name, Config: config, Step: step}, nil, plugin)
		if reply.Error != nil {
			t.Fatalf("%s: %v", event.Kind, reply.Error)
		}
		last = *reply.Step
	}
	return last.Actions
}

func TestAnswersByItselfWithNoModel(t *testing.T) {
	actions := play(t, "", hello)
	if got, want := actions[0].Delta.Part.Text, "You said: hello"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPassesOnTheModelsAnswer(t *testing.T) {
	body := `{"choices": [{"message": {"content": "Hi."}}]}`
	actions := play(t, `{"model": "small"}`, hello,
		abi.Event{Kind: abi.EventResponse, Response: &abi.Response{Status: 200}},
		abi.Event{Kind: abi.EventFrames, Frames: []abi.Frame{{Data: []byte(body)}}},
	)
	if got, want := actions[0].Delta.Part.Text, "Hi."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
