package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

type none struct{}

// give gives the agent "helper" a tool that is a Go function.
func give[In, Out any](f *fixture, spec host.ToolSpec, do func(context.Context, *host.Call, In) (Out, error)) {
	f.opts.Tools = append(f.opts.Tools, host.NewTool(spec, do))
	f.agent("helper", func(a *config.Agent) { a.Tools = append(a.Tools, spec.Name) })
}

func TestAGoToolGetsTypedArguments(t *testing.T) {
	f := newFixture(t)
	type sum struct {
		Terms []int64 `json:"terms"`
		Note  string  `json:"note,omitempty"`
	}
	give(f, host.ToolSpec{Name: "add"}, func(_ context.Context, call *host.Call, in sum) (sum, error) {
		if len(in.Terms) != 2 {
			return sum{}, errors.New("give two terms, and not " + secret)
		}
		return sum{[]int64{in.Terms[0] + in.Terms[1]}, call.Caller.Tenant + " " + call.Agent + " " + secret}, nil
	})
	f.script("task", []call{`add {"terms":[9007199254740993,2]}`, `add {"terms":[1]}`, `add {"terms":"1"}`, `add {"terms":[1,2],"more":3}`})
	run := f.finish(f.open(), "helper", "task", api.Succeeded)

	results := f.lastChat("task").texts("tool")
	same(t, "the results", results[:2], []string{`{"terms":[9007199254740995],"note":"acme helper [REDACTED]"}`, "Error: give two terms, and not [REDACTED]"})
	mentions(t, results[2], "was not called", "terms")
	mentions(t, results[3], "was not called", "more")
	same(t, "the calls that were sent", run.Usage.ToolCalls, 2)
}

func TestAGoToolGetsOnlyWhatItsSchemaChecked(t *testing.T) {
	f := newFixture(t)
	type payment struct {
		Amount int             `json:"amount"`
		Rate   json.Number     `json:"rate,omitempty"`
		Memo   json.RawMessage `json:"memo,omitempty"`
	}
	spec := host.ToolSpec{Name: "pay", Schema: `{"type":"object","properties":{"amount":{"maximum":10}}}`}
	give(f, spec, func(_ context.Context, _ *host.Call, in payment) (payment, error) { return in, nil })
	f.script("task", []call{`pay {"amount":5,"Amount":5000}`, `pay {"AMOUNT":5000}`, `pay {"amount":1,"rate":0.10,"memo":[1.0]}`})
	f.finish(f.open(), "helper", "task", api.Succeeded)
	same(t, "the results", f.lastChat("task").texts("tool"), []string{`{"amount":5}`, `{"amount":0}`, `{"amount":1,"rate":0.10,"memo":[1.0]}`})
}

func TestAResolvedResultEndsTheRunIfTheToolWouldHave(t *testing.T) {
	f := newFixture(t)
	give(f, host.ToolSpec{Name: "close", EndsRun: true}, func(context.Context, *host.Call, none) (string, error) { return "", host.ErrOutcomeUnknown })
	f.script("task", []call{"close"})
	c := f.open()
	run := f.finish(c, "helper", "task", api.Unknown)
	ok(c.Resolve(t.Context(), run.ID, api.Resolution{Decision: api.DecideResult, Output: "closed"}))(t)
	same(t, "the output", f.wait(c, run.ID, api.Succeeded).Output, "closed")
	same(t, "the model calls", len(f.chats("task")), 1)
}

func TestAGoToolThatMayHaveActedIsNotCalledAgain(t *testing.T) {
	f := newFixture(t)
	hung := make(chan struct{})
	defer close(hung)
	faults := map[string]func() error{
		"panic":   func() error { panic(secret) },
		"hang":    func() error { <-hung; return nil },
		"unknown": func() error { return fmt.Errorf("the line went dead: %w", host.ErrOutcomeUnknown) },
	}
	for name, fault := range faults {
		spec := host.ToolSpec{Name: name}
		if name == "hang" {
			spec.Timeout = time.Millisecond
		}
		give(f, spec, func(context.Context, *host.Call, none) (string, error) { return "", fault() })
		f.script(name, []call{call(name)})
	}
	c := f.open()
	for name := range faults {
		same(t, name, f.finish(c, "helper", name, api.Unknown).UnknownEffects[0].Attempt, 1)
	}
}

func TestABadGoToolStopsTheStart(t *testing.T) {
	f := newFixture(t)
	good := func(spec host.ToolSpec) host.Tool {
		return host.NewTool(spec, func(context.Context, *host.Call, none) (string, error) { return "", nil })
	}
	for word, tools := range map[string][]host.Tool{
		"NewTool":   {{}},
		"not valid": {good(host.ToolSpec{Name: "a b"})},
		"already":   {good(host.ToolSpec{Name: "charge"})},
		"another":   {good(host.ToolSpec{Name: "ask_user"})},
		"twice":     {good(host.ToolSpec{Name: "a"}), good(host.ToolSpec{Name: "a"})},
		"Effect":    {good(host.ToolSpec{Name: "a", Effect: "twice"})},
		"object":    {host.NewTool(host.ToolSpec{Name: "a"}, func(context.Context, *host.Call, int) (int, error) { return 0, nil })},
	} {
		f.opts.Tools = tools
		refused(t, f.tryOpen(), "", word)
	}
}

func TestAToolThatSealsItsAgentGetsNoMoreModelCalls(t *testing.T) {
	f := newFixture(t)
	kept, sealErr := make(chan *host.Call, 1), make(chan error, 1)
	give(f, host.ToolSpec{Name: "keep"}, func(_ context.Context, call *host.Call, _ none) (string, error) { kept <- call; return "", nil })
	give(f, host.ToolSpec{Name: "retire"}, func(ctx context.Context, call *host.Call, _ none) (string, error) {
		sealErr <- call.Seal(ctx, api.NewSeal{Reason: "enough"})
		return "last words", nil
	})
	f.script("first", []call{"keep"})
	f.script("second", []call{"retire"})
	f.open()
	c := f.host.As(client)

	f.finish(c, "helper", "first", api.Succeeded)
	refused(t, (<-kept).Seal(t.Context(), api.NewSeal{Reason: "too late"}), api.CodeForbidden, "has ended")

	run := f.finish(c, "helper", "second", api.Cancelled)
	if err := <-sealErr; err != nil || run.Error.Code != api.CodeAgentSealed {
		t.Fatalf("the seal gave %v, and the run %v", err, run.Error)
	}
	c = f.open() // the host before has waited for the tool's result
	same(t, "the events", f.eventTypes(c, run.ID), "admitted started model_called model_replied tool_called cancelled tool_returned")
	same(t, "the model calls", len(f.chats("second")), 1)
	same(t, "the reason", ok(c.Agent(t.Context(), "helper"))(t).Seal.Reason, "enough")
}

func TestALiveOnlyToolHasOnePath(t *testing.T) {
	f := newFixture(t)
	var calls atomic.Int64
	type claim struct {
		Caller string `json:"caller,omitempty"`
	}
	// It is repeatable, so that nothing but being live-only keeps it from a role.
	give(f, host.ToolSpec{Name: "private", LiveOnly: true, Effect: "repeatable"}, func(context.Context, *host.Call, claim) (int64, error) { return calls.Add(1), nil })
	give(f, host.ToolSpec{Name: "read", Effect: "repeatable"}, func(context.Context, *host.Call, none) (string, error) { return "", nil })
	f.cfg.Agents["aide"] = config.Agent{Provider: "model", Tools: []string{"private"}}
	f.agent("helper", func(a *config.Agent) { a.Delegates = []string{"aide"} })
	attempts := []call{"private {}", `private {"caller":"aide"}`, `private {"caller":"helper"}`}
	for _, path := range []string{"as a fork", "as a child", "as a role", "as itself"} {
		f.script(path, attempts)
	}
	f.script("by proxy", []call{delegate("aide", "as a child"), delegate("auto_verify", "as a role")})
	c := f.open()

	ok(c.Fork(t.Context(), "helper", api.NewFork{Name: "copy"}))(t)
	f.finish(c, "copy", "as a fork", api.Succeeded)
	f.finish(c, "helper", "by proxy", api.Succeeded)
	for _, path := range []string{"as a fork", "as a child", "as a role"} {
		results := f.lastChat(path).texts("tool")
		same(t, "refusals "+path, strings.Count(strings.Join(results, "\n"), `there is no tool named "private"`), len(attempts))
	}
	for _, attempt := range attempts {
		arguments := strings.TrimPrefix(string(attempt), "private")
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"private","arguments":` + arguments + `}}`
		reply := request(f.host.Handler(), "POST /mcp/helper", strings.NewReader(body), "Content-Type: application/json", "Accept: application/json, text/event-stream")
		mentions(t, reply.Body.String(), "live-only", "forbidden")
	}
	same(t, "the calls from other paths", calls.Load(), 0)

	f.finish(c, "helper", "as itself", api.Succeeded)
	same(t, "the calls from its own model", calls.Load(), 3)
}

func TestAWaywardModelEndsInAClearState(t *testing.T) {
	f := newFixture(t)
	f.agent("helper", func(a *config.Agent) { a.Budget.ModelCalls = 6 })
	f.script("muddle", []call{"charge", "charge", "absent", "charge [1]", `charge {"a":`}, []call{"charge"})
	c := f.open()

	same(t, "the calls that were sent", f.finish(c, "helper", "muddle", api.Succeeded).Usage.ToolCalls, 3)
	results := f.lastChat("muddle").texts("tool")
	mentions(t, results[2], "no tool named", "charge")
	mentions(t, results[3], "not a JSON object")
	mentions(t, results[4], "not a valid JSON object")

	// The budget runs out between a call and its result, and the thread goes on from there.
	sub := api.Submission{Key: "1", Agent: "helper", Task: "loop", Thread: "t", ConfirmWrites: true, Budget: api.Budget{ModelCalls: 50, ToolCalls: 2}}
	run := f.wait(c, ok(c.Submit(t.Context(), sub))(t).ID, api.Failed)
	refused(t, run.Error, api.CodeBudgetExhausted, "2 tool calls")
	same(t, "the budget", run.Budget, api.Budget{ModelCalls: 6, ToolCalls: 2})
	f.script("go on")
	sub.Key, sub.Task = "2", "go on"
	f.wait(c, ok(c.Submit(t.Context(), sub))(t).ID, api.Succeeded)
	same(t, "the results", f.lastChat("go on").texts("tool"), []string{toolResult, toolResult, "Error: The run ended before this call was made."})
}

func TestAChangedWorkspaceIsDrift(t *testing.T) {
	f := newFixture(t)
	var commit atomic.Int64
	f.opts.Workspace = func(context.Context, api.Origin) (string, error) { return fmt.Sprint(commit.Load()), nil }
	give(f, host.ToolSpec{Name: "edit"}, func(context.Context, *host.Call, none) (int64, error) { return commit.Add(1), nil })
	f.agent("helper", func(a *config.Agent) { a.Tools = append(a.Tools, "ask_user") })
	ask := []call{`ask_user {"question":"Go on?"}`}
	f.script("task", []call{"edit"}, ask, ask)
	c := f.open()

	run := f.finish(c, "helper", "task", api.Waiting)
	c = f.open()
	ok(c.Answer(t.Context(), run.ID, api.Answer{Text: "yes"}))(t)
	same(t, "the drift after the run's own edit", f.wait(c, run.ID, api.Waiting).Drift, nil)

	commit.Add(1)
	ok(c.Answer(t.Context(), run.ID, api.Answer{Text: "yes, with " + secret}))(t)
	run = f.wait(c, run.ID, api.Succeeded)
	same(t, "the drift", run.Drift, []string{"workspace"})
	mentions(t, run.Output, "yes, with [REDACTED]", "Plan again")
}
