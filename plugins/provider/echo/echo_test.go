package echo_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/provider/echo"
)

func step(event abi.Event) *abi.Reply {
	return guest.Handle(&abi.Request{Op: abi.OpStep, Plugin: "echo", Step: &abi.Step{Event: event}}, nil, echo.Plugin())
}

func TestAnswersWithTheTask(t *testing.T) {
	text := func(s string) abi.Part { return abi.Part{Kind: abi.PartText, Text: s} }
	got := step(abi.Event{Kind: abi.EventStart, Turn: &abi.Turn{Instructions: "Be brief.", Messages: []abi.Message{
		{Role: abi.RoleUser, Parts: []abi.Part{text("an earlier run's task")}},
		{Role: abi.RoleUser, Parts: []abi.Part{text("hel"), {Kind: "hologram", Text: "skipped"}, text("lo")}},
		{Role: abi.RoleAssistant, Parts: []abi.Part{text("not the task")}},
	}}})
	want := &abi.Reply{Step: &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: text("hello")}},
		{Kind: abi.ActionFinish, Finish: &abi.Finish{}},
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestOtherEvents(t *testing.T) {
	if got := step(abi.Event{Kind: abi.EventCancel}); got.Error != nil || len(got.Step.Actions) > 0 {
		t.Errorf("cancel gave %+v", got)
	}
	for kind, want := range map[abi.EventKind]abi.Code{abi.EventStart: abi.Invalid, abi.EventFrames: abi.Unsupported} {
		if got := step(abi.Event{Kind: kind}).Error; got == nil || got.Code != want {
			t.Errorf("an empty %s event gave %+v, want %s", kind, got, want)
		}
	}
}
