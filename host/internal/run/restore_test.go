package run

import (
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

// restore is [script.do] for a restore of the whole tree.
func (s *script) restore(id, want string) {
	s.t.Helper()
	var runs []State
	for _, member := range *s.family {
		runs = append(runs, member.state)
	}
	changes, err := Restore(runs, id, 0)
	s.expect("the error", err, nil)
	var lines []string
	for i, change := range changes {
		lines = append(lines, s.nth(i).keep(change))
	}
	s.expect("the events", strings.Join(lines, " | "), want)
}

func (s *script) decide(effect CallRef, d api.Decision, output string) Resolve {
	return Resolve{Resolution: api.Resolution{Effect: effect.Key, Attempt: effect.Attempt, Decision: d, Output: output}}
}

func TestARestoredRunStaysUnknownUntilAnOperatorDecides(t *testing.T) {
	for decision, want := range map[api.Decision]string{
		api.DecideRetry:  "resolved started text_voided model_called",
		api.DecideResult: "resolved text_voided text succeeded",
		api.DecideFail:   "resolved failed",
	} {
		s := begin(t)
		s.do(ModelText{Attempt: 1, Text: "half"}, "text")
		s.restore("first", "restored unknown")
		s.do(Recover{}, "")
		s.refuse(Resume{}, api.CodeWrongState)
		s.refuse(Pause{}, api.CodeWrongState)
		s.expect("the effect", s.state.Unknown[0].Tool, api.RestoreEffect)

		in := Resolve{Resolution: api.Resolution{Decision: decision}}
		if decision == api.DecideResult {
			in.Output = "it was done"
		}
		s.do(in, want)
		s.expect("whether the effect is still listed", len(s.state.Unknown) > 0, decision == api.DecideFail)
		if decision == api.DecideResult {
			s.expect("the output", s.state.output(), in.Output)
			s.mentions(s.state.Transcript(false)[1].Parts[0].Text, in.Output)
		}
	}
}

func TestADecisionOnARestoreIsNoneOnACallInFlight(t *testing.T) {
	for _, restoreFirst := range []bool{true, false} {
		s := begin(t)
		s.do(s.calls("once"), "model_replied tool_called")
		s.restore("first", "restored tool_lost unknown")
		onRestore, onCall := s.decide(s.state.Unknown[0], api.DecideRetry, ""), s.decide(s.state.Unknown[1], api.DecideResult, "charged")
		s.refuse(Resolve{Resolution: api.Resolution{Decision: api.DecideRetry}}, api.CodeInvalidRequest)
		if restoreFirst {
			s.do(onRestore, "resolved unknown")
			s.refuse(onRestore, api.CodeInvalidRequest)
			s.do(onCall, "resolved tool_returned started model_called")
		} else {
			s.do(onCall, "resolved tool_returned unknown")
			s.do(onRestore, "resolved started model_called")
		}
	}
}

func TestARestoreUndoesNoPauseAndLosesNoQuestion(t *testing.T) {
	s := begin(t)
	s.do(s.calls(askFor("which?")), "model_replied asked waiting")
	question := s.state.showing.Key
	s.restore("first", "restored unknown")
	s.do(s.decide(s.state.Unknown[0], api.DecideRetry, ""), "resolved waiting")

	s.do(Pause{}, "paused")
	s.restore("second", "restored unknown")
	stale := s.decide(s.state.Unknown[0], api.DecideRetry, "")
	s.restore("third", "restored unknown")
	s.refuse(stale, api.CodeInvalidRequest)
	s.do(Answer{Question: question, Text: "that"}, "answered")
	s.do(s.decide(s.state.Unknown[0], api.DecideRetry, ""), "resolved paused")
	s.do(Resume{}, "resumed started model_called")
}

func TestADecisionOnARestoredRunCoversThoseBelowIt(t *testing.T) {
	root, one, two := withTwoChildren(t)
	root.restore("first", "restored unknown | restored unknown | restored unknown")
	root.expect("the root's effects", root.state.Unknown[1:], slices.Concat(one.state.Unknown, two.state.Unknown))
	one.do(one.decide(one.state.Unknown[0], api.DecideResult, "found"), "tool_returned unknown | resolved text_voided text succeeded")
	root.do(root.decide(root.state.Unknown[0], api.DecideRetry, ""), "resolved started | resolved started text_voided model_called")

	root, one, _ = withTwoChildren(t)
	root.restore("first", "restored unknown | restored unknown | restored unknown")
	// A child that is let go on still waits for its parent.
	one.do(one.decide(one.state.Unknown[0], api.DecideRetry, ""), "unknown | resolved")
	root.do(Resolve{Resolution: api.Resolution{Decision: api.DecideFail}}, "resolved failed tool_returned tool_returned | cancelled | cancelled")
}

func TestARestoredRemoteRunIsAttachedToAgainOrStopped(t *testing.T) {
	for _, decision := range []api.Decision{api.DecideRetry, api.DecideFail} {
		s := begin(t)
		s.do(RemoteSend{Attempt: 1}, "remote_called")
		s.restore("first", "restored unknown")
		s.do(Recover{}, "")
		if in := s.decide(s.state.Unknown[0], decision, ""); decision == api.DecideRetry {
			s.do(in, "resolved started text_voided model_called")
		} else {
			s.do(in, "resolved failed")
		}
		s.expect("whether the remote run is remembered", s.state.RemoteStarted(), true)
		s.expect("whether it is to be stopped", s.state.RemoteOutlives(), decision == api.DecideFail)
	}
}
