package host_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestRunKeepsThePolicyThatAdmittedIt(t *testing.T) {
	f := newFixture(t)
	release := f.hold(modelPath)
	id := f.submit(f.open(), "helper", "hello").ID
	<-f.arrived
	f.close()
	release()

	f.agent("helper", func(a *config.Agent) { a.Instructions = "second instructions" })
	c := f.open()
	if run := f.wait(c, id, api.Succeeded); run.Attempt != 2 || run.Note != "shutdown" || run.Usage.ModelCalls != 2 {
		t.Errorf("got %+v", run)
	}
	if again := f.got(modelPath)[1]; !strings.Contains(again, "first instructions") {
		t.Errorf("the model got %s", again)
	}
	want := "admitted started model_called interrupted started text_voided model_called text model_replied succeeded"
	if got := f.eventTypes(c, id); got != want {
		t.Errorf("the events are %q, want %q", got, want)
	}
}

func TestShutdownWaitsForAToolAndSendsNothingMore(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.ShutdownGrace = config.Duration(time.Minute)
	release := f.hold(toolPath)
	c := f.open()
	id := f.submit(c, "helper", "charge").ID
	<-f.arrived
	closed := make(chan struct{})
	go func() { defer close(closed); f.close() }()
	for run := (api.Run{}); run.Note == ""; time.Sleep(time.Millisecond) {
		run, _ = c.Get(t.Context(), id)
	}
	release()
	<-closed
	if n := len(f.got(modelPath)); n != 1 {
		t.Errorf("the model was called %d times before the restart", n)
	}
	if run := f.wait(f.open(), id, api.Succeeded); run.Output != toolResult || len(f.got(toolPath)) != 1 {
		t.Errorf("got %+v after %d tool calls", run, len(f.got(toolPath)))
	}
}

func TestToolThatOutlastsShutdownFollowsTheStricterClass(t *testing.T) {
	for _, classes := range [][2]string{{"once", "keyed"}, {"keyed", "once"}} {
		t.Run(classes[0]+" then "+classes[1], func(t *testing.T) {
			f := newFixture(t)
			setClass := func(class string) {
				f.cfg.Tools["charge"] = config.Tool{Endpoint: f.cfg.Tools["charge"].Endpoint, Effect: class}
			}
			setClass(classes[0])
			release := f.hold(toolPath)
			id := f.submit(f.open(), "helper", "charge").ID
			<-f.arrived
			f.close()
			release()

			// A host that may send nothing can still tell.
			setClass(classes[1])
			f.opts.Standby = true
			f.wait(f.open(), id, api.Unknown)
			f.opts.Standby = false
			c := f.open()
			if run := f.wait(c, id, api.Unknown); len(run.UnknownEffects) != 1 || len(f.got(toolPath)) != 1 {
				t.Fatalf("got %+v after %d tool calls", run, len(f.got(toolPath)))
			}
			_, err := f.host.As(api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleClient}).Resolve(t.Context(), id, api.Resolution{Decision: api.DecideRetry})
			refused(t, err, api.CodeForbidden)
			if _, err := c.Resolve(t.Context(), id, api.Resolution{Decision: api.DecideResult, Output: "found " + secret}); err != nil {
				t.Fatal(err)
			}
			if run := f.wait(c, id, api.Succeeded); run.Output != "found [REDACTED]" || run.Redactions != 1 {
				t.Errorf("got %+v", run)
			}
		})
	}
}

func TestBudgetsEndALoop(t *testing.T) {
	f := newFixture(t)
	budgets := map[string]config.Budget{"model_calls": {ModelCalls: 3}, "tool_calls": {ToolCalls: 2}, "tokens": {Tokens: 25}}
	for name, budget := range budgets {
		f.cfg.Agents[name] = config.Agent{Provider: "model", Tools: []string{"charge"}, Budget: budget}
	}
	c := f.open()
	for name := range budgets {
		run := f.wait(c, f.submit(c, name, "loop").ID, api.Failed)
		refused(t, run.Error, api.CodeBudgetExhausted, "budget."+name)
		if run.Usage.ModelCalls != 3 {
			t.Errorf("%s: the run used %+v, want 3 model calls", name, run.Usage)
		}
	}
}

func TestQueuedRunsStartInOrder(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.RunningRuns = 1
	c := f.open()
	release := f.hold(modelPath)
	var runs []api.Run
	for i := range 5 {
		runs = append(runs, f.submit(c, "helper", fmt.Sprint("task-", i)))
	}
	if _, err := c.Cancel(t.Context(), runs[2].ID); err != nil || runs[1].State != api.Queued {
		t.Fatalf("got %+v, %v", runs[1], err)
	}
	release()
	f.wait(c, runs[4].ID, api.Succeeded)
	for i, n := range []int{0, 1, 3, 4} {
		if got := f.got(modelPath); len(got) != 4 || !strings.Contains(got[i], fmt.Sprint("task-", n)) {
			t.Fatalf("the model got %q", got)
		}
	}
}

func TestLargeTextComesBackByteForByte(t *testing.T) {
	f := newFixture(t)
	task := strings.Repeat("é\x00\r\n\"<", 1<<20/7)
	c := f.open()
	run, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: task})
	if err != nil {
		t.Fatal(err)
	}
	f.wait(c, run.ID, api.Succeeded)
	if got := f.wait(f.open(), run.ID, api.Succeeded).Output; got != task {
		t.Errorf("got %d bytes back, which differ from the %d sent", len(got), len(task))
	}
}

func TestListPagesNewestFirst(t *testing.T) {
	f := newFixture(t)
	ops := f.open()
	app := f.host.As(client)
	var want []string
	for i := range 5 {
		f.submit(ops, "echo", fmt.Sprint("theirs ", i))
		want = append(want, f.wait(app, f.submit(app, "echo", fmt.Sprint("mine ", i)).ID, api.Succeeded).Output)
	}
	slices.Reverse(want)

	var got []string
	filter := api.Filter{Limit: 2}
	for more := true; more; more = filter.Cursor != "" {
		page, err := app.List(t.Context(), filter)
		if err != nil {
			t.Fatal(err)
		}
		for _, run := range page.Runs {
			got = append(got, run.Output)
		}
		if filter.Cursor = page.NextCursor; filter.Cursor != "" {
			_, err = ops.List(t.Context(), filter)
			refused(t, err, api.CodeInvalidRequest, "cursor")
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
