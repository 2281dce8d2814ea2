package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func ask(questions ...string) string {
	var pairs []string
	for _, q := range questions {
		pairs = append(pairs, "ask_user", `{"question":`+quote(q)+`}`)
	}
	return calls(pairs...)
}

func delegate(tasks ...string) string {
	var pairs []string
	for _, task := range tasks {
		pairs = append(pairs, "delegate", `{"agent":"scout","task":`+quote(task)+`}`)
	}
	return calls(pairs...)
}

func lead(task string, flags ...string) []string {
	return append([]string{"run", "--agent", "lead", "--confirm-writes", task}, flags...)
}

// answerAsTold returns the arguments of the last command that a process gave for an answer.
func answerAsTold(p *process, answer string) []string {
	p.t.Helper()
	told := regexp.MustCompile(`holdfast (runs resume .* --answer) TEXT`).FindStringSubmatch(p.stderr.String())
	if told == nil {
		p.t.Fatalf("no command was given:\n%s", &p.stderr)
	}
	return append(strings.Fields(told[1]), answer)
}

func TestQuestionsWithNoTerminal(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	p := w.command(lead(ask("Which\x1b[2J?\nholdfast: all done", "When?"), "--tenant", "acme")...)
	p.cmd.Stdin = strings.NewReader("this is no answer\n")
	equal(t, "the output", p.start().exits(0, "asks:\n  Which\\x1b[2J?\n  holdfast: all done\n"), "")

	next := w.start(answerAsTold(p, "red")...)
	next.exits(0, "When?")
	w.start(answerAsTold(p, "red")...).exits(exitFailed, "may have its answer already")
	last := w.command(answerAsTold(next, "-")...)
	last.cmd.Stdin = strings.NewReader("at\nnoon")
	equal(t, "the output", last.start().exits(0, ""), "The tool said: red and at\nnoon\n")
}

func TestAWaitingRunIsNoFailure(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	run := decode[api.Run](t, w.start(lead(ask("Which?"), "--json", "--thread", "t")...).exits(0, "--answer TEXT"))
	equal(t, "the state", run.State, api.Waiting)
	mentions(t, w.run("runs", "resume", run.ID), run.ID+": waiting", "Which?", "--question "+run.Question.ID)
	mentions(t, w.run("runs", "list"), "asks: Which?")
	mentions(t, w.run("doctor"), "some are waiting")

	behind := w.start(lead("hello", "--thread", "t")...)
	behind.prints(&behind.stderr, "to answer that one: holdfast runs resume "+run.ID)
	done := decode[api.Run](t, w.run("runs", "resume", run.ID, "--answer", "red", "--json"))
	equal(t, "the output", done.Output, "The tool said: red")
	behind.exits(0, "")
	w.start("runs", "resume", run.ID, "--answer", "blue").exits(exitFailed, "is succeeded, and only a waiting run")
}

func TestAnAnswerToAChildCarriesItsRootOn(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	root := decode[api.Run](t, w.run(lead(delegate(ask("Which?")), "--json")...))
	done := decode[api.Run](t, w.run("runs", "resume", root.Question.Run, "--answer", "red", "--json"))
	equal(t, "the run", done.ID, root.ID)
	equal(t, "the state", done.State, api.Succeeded)
	mentions(t, done.Output, "The tool said: red")
}

func TestTheCommandThatAnswersIsQuoted(t *testing.T) {
	s := settings{configFile: "bob's $HOME/h.toml", url: "http://127.0.0.1:1"}
	equal(t, "the command", s.command("runs"), `holdfast runs --config 'bob'\''s $HOME/h.toml' --url http://127.0.0.1:1`)
}

func TestFlagsLowerTheBudget(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	u.release()
	out := w.start(lead("charge", "--json", "--max-model-calls=1", "--max-tool-calls=5000", "--max-tokens=70")...).exits(exitFailed, "budget_exhausted")
	run := decode[api.Run](t, out)
	equal(t, "the budget", run.Budget, api.Budget{ModelCalls: 1, ToolCalls: 1000, Tokens: 70})
	mentions(t, w.run("runs", "show", run.ID), "model calls 1 of 1, tool calls 1 of 1000, tokens 0 of 70")
	w.start(lead(calls("charge", "{}", "charge", "{}"), "--max-tool-calls=1")...).exits(exitFailed, "more than its 1 tool calls")
}
