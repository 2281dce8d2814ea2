package mcpdoor_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

const (
	allTools      = "recover_runs resume_run run_agent"
	recoveryTools = "recover_runs resume_run"
)

func (s *site) operator() *host.Client {
	return s.host.As(api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleOperator})
}

// bind connects ann, with no wait, to the policy that the agent has now.
func (s *site) bind(agent string) *client {
	s.t.Helper()
	found, err := s.operator().Agent(s.t.Context(), agent)
	if err != nil || found.Policy == "" {
		s.t.Fatalf("got %+v, %v", found, err)
	}
	return s.connect("ann", "/hasty/"+agent+"?policy="+found.Policy)
}

// reload gives "slow" another entry in the config, or none if that is nil.
func (s *site) reload(slow *config.Agent) {
	s.t.Helper()
	s.cfg.Agents = maps.Clone(s.cfg.Agents)
	if delete(s.cfg.Agents, "slow"); slow != nil {
		s.cfg.Agents["slow"] = *slow
	}
	if err := s.host.Reload(s.t.Context(), s.cfg); err != nil {
		s.t.Fatal(err)
	}
}

func (c *client) offered() string {
	c.t.Helper()
	list, err := c.ListTools(c.t.Context(), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// runKeyed uses the task as its own key.
func (c *client) runKeyed(task string) reply {
	c.t.Helper()
	return c.callWith("run_agent", `{"task":"`+task+`"}`, mcp.Meta{"holdfast/idempotency-key": task})
}

// collect lets the model answer, and returns the result once the run has ended.
func (s *site) collect(c *client, handle string) reply {
	s.t.Helper()
	s.release()
	if _, err := s.operator().Wait(s.t.Context(), handle); err != nil {
		s.t.Fatal(err)
	}
	return c.resume(handle)
}

func TestABindingDrainsWhileItsPolicyIsNotTheAgents(t *testing.T) {
	s := open(t)
	was, old, following := s.cfg.Agents["slow"], s.bind("slow"), s.connect("ann", "/hasty/slow")
	handle := old.runKeyed("before").Handle

	s.reload(&config.Agent{Provider: "model", Description: "No part of the policy."})
	equal(t, "offered after a new description", old.offered(), allTools)

	s.reload(&config.Agent{Provider: "model", Instructions: "Other words."})
	equal(t, "offered", old.offered(), recoveryTools)
	equal(t, "a new key", old.runKeyed("after").Error.Code, "binding_draining")
	equal(t, "a used key", old.runKeyed("before").Handle, handle)
	equal(t, "a used key with another task", old.callWith("run_agent", `{"task":"b"}`, mcp.Meta{"holdfast/idempotency-key": "before"}).Error.Code, "key_conflict")

	current := s.bind("slow")
	equal(t, "the refused key, on the new binding", current.runKeyed("after").isError, false)
	equal(t, "offered with no policy", following.offered(), allTools)
	equal(t, "the old binding lists", old.pending(), "before")
	equal(t, "the new binding lists", current.pending(), "after before")
	equal(t, "the result", s.collect(old, handle).text, slowAnswer)
	equal(t, "the old binding lists", old.pending(), "")

	s.reload(&was)
	equal(t, "offered once the policy is back", old.offered(), allTools)
	equal(t, "offered by the binding in between", current.offered(), recoveryTools)
}

func TestBindingsDrainOnceTheirAgentHasGone(t *testing.T) {
	s := open(t)
	bound, following := s.bind("slow"), s.connect("ann", "/hasty/slow")
	handle := bound.runKeyed("before").Handle
	s.reload(nil)
	lists := func(subject string) int {
		r := request(t, s.url+"/mcp/slow", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		r.Header.Set("Authorization", "Bearer "+tokenOf(subject))
		status, _ := send(t, r)
		return status
	}
	equal(t, "for a subject with nothing to collect", lists("bob"), http.StatusNotFound)

	for _, c := range []*client{bound, following} {
		equal(t, "offered", c.offered(), recoveryTools)
		equal(t, "a new key", c.runKeyed("after").Error.Code, "agent_unknown")
		equal(t, "a used key", c.runKeyed("before").Handle, handle)
		equal(t, "pending", c.pending(), "before")
	}
	equal(t, "the result", s.collect(bound, handle).text, slowAnswer)
	equal(t, "pending", bound.pending(), "") // unlike tools/list, this waits until the result counts as collected
	equal(t, "with no policy and nothing to collect", lists("ann"), http.StatusNotFound)
	equal(t, "the result again", following.resume(handle).text, slowAnswer)
	// A client that still has the binding's file can start without an error.
	equal(t, "offered with nothing to collect", bound.offered(), recoveryTools)
}

func TestASealDrainsTheBindingsOfItsAgentAndOfItsForks(t *testing.T) {
	s := open(t)
	if _, err := s.operator().Fork(t.Context(), "slow", api.NewFork{Name: "twin"}); err != nil {
		t.Fatal(err)
	}
	bindings := map[string]*client{"bound": s.bind("slow"), "following": s.connect("ann", "/hasty/slow"), "fork": s.bind("twin")}
	for name, c := range bindings {
		equal(t, name+" refuses before the seal", c.runKeyed(name).isError, false)
	}
	if _, err := s.operator().Seal(t.Context(), "slow", api.NewSeal{}); err != nil {
		t.Fatal(err)
	}
	for name, c := range bindings {
		equal(t, name+" offers", c.offered(), recoveryTools)
		equal(t, name+" with a new key", c.runKeyed("late").Error.Code, "agent_sealed")
		equal(t, name+" lists its run", strings.Contains(c.pending(), name), true)
		equal(t, name+" with a used key", c.runKeyed(name).State, "cancelled")
	}
	equal(t, "offered in another tenant", s.connect("eve", "/mcp/slow").offered(), allTools)
}

func TestAnUnavailableAgentDefersARunAndDrainsNothing(t *testing.T) {
	s := open(t)
	c := s.bind("slow")
	c.runKeyed("before")
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(down.Close)
	s.cfg.ToolServers = map[string]config.ToolServer{"down": {Endpoint: config.Endpoint{URL: down.URL}}}
	s.cfg.Tools = map[string]config.Tool{"look": {Server: "down", Effect: "repeatable"}}
	s.reload(&config.Agent{Provider: "model", Tools: []string{"look"}})

	equal(t, "offered", c.offered(), allTools)
	equal(t, "a new key", c.runKeyed("after").Error.Code, "admission_deferred")
	equal(t, "pending", c.pending(), "before")
	list, err := s.host.As(api.Caller{Tenant: "acme", Subject: "ann", Role: api.RoleClient}).Agents(t.Context())
	if err != nil || len(list.Draining) > 0 {
		t.Errorf("got %+v, %v", list.Draining, err)
	}

	// The doubt lets nothing through: the retry meets the policy that the agent turns out to have.
	s.reload(&config.Agent{Provider: "model", Instructions: "Other words."})
	equal(t, "the deferred key", c.runKeyed("after").Error.Code, "binding_draining")
}
