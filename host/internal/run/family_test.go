package run

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

const born = " | admitted started model_called"

func delegateTo(agent string) string { return `delegate {"agent":"` + agent + `","task":"work"}` }

func askFor(text string) string { return `ask_user {"question":"` + text + `"}` }

func withTwoChildren(t *testing.T) (root, one, two *script) {
	root = begin(t)
	root.do(root.calls(delegateTo("one"), delegateTo("two")), "model_replied delegated delegated"+born+born)
	return root, root.nth(1), root.nth(2)
}

func TestChildrenShareWhatIsLeftAndGiveBackTheRest(t *testing.T) {
	root, one, two := withTwoChildren(t)
	root.expect("the shares", []Budget{one.state.Budget, two.state.Budget}, []Budget{{33, 33, 0}, {33, 33, 0}})

	done := one.calls()
	done.InputTokens = 7
	one.do(done, "tool_returned | model_replied succeeded")
	two.do(ModelEnded{Attempt: 1, Failure: &Failure{api.CodeUpstreamFailed, "no"}}, "tool_returned model_called | failed")
	root.expect("the usage", root.state.Usage, Usage{ModelCalls: 4, InputTokens: 7})
	root.expect("what is left", root.state.unspent(), Budget{96, 100, 0})
	root.mentions(root.results()[1], `"state":"failed"`)
}

func TestAChildThatIsCutShortAnswersForThoseBelowIt(t *testing.T) {
	root := begin(t)
	root.do(root.calls(delegateTo("one")), "model_replied delegated"+born)
	one := root.nth(1)
	one.do(one.calls(delegateTo("below")), "model_replied delegated"+born)
	below := root.nth(2)
	reply := below.calls("once")
	reply.InputTokens = 7
	below.do(reply, "model_replied tool_called")

	one.do(Cancel{}, "tool_returned model_called | cancelled tool_returned | cancelled")
	root.expect("the usage", root.state.Usage, Usage{ModelCalls: 4, ToolCalls: 1, InputTokens: 7})
	root.mentions(root.results()[0], `"unknown_effects":["once"]`)
}

func TestDelegationIsRefusedInWordsTheModelCanUse(t *testing.T) {
	root := begin(t)
	root.world.sealed = "retired"
	root.do(root.calls(delegateTo("agent"), delegateTo("retired")), "model_replied tool_returned tool_returned model_called")
	root.mentions(root.results()[0], "cycle")
	root.mentions(root.results()[1], "sealed")

	root.do(root.calls(delegateTo("one")), "model_replied delegated"+born)
	one := root.nth(1)
	one.do(one.calls(delegateTo("agent")), "model_replied tool_returned model_called")
	one.mentions(one.results()[0], "cycle")
	one.do(one.calls(delegateTo("a"), delegateTo("b"), delegateTo("c")), "model_replied delegated delegated tool_returned"+born+born)
	one.mentions(one.log[len(one.log)-1].Text, "limits.tree_runs")
	a := root.nth(2)
	a.do(a.calls(delegateTo("deeper")), "model_replied tool_returned model_called")
	a.mentions(a.results()[0], "limits.delegation_depth")

	poor := begin(t)
	poor.state.Budget.ModelCalls = 2
	poor.do(poor.calls(delegateTo("one")), "model_replied tool_returned model_called")
	poor.mentions(poor.results()[0], "too little")
}

func TestQuestionsAreShownOneAtATime(t *testing.T) {
	root, one, two := withTwoChildren(t)
	two.do(two.calls(askFor("second?")), "model_replied asked waiting")
	one.do(one.calls(askFor("first?")), "waiting | model_replied asked waiting")
	first := root.state.showing
	root.expect("the question", []string{first.Text, first.Run}, []string{"first?", one.state.ID})

	root.do(Resume{}, "")
	root.do(Recover{}, "")
	root.do(Pause{}, "paused")
	root.do(Resume{}, "resumed waiting")
	root.do(Answer{Question: first.Key, Text: "yes"}, "resumed started | answered resumed started model_called")
	root.refuse(Answer{Question: first.Key, Text: "again"}, api.CodeWrongState)
	root.refuse(Answer{Text: "for none that is shown"}, api.CodeWrongState)
	one.expect("the answer", one.results(), []string{"yes"})

	one.do(one.calls(), "tool_returned waiting | model_replied succeeded")
	root.do(Answer{Text: "no"}, "resumed started | answered resumed started model_called")
	two.expect("the answer", two.results(), []string{"no"})
}

func TestAnAnswerLeavesAPausedSiblingPaused(t *testing.T) {
	root, one, two := withTwoChildren(t)
	two.do(Pause{}, "paused")
	one.do(one.calls(askFor("well?")), "waiting | model_replied asked waiting")
	root.do(Answer{Text: "yes"}, "resumed started | answered resumed started model_called")
	one.do(one.calls(askFor("sure?")), "waiting | model_replied asked waiting")

	// An answer to a run that is itself paused does resume it, with all below it.
	question := root.state.showing.Key
	root.do(Pause{}, "paused")
	root.do(Answer{Question: question, Text: "quite"},
		"resumed started | answered resumed started model_called | resumed started text_voided model_called")
}

func TestCancelAndPauseReachChildren(t *testing.T) {
	root, one, two := withTwoChildren(t)
	root.do(Pause{}, "paused | paused | paused")
	one.refuse(Resume{}, api.CodeWrongState)
	root.do(Resume{}, "resumed started | resumed started text_voided model_called | resumed started text_voided model_called")

	one.do(one.calls("once"), "model_replied tool_called")
	root.do(Cancel{}, "cancelled tool_returned tool_returned | cancelled | cancelled")
	two.expect("the note", two.state.Note, NoteParentCancel)
	one.do(ToolReturned{Key: one.keys[0], Text: "late"}, "tool_returned")
}

func TestASealEndsAllThatWorksForTheAgent(t *testing.T) {
	root, one, _ := withTwoChildren(t)
	root.world.sealed = "agent"
	changes, _ := one.step(ModelEnded{Attempt: 1, Tail: "late"})
	for _, c := range changes {
		if c.State.State != api.Cancelled || c.CallModel || strings.Contains(fmt.Sprint(c.Events), "late") {
			t.Errorf("%s got %+v", c.State.ID, c.Events)
		}
	}

	root, _, _ = withTwoChildren(t)
	root.world.sealed = "one"
	root.do(Nudge{}, "tool_returned | cancelled")
}

func TestAChildsUnknownEffectIsResolvedAtTheRoot(t *testing.T) {
	root, one, two := withTwoChildren(t)
	two.do(two.calls(), "tool_returned | model_replied succeeded")
	one.do(one.calls("once"), "model_replied tool_called")
	one.do(ToolFailed{Key: one.keys[0]}, "unknown | tool_lost unknown")
	root.expect("the effects", root.state.Unknown, []CallRef{{one.keys[0], "once", 1, one.state.ID}})
	result := api.Resolution{Decision: api.DecideResult, Effect: one.keys[0], Output: "done"}
	root.do(Resolve{Resolution: result}, "resumed started | resolved tool_returned started model_called")
}

func TestAChildThatLacksAToolPausesTheTreeUntilItIsBack(t *testing.T) {
	root, one, two := withTwoChildren(t)
	two.do(two.calls(), "tool_returned | model_replied succeeded")
	root.world.missing = "once"
	one.do(one.calls("once"), "paused | model_replied paused")
	root.do(Unblock{}, "")
	root.world.missing = ""
	root.do(Unblock{}, "resumed started | resumed started tool_called")
}

func TestFindingsPassAContractAndMergeOnce(t *testing.T) {
	root := beginIn(t, &testWorld{contracts: map[string]*Contract{"one": {Types: []string{"bug"}, Max: 2}}})
	root.do(root.calls(`delegate {"agent":"one","task":"look","subject":"a.go"}`), "model_replied delegated"+born)
	one := root.nth(1)
	report := func(findings ...string) ModelEnded {
		return one.calls(`report_findings {"findings":[` + strings.Join(findings, ",") + `]}`)
	}
	bug := func(summary string) string { return `{"type":"bug","summary":"` + summary + `"}` }

	one.do(report(bug("x"), `{"type":"praise","summary":"y"}`, `{"type":"bug","subject":"b.go","summary":"y"}`), "model_replied findings tool_returned model_called")
	root.do(Recover{}, "interrupted started | interrupted started text_voided model_called")
	one.do(report(bug("x")), "model_replied tool_returned model_called")
	var many []string
	for i := range 30 {
		many = append(many, bug(fmt.Sprint(i)))
	}
	one.do(report(many...), "model_replied findings tool_returned model_called")
	one.do(ModelEnded{Attempt: 2, Failure: &Failure{api.CodeUpstreamFailed, "no"}}, "findings tool_returned model_called | failed")

	found := root.state.findings
	root.expect("the counts", []int{len(found.Accepted), len(found.Refused), found.RefusedOmitted}, []int{2, maxRefusals, 31 - maxRefusals})
	root.expect("the first", found.Accepted[0], Finding{ID: one.state.findings.Accepted[0].ID, Run: one.state.ID, Type: "bug", Subject: "a.go", Summary: "x"})
	for i, reason := range []string{"type", "subject", "only 2"} {
		root.mentions(found.Refused[i].Reason, reason)
	}
}

func TestDriftDropsOnlyWhatCannotHaveHappened(t *testing.T) {
	s := beginIn(t, &testWorld{tools: []Print{{"tool:once", "1"}}, workspace: []Print{{"workspace", "1"}}})
	s.do(s.calls("once", "keyed", "repeatable", "once"), "model_replied tool_called tool_called tool_called tool_called")
	// What the run's own tool does to the workspace is no drift.
	s.world.workspace = []Print{{"workspace", "2"}}
	s.do(ToolReturned{Key: s.keys[0], Text: "finished"}, "tool_returned")
	s.do(Pause{}, "paused")
	s.do(Resume{}, "resumed started")

	s.do(Pause{}, "paused")
	s.do(ToolFailed{Key: s.keys[3], Unsent: true}, "tool_lost")
	s.do(Recover{}, "tool_lost tool_lost")
	s.world.tools, s.world.workspace = []Print{{"tool:once", "2"}}, []Print{{"workspace", "3"}}
	resent := s.do(Resume{}, "resumed started drifted tool_returned tool_returned tool_called").CallTools
	s.expect("the drift", s.state.Drift, []string{"tool:once", "workspace"})
	s.expect("what is sent again", resent[0].Key, s.keys[1])
	s.do(ToolReturned{Key: s.keys[1], Text: "settled"}, "tool_returned model_called")
	s.expect("what stands", s.results()[:2], []string{"finished", "settled"})
	s.mentions(s.results()[3], "Plan again")
}

func TestAToolCanHaveTheLastWord(t *testing.T) {
	s := begin(t)
	s.do(s.calls("once"), "model_replied tool_called")
	s.do(ToolReturned{Key: s.keys[0], Text: "not now", IsError: true, Ends: true}, "tool_returned model_called")
	s.do(s.calls("once", "keyed"), "model_replied tool_called tool_called")
	s.do(ToolReturned{Key: s.keys[1], Text: "goodbye", Ends: true}, "tool_returned")
	s.do(ToolReturned{Key: s.keys[2]}, "tool_returned text succeeded")
	s.expect("the output", s.state.output(), "goodbye")
}
