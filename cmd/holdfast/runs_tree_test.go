package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

func TestShowPrintsTheTree(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	found := `{"type":"defect","subject":"a\u001b.go","summary":"It leaks.\n\u001b[2JBadly."}` +
		strings.Repeat(`,{"type":"\u001b","summary":"Off the\u001b subject."}`, 22)
	p := w.start(lead(delegate(calls("report_findings", `{"findings":[`+found+`]}`), ask("Which\x1b?"), ask("When?")), "--json")...)
	root := decode[api.Run](t, p.exits(0, ""))

	tree := decode[runTree](t, w.run("runs", "show", root.ID, "--json"))
	if len(tree.Children) != 3 || len(tree.Children[2].Timeline) == 0 {
		t.Fatalf("got %+v", tree)
	}
	finder, asker := tree.Children[0].ID, tree.Children[1].ID
	shown := w.run("runs", "show", root.ID)
	matches(t, shown,
		`delegated +#1 delegate, .*\n +│ `+finder+`: succeeded\n +│ agent scout, .*\n +│ attempts 1, model calls 2 of 24,`,
		`│ .* findings +accepted 1, refused 20 \(and 2 omitted\)$`,
		`tool_returned +#1 delegate, `,
		`│ .* asked +#1 ask_user, Which\\x1b\?$`,
		`│ question:\n +│   When\?\n +│ to answer: holdfast runs resume `+tree.Children[2].ID,
		`^findings accepted 1, refused 20 \(and 2 omitted\)\n  defect about a\\x1b.go, from `+finder+`:\n    It leaks.\n    \\x1b\[2JBadly.$`,
		`^  refused, from `+finder+`, because .*:\n    Off the\\x1b subject.$`,
		`^question, from `+asker+`:\n  Which\\x1b\?\nto answer: holdfast runs resume `+root.ID,
	)
	equal(t, "an escape got through", strings.Contains(shown, "\x1b"), false)
	equal(t, "times that the finding is shown", strings.Count(shown, "It leaks."), 1)

	children := w.run("runs", "list", "--parent", root.ID)
	equal(t, "children", strings.Count(children, root.ID+"  scout"), 3)
	equal(t, "lines", strings.Count(children, "\n"), 4)
	w.run("runs", "resume", root.ID, "--answer", "red")
	w.start("runs", "resume", root.ID, "--answer", "noon").exits(0, "findings accepted 1, refused 20")
}

func TestShowKeepsTheFindingsOfACancelledChild(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	task := calls("report_findings", `{"findings":[{"type":"defect","summary":"It leaks."}]}`, "ask_user", `{"question":"More?"}`)
	root := decode[api.Run](t, w.run(lead(delegate(task), "--json")...))
	w.run("runs", "cancel", root.ID)
	matches(t, w.run("runs", "show", root.ID), `│ .* cancelled +cancelled, parent-cancel$`, `│ +It leaks.$`)
}

func TestShowPrintsDrift(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	run := decode[api.Run](t, w.run(lead(ask("Which?"), "--json")...))
	w.write(defaultConfigFile, strings.Replace(w.read(defaultConfigFile), `effect = "once"`, `description = "Changed."`, 1))
	w.start("runs", "resume", run.ID, "--answer", "red").exits(0, "plans again, after a change of tool:charge")
	matches(t, w.run("runs", "show", run.ID), `drifted +tool:charge$`, `^drift: tool:charge$`, `answered +#1 ask_user, by @local, red$`)
}

func TestResolveChildrensEffectsThroughTheRoot(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	client := w.start(lead(delegate("charge", "charge"))...)
	awaitCalls(t, &u.toolCalls, 2)
	client.kill()
	u.release()

	runs := decode[api.RunPage](t, w.run("runs", "list", "--agent", "lead", "--json")).Runs
	if len(runs) != 1 || len(runs[0].UnknownEffects) != 2 {
		t.Fatalf("got %+v", runs)
	}
	root, first := runs[0].ID, runs[0].UnknownEffects[0]
	matches(t, w.run("runs", "show", root), `│ .* interrupted +crash$`, `│ .* tool_lost +#1 charge, the host stopped`,
		fmt.Sprintf(`^outcome unknown: tool charge, Idempotency-Key %s, from %s$`, first.Key, first.Run))

	for _, flag := range []string{"--retry", "--fail"} {
		w.start("runs", "resolve", root, flag).exits(exitUsage, "name one with --effect KEY:\noutcome unknown: tool charge")
	}
	mentions(t, w.run("runs", "resolve", root, "--effect", first.Key, "--result", "paid"), root+": unknown")
	// The child fails, and the command stays for its parent.
	done := decode[api.Run](t, w.run("runs", "resolve", root, "--fail", "--json"))
	equal(t, "the state", done.State, api.Succeeded)
	mentions(t, done.Output, "The tool said: paid", "effect_failed")
	equal(t, "tool calls", u.toolCalls.Load(), 2)
}

func TestResolveAtAChildCarriesItsRootOn(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	client := w.start(lead(delegate("charge"))...)
	awaitCalls(t, &u.toolCalls, 1)
	client.kill()
	child := decode[api.RunPage](t, w.run("runs", "list", "--agent", "scout", "--json")).Runs[0]
	equal(t, "the child", w.run("runs", "resolve", child.ID, "--fail"), child.ID+": failed\n"+unknownLines(&child))
	mentions(t, w.run("runs", "show", child.Parent), child.Parent+": succeeded")
}
