package main

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestRunReportsHowItEnded(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	u.release()
	for range 2 {
		out := w.start("run", "--agent", "cashier", "--confirm-writes", "--key", "order-1", "charge").exits(0, "")
		equal(t, "the answer", out, "The tool said: charged\n")
	}
	equal(t, "model calls", u.modelCalls.Load(), 2)
	equal(t, "tool calls", u.toolCalls.Load(), 1)

	w.start("run", "--agent", "helper", "ramble").exits(0, "length limit")
	failed := decode[api.Run](t, w.start("run", "--agent", "helper", "--json", "refuse").exits(exitFailed, "no such model"))
	equal(t, "the code", failed.Error.Code, api.CodeUpstreamFailed)
	mentions(t, w.run("runs", "show", failed.ID), "admitted", "model_called", "error: ", "no such model")
}

func TestTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	const task = "\x1b[2Jwiped"
	run := decode[api.Run](t, w.run("run", "--json", task))
	equal(t, "the output", run.Output, task)
	for _, out := range []string{w.run("runs", "list"), w.run("runs", "show", run.ID)} {
		if mentions(t, out, `\x1b[2Jwiped`); strings.Contains(out, "\x1b") {
			t.Errorf("an escape got through: %q", out)
		}
	}
}

func TestATaskMustBeUTF8(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	pipe := func(task string) *process {
		p := w.command("run", "-")
		p.cmd.Stdin = strings.NewReader(task)
		return p.start()
	}
	pipe("caf\xe9").exits(exitUsage, "not UTF-8")
	pipe("a\x00b\x00").exits(exitUsage, "not UTF-8")
	equal(t, "from UTF-16", pipe("\xff\xfe\xe9\x00\n\x00").exits(0, ""), "é\n")
	pipe(strings.Repeat("a", 5<<20)).exits(exitUsage, "limits.request_body")
	equal(t, "the answer", pipe("\ufeffcafé\r\n").exits(0, ""), "café\r\n")
}

func TestPauseResumeAndCancel(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	client := w.start("run", "--agent", "helper", "slow")
	client.prints(&client.stdout, firstHalf)
	id := w.onlyRun().ID
	equal(t, "pause", w.run("runs", "pause", id), id+": paused\n")
	client.exits(exitFailed, "holdfast runs resume "+id)
	mentions(t, w.run("doctor"), "some are paused")

	// With no server, resume stays to carry the run on.
	resuming := w.start("runs", "resume", id)
	awaitCalls(t, &u.modelCalls, 2)
	equal(t, "cancel", w.run("runs", "cancel", id), id+": cancelled\n")
	equal(t, "resume", resuming.exits(0, ""), id+": cancelled\n")
	w.start("runs", "resume", id).exits(exitFailed, "wrong_state")

	done := decode[api.Run](t, w.run("run", "--agent", "helper", "--json", "hello"))
	mentions(t, w.run("runs", "cancel", done.ID), "too late")
}

func TestResolve(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flag      string
		state     api.State
		output    string
		toolCalls int64
	}{
		{"--result=paid", api.Succeeded, "The tool said: paid", 1},
		{"--retry", api.Succeeded, "The tool said: charged", 2},
		{"--fail", api.Failed, "", 1},
	} {
		t.Run(c.flag, func(t *testing.T) {
			t.Parallel()
			u, w := newUpstream(t)
			args := []string{"run", "--agent", "cashier", "--confirm-writes", "--key", "k", "charge"}
			client := w.start(args...)
			awaitCalls(t, &u.toolCalls, 1)
			client.kill()
			u.release()

			before := w.onlyRun()
			mentions(t, w.run("runs", "show", before.ID), "outcome unknown: tool charge, Idempotency-Key ")
			after := decode[api.Run](t, w.run("runs", "resolve", before.ID, c.flag, "--json"))
			equal(t, "the state", after.State, c.state)
			equal(t, "the output", after.Output, c.output)
			equal(t, "tool calls", u.toolCalls.Load(), c.toolCalls)
		})
	}
}

func TestOnlyCommandsThatRunThingsCallOut(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	args := []string{"run", "--agent", "helper", "--key", "k", "slow"}
	client := w.start(args...)
	client.prints(&client.stdout, firstHalf)
	client.kill()
	u.release()

	id := w.onlyRun().ID
	w.run("runs", "show", id)
	w.run("doctor")
	w.run("seal", "helper", "--yes", "--tenant", "another")
	w.start("runs", "cancel", "run_none").exits(exitUsage, "run_not_found")
	waiting := w.onlyRun()
	equal(t, "the state", waiting.State, api.Queued)
	equal(t, "model calls begun", waiting.Usage.ModelCalls, 1)
	equal(t, "model calls received", u.modelCalls.Load(), 1)

	if out := w.run(args...); !strings.HasSuffix(out, wholeAnswer+"\n") {
		t.Errorf("the answer is %q", out)
	}
	equal(t, "attempts", w.onlyRun().Attempt, 2)
}

func TestSealEndsARunThatIsStreaming(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	client := w.start("run", "--agent", "helper", "slow")
	client.prints(&client.stdout, firstHalf)
	w.start("seal", "cashier", "--yes").exits(exitFailed, "not_sealable")
	w.run("seal", "helper", "--yes")
	client.exits(exitFailed, "agent_sealed")
}

func TestAServerAtAURLAsPeopleGiveIt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "providers.echo.plugin = 'echo'\nagents.parrot.provider = 'echo'\n")
	_, url := w.serve()
	w.run("fork", "parrot", "chick")
	far := newWorkspace(t, "").withToken("\ufeff" + w.token() + "\r")
	equal(t, "the agent", decode[api.Run](t, far.run("run", "--url", url+"/", "--json", "hello")).Agent, "parrot")
	far.start("run", "--url", url+"/v1", "hello").exits(exitUsage, "leave out the /v1")

	relay := far.command("mcp", "--url", url)
	relay.cmd.Stdin = strings.NewReader("\ufeff" + `{"jsonrpc": "2.0", "method": "notifications/initialized"}` + "\r\n")
	relay.start().exits(0, "")
}
