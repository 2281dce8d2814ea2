package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// mcpCall returns a call's structured content. The arguments are also its key.
func mcpCall(t *testing.T, c *host.Client, agent, tool, arguments string) gjson.Result {
	t.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	w := request(c.Handler(), "POST /mcp/"+agent, strings.NewReader(body),
		"Content-Type: application/json", "Accept: application/json, text/event-stream", "Idempotency-Key: "+arguments)
	_, message, _ := strings.Cut(w.Body.String(), "data: ")
	content := gjson.Get(message, "result.structuredContent")
	if !content.IsObject() {
		t.Fatalf("%s gave %d %s", tool, w.Code, w.Body)
	}
	return content
}

// getJSON decodes a reply that must have the status 200.
func getJSON[T any](t *testing.T, c *host.Client, path string) (v T) {
	t.Helper()
	w := request(c.Handler(), "GET "+path, nil)
	if err := json.Unmarshal(w.Body.Bytes(), &v); err != nil || w.Code != http.StatusOK {
		t.Fatalf("%s gave %d %s", path, w.Code, w.Body)
	}
	return v
}

func TestTheListOfAgentsHasTheCallersDrainingBindings(t *testing.T) {
	f := newFixture(t)
	f.cfg.Adapters = map[string]config.Adapter{"mcp": {Plugin: config.Plugin{Config: map[string]any{"wait_seconds": 0}}}}
	// In the ledger's keys "a-b/" comes before "a/".
	for _, name := range []string{"a", "a-b", "sealed", "steady"} {
		f.cfg.Agents[name] = config.Agent{Provider: "model", Sealable: true}
	}
	var hidden atomic.Value
	f.opts.Authorize = func(_ context.Context, a api.Access) error {
		if a.Action == api.ActionRead && a.Agent == hidden.Load() {
			return errors.New("hidden")
		}
		return nil
	}
	ops, c := f.open(), f.host.As(client)
	release := f.hold(modelPath)
	start := func(agent, task string) string {
		return mcpCall(t, c, agent, "run_agent", `{"task":"`+task+`"}`).Get("handle").Str
	}
	reload := func(instructions string) {
		f.cfg.Agents = maps.Clone(f.cfg.Agents)
		delete(f.cfg.Agents, "a-b")
		f.agent("a", func(a *config.Agent) { a.Instructions = instructions })
		ok(none{}, f.host.Reload(t.Context(), f.cfg))(t)
	}
	listed := func(c *host.Client) (names string, draining []api.Binding) {
		list := getJSON[api.AgentList](t, c, "/v1/agents")
		for _, agent := range list.Agents {
			names += agent.Name + " "
		}
		return names, list.Draining
	}

	first := ok(c.Agent(t.Context(), "a"))(t).Policy
	gone := start("a-b", "one")
	for _, agent := range []string{"a", "sealed", "steady"} {
		start(agent, "one")
	}
	start("a", "two")
	f.submit(c, "a", "not over MCP")
	_, draining := listed(c)
	same(t, "before any change", draining, nil)

	reload("second")
	second := ok(c.Agent(t.Context(), "a"))(t).Policy
	start("a", "three")
	reload("third")
	start("a", "four")
	ok(ops.Fork(t.Context(), "steady", api.NewFork{Name: "fork"}))(t)
	ok(ops.Seal(t.Context(), "sealed", api.NewSeal{}))(t)
	want := []api.Binding{
		{Agent: "a", Policy: first, Pending: 2}, {Agent: "a", Policy: second, Pending: 1},
		{Agent: "a-b", Policy: first, Pending: 1}, {Agent: "sealed", Policy: first, Pending: 1},
	}
	names, draining := listed(c)
	same(t, "the agents", names, "a echo fork helper sealed steady ")
	same(t, "the bindings", draining, want)
	_, draining = listed(ops)
	same(t, "an operator's", draining, nil)
	names, draining = listed(f.host.As(api.Caller{Tenant: "other", Subject: client.Subject, Role: api.RoleAdmin}))
	same(t, "another tenant's agents", names, "a echo helper sealed steady ")
	same(t, "a namesake's bindings", draining, nil)

	release()
	f.wait(c, gone, api.Succeeded)
	mcpCall(t, c, "a-b", "resume_run", `{"handle":"`+gone+`"}`)
	hidden.Store("a")
	names, draining = listed(c)
	same(t, "the agents that may be read", names, "echo fork helper sealed steady ")
	same(t, "the bindings that are left, and may be read", draining, want[3:])
}

func TestAKeyFindsItsRunAndStartsNone(t *testing.T) {
	f := newFixture(t)
	ops, c := f.open(), f.host.As(client)
	found := func(c *host.Client, query string) (outputs []string) {
		for _, run := range getJSON[api.RunPage](t, c, "/v1/runs?"+query).Runs {
			outputs = append(outputs, run.Output)
		}
		return outputs
	}
	const query = "agent=echo&key=a%26b+c"
	same(t, "before the submission", found(c, query), nil)
	same(t, "a look leaves the key free", f.finish(c, "echo", "a&b c", api.Succeeded).Output, "a&b c")
	same(t, "for its owner", found(c, query), []string{"a&b c"})
	same(t, "for an operator", found(ops, query), nil)
	same(t, "for a namesake", found(f.host.As(api.Caller{Tenant: "other", Subject: client.Subject, Role: api.RoleAdmin}), query), nil)
	same(t, "under another agent", found(c, "agent=helper&key=a%26b+c"), nil)
	for _, bad := range []string{"key=k", query + "&state=failed", query + "&cursor=x"} {
		w := request(c.Handler(), "GET /v1/runs?"+bad, nil)
		same(t, bad, w.Code, http.StatusBadRequest)
		mentions(t, w.Body.String(), "give its agent and no other filter")
	}

	delete(f.cfg.Agents, "echo")
	f.open()
	same(t, "once the agent has gone", found(f.host.As(client), query), []string{"a&b c"})
}

func TestAnIdentityStandsForTheStoreAndTheCaller(t *testing.T) {
	f := newFixture(t)
	identity := func(by api.Caller) string {
		return request(f.host.As(by).Handler(), "GET /v1/runs/none", nil).Header().Get("Holdfast-Identity")
	}
	submit := func(pinned string) int {
		return request(f.host.Handler(), "POST /v1/runs", strings.NewReader(`{"agent":"echo","task":"a"}`), "Holdfast-Identity: "+pinned).Code
	}
	f.open()
	first := identity(operator)
	same(t, "under another role", identity(api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleClient}), first)
	same(t, "with another subject's", submit(identity(client)), http.StatusPreconditionFailed)
	same(t, "with a namesake's", submit(identity(api.Caller{Tenant: "other", Subject: "ops", Role: api.RoleOperator})), http.StatusPreconditionFailed)
	same(t, "with its own", submit(first), http.StatusCreated)
	same(t, "shown to a stranger", request(f.host.Handler(), "GET /v1/runs", nil, "Authorization: Bearer wrong").Header().Get("Holdfast-Identity"), "")

	f.open()
	same(t, "after a restart", submit(first), http.StatusOK)

	f.cfg.DataDir = t.TempDir()
	c := f.open()
	same(t, "on other data", submit(first), http.StatusPreconditionFailed)
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run_agent","arguments":{"task":"a"}}}`
	mentions(t, request(f.host.Handler(), "POST /mcp/echo", strings.NewReader(call), "Holdfast-Identity: "+first).Body.String(), "environment_changed")
	same(t, "the runs there", len(ok(c.List(t.Context(), api.Filter{}))(t).Runs), 0)
}

func TestAKeyedAnswerToAChildIsRepeatedAfterTheChildHasEnded(t *testing.T) {
	for _, through := range []string{"root", "child"} {
		t.Run("through the "+through, func(t *testing.T) {
			f := newFixture(t)
			f.agent("helper", func(a *config.Agent) { a.Tools, a.Delegates = []string{"ask_user"}, []string{"scout"} })
			f.cfg.Agents["scout"] = config.Agent{Provider: "model", Tools: []string{"ask_user"}}
			f.script("lead", []call{delegate("scout", "look")}, []call{`ask_user {"question":"Which room?"}`})
			f.script("look", []call{`ask_user {"question":"Which colour?"}`})
			c := f.open()
			root := f.finish(c, "helper", "lead", api.Waiting)
			target := map[string]string{"root": root.ID, "child": root.Question.Run}[through]
			answer := func(text string) (status int) {
				return request(c.Handler(), "POST /v1/runs/"+target+"/resume", strings.NewReader(`{"answer":"`+text+`"}`)).Code
			}
			repeat := func(when string) {
				t.Helper()
				same(t, "the repeat "+when, answer("Blue."), http.StatusOK)
				same(t, "another answer under the key "+when, answer("Red."), http.StatusUnprocessableEntity)
			}

			same(t, "the answer", answer("Blue."), http.StatusOK)
			same(t, "the child's output", f.wait(c, root.Question.Run, api.Succeeded).Output, "Blue.")
			f.wait(c, root.ID, api.Waiting)
			repeat("while the root asks")
			c = f.open()
			repeat("after a restart")
			same(t, "the open question", f.wait(c, root.ID, api.Waiting).Question.Text, "Which room?")

			ok(c.Answer(t.Context(), root.ID, api.Answer{Text: "The hall."}))(t)
			same(t, "the root's output", f.wait(c, root.ID, api.Succeeded).Output, "The hall.")
			repeat("once the root has ended")
		})
	}
}
