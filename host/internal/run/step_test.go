package run

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

func TestHistoryKeepsPartsAndResultsInOrder(t *testing.T) {
	s := begin(t)
	reply := s.calls("once", "keyed", "absent")
	reply.Tail, reply.Rejected = "c", map[string]string{"2": "no such tool"}
	reply.Parts = []abi.Part{
		{Kind: abi.PartOpaque, Opaque: []byte{0, 255}}, {Kind: abi.PartText, Text: "a"},
		reply.Parts[0], {Kind: abi.PartText, Text: "bc"}, reply.Parts[1], reply.Parts[2],
	}
	s.do(ModelText{Attempt: 1, Text: "ab"}, "text")
	s.do(reply, "text model_replied tool_returned tool_called tool_called")
	s.do(ToolReturned{Key: s.keys[1], Text: "second"}, "tool_returned")
	s.refuse(ToolReturned{Key: s.keys[1], Text: "again"}, "")
	s.do(ToolReturned{Key: s.keys[0], Text: "first"}, "tool_returned model_called")

	want := []abi.Message{{Role: abi.RoleAssistant, Parts: reply.Parts}, {Role: abi.RoleTool, Parts: []abi.Part{
		{Kind: abi.PartToolResult, CallID: "0", Name: "once", Text: "first"},
		{Kind: abi.PartToolResult, CallID: "1", Name: "keyed", Text: "second"},
		{Kind: abi.PartToolResult, CallID: "2", Name: "absent", Text: "no such tool", IsError: true},
	}}}
	if diff := cmp.Diff(want, s.state.History[1:]); diff != "" {
		t.Error(diff)
	}

	// The same id, tool and arguments in a later reply are another call.
	s.do(s.calls("once", "once"), "model_replied tool_called tool_called")
	if s.keys[2] == s.keys[0] || s.keys[2] == s.keys[3] {
		t.Errorf("calls share a key: %q", s.keys)
	}
}

func TestEachLostCallFollowsItsClass(t *testing.T) {
	s := begin(t)
	s.do(s.calls("once", "keyed", "once"), "model_replied tool_called tool_called tool_called")
	resent := s.do(Recover{}, "interrupted tool_lost tool_lost tool_lost started tool_called").CallTools
	if len(resent) != 1 || resent[0].Key != s.keys[1] || !resent[0].InDoubt {
		t.Fatalf("resent %+v", resent)
	}
	s.refuse(Resolve{Resolution: api.Resolution{Decision: api.DecideFail}}, api.CodeWrongState)
	s.do(ToolReturned{Key: s.keys[1]}, "tool_returned unknown")
	s.do(Recover{}, "")

	for _, bad := range []api.Resolution{
		{Decision: api.DecideRetry},
		{Decision: api.DecideRetry, Effect: s.keys[1]},
		{Decision: api.DecideRetry, Effect: s.keys[0], Output: "x"},
		{Decision: "maybe", Effect: s.keys[0]},
	} {
		s.refuse(Resolve{Resolution: bad}, api.CodeInvalidRequest)
	}
	s.do(Resolve{Resolution: api.Resolution{Decision: api.DecideResult, Effect: s.keys[2]}}, "resolved tool_returned unknown")
	retry := Resolve{Resolution: api.Resolution{Decision: api.DecideRetry, Effect: s.keys[0], Attempt: 1}}
	s.do(retry, "resolved started tool_called")
	s.do(ToolFailed{Key: s.keys[0]}, "tool_lost unknown")
	// Neither the same request again nor a vague one sends the call a third time.
	s.refuse(retry, api.CodeWrongState)
	s.refuse(Resolve{Resolution: api.Resolution{Decision: api.DecideRetry}}, api.CodeWrongState)
	s.do(Resolve{Resolution: api.Resolution{Decision: api.DecideFail}}, "resolved failed")
}

func TestRetriesAreBounded(t *testing.T) {
	for _, tc := range []struct {
		tool   string
		unsent bool
		end    string
	}{
		{"repeatable", false, "tool_lost tool_returned model_called"},
		{"keyed", false, "tool_lost unknown"},
		{"once", true, "tool_lost tool_returned model_called"},
	} {
		s := begin(t)
		s.do(s.calls(tc.tool), "model_replied tool_called")
		for range maxFailures - 1 {
			s.do(ToolFailed{Key: s.keys[0], Unsent: tc.unsent}, "tool_lost tool_called")
		}
		s.do(ToolFailed{Key: s.keys[0], Unsent: tc.unsent}, tc.end)
	}
}

func TestCrashesAreCountedForEachStep(t *testing.T) {
	s := begin(t)
	for range 5 {
		s.do(Recover{}, "interrupted started text_voided model_called")
	}
	s.do(s.calls("keyed"), "model_replied tool_called")
	for range 10 {
		s.world.closing = true
		s.do(Nudge{}, "interrupted")
		s.world.closing = false
		s.do(Recover{}, "tool_lost started tool_called")
	}
	for range 5 {
		s.do(Recover{}, "interrupted tool_lost started tool_called")
	}
	s.do(Recover{}, "interrupted tool_lost failed")
	if s.state.Failure.Code != api.CodeCrashLoop || len(s.state.Unknown) != 1 {
		t.Errorf("got %+v", s.state.Progress)
	}
}

func TestLateNewsChangesNoState(t *testing.T) {
	s := begin(t)
	late := s.calls()
	s.do(Pause{By: "ops"}, "paused")
	s.refuse(late, "")
	s.do(Recover{}, "")
	s.do(Resume{By: "ops"}, "resumed started text_voided model_called")
	s.refuse(late, "")

	s.do(s.calls("once", "once"), "model_replied tool_called tool_called")
	s.do(Cancel{}, "cancelled")
	s.do(ToolReturned{Key: s.keys[0], Text: "late"}, "tool_returned")
	if want := []CallRef{{s.keys[1], "once", 1, "run_1"}}; s.state.State != api.Cancelled || !cmp.Equal(s.state.Unknown, want) || s.state.Settled() {
		t.Errorf("got %+v", s.state.Progress)
	}
	s.do(Cancel{}, "")
	s.refuse(Resume{}, api.CodeWrongState)

	s.world.sealed = "agent"
	if change, _ := s.try(ToolFailed{Key: s.keys[1], Reason: "HTTP 500: later"}); change.Events[0].Note != "" {
		t.Errorf("a failure after the seal was kept as %+v", change.Events)
	}
	if e := s.do(ToolReturned{Key: s.keys[1], Text: "later"}, "tool_returned").Events[0]; e.Text != "" || !s.state.Settled() {
		t.Errorf("a result after the seal was kept as %+v", e)
	}
}

func TestSealComesBeforeAnyInput(t *testing.T) {
	for _, in := range []Input{Nudge{}, Recover{}, Resume{}, ModelResend{Attempt: 1}, ModelText{Attempt: 1, Text: "x"}, ModelEnded{Attempt: 1, Tail: "x"}} {
		s := begin(t)
		s.world.sealed = "agent"
		change, _ := s.try(in)
		if len(change.Events) != 1 || change.State.Failure == nil || change.State.Failure.Code != api.CodeAgentSealed || change.CallModel {
			t.Errorf("%T gave %+v", in, change.Events)
		}
	}
}
