package config

import (
	"maps"
	"slices"

	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/schema"
)

func (v *validator) tool(k key, t Tool) {
	v.notReserved(k)
	if name.IsBuiltinTool(k[1]) || slices.Contains(v.goTools, k[1]) {
		v.add(k, "the host has a tool of that name already: choose another")
	}
	switch {
	case t.Server != "" && t.Endpoint != Endpoint{}:
		v.add(k.with("server"), "a server's tool has no url, secret or timeout of its own: set those under [tool_servers]")
	case t.Server != "":
		checkReference(v, k.with("server"), "tool_server", t.Server, v.ToolServers)
	case t.URL == "":
		v.add(k.with("url"), "is missing: give the URL to which calls are posted, or set server")
	case t.ServerTool != "":
		v.add(k.with("server_tool"), "is only for a tool that has a server: remove it")
	}
	if t.Server == "" {
		v.endpoint(k, t.Endpoint)
	}
	v.oneOf(k.with("effect"), t.Effect, "repeatable", "keyed", "once")
	if _, err := schema.CompileArguments(t.Schema); t.Schema != "" && err != nil {
		v.add(k.with("schema"), "%v", err)
	}
}

func (v *validator) toolServer(k key, s ToolServer) {
	switch hasCommand := len(s.Command) > 0; {
	case hasCommand == (s.URL != ""):
		v.add(k, `needs either a url or a command, such as command = ["my-server", "--flag"]`)
	case hasCommand && s.Command[0] == "":
		v.add(k.with("command"), "must begin with a program")
	case hasCommand && s.Secret != "":
		v.add(k.with("secret"), `goes only to a url: give a command its secrets with secret_env = { VARIABLE = "secret's name" }`)
	case !hasCommand && (s.Dir != "" || len(s.Env)+len(s.SecretEnv) > 0):
		v.add(k, "dir, env and secret_env are only for a command: remove them")
	}
	v.endpoint(k, s.Endpoint)
	variables := slices.AppendSeq(slices.Collect(maps.Keys(s.Env)), maps.Keys(s.SecretEnv))
	if slices.ContainsFunc(variables, func(n string) bool { return !variableName.MatchString(n) }) {
		v.add(k, "each key of env and secret_env must be the name of an environment variable")
	}
	for _, variable := range slices.Sorted(maps.Keys(s.SecretEnv)) {
		v.secretName(k.with("secret_env").with(variable), s.SecretEnv[variable])
		if _, twice := s.Env[variable]; twice {
			v.add(k.with("env").with(variable), "is in secret_env too: keep one")
		}
	}
}

func (v *validator) agent(k key, a Agent) {
	v.notReserved(k)
	if a.Provider == "" {
		v.add(k.with("provider"), "is missing: give the name of a [providers.NAME] table")
	} else {
		checkReference(v, k.with("provider"), "provider", a.Provider, v.Providers)
	}
	v.list(k.with("tools"), a.Tools, func(k key, tool string) {
		switch {
		case tool == name.Delegate || tool == name.ReportFindings:
			v.add(k, "%q is not listed: an agent gets it by setting delegates or findings", tool)
		case v.isCeremonyTool(tool):
			v.ceremonyTool(k, a, tool)
		case tool != name.AskUser && !slices.Contains(v.goTools, tool):
			checkReference(v, k, "tool", tool, v.Tools)
		}
	})
	v.list(k.with("delegates"), a.Delegates, func(k key, agent string) {
		if agent == k[1] {
			v.add(k, "an agent cannot delegate to itself: remove it")
		}
		checkReference(v, k, "agent", agent, v.Agents)
	})
	findings := k.with("findings")
	v.list(findings.with("types"), a.Findings.Types, func(k key, kind string) {
		if name.Check("type", kind) != nil {
			v.add(k, `each must be a short name, such as "defect"`)
		}
	})
	if a.Findings.Max < 1 || a.Findings.Max > maxFindings {
		v.add(findings.with("max"), "must be from 1 to %d", maxFindings)
	}
	budget := k.with("budget")
	v.positive(budget.with("model_calls"), int64(a.Budget.ModelCalls))
	v.positive(budget.with("tool_calls"), int64(a.Budget.ToolCalls))
	if a.Budget.Tokens < 0 {
		v.add(budget.with("tokens"), "must be positive, or 0 for no bound")
	}
}

// list checks each name of a list, and that none comes twice.
func (v *validator) list(k key, names []string, check func(key, string)) {
	listed := map[string]int{}
	for _, n := range names {
		switch listed[n]++; listed[n] {
		case 1:
			check(k, n)
		case 2:
			v.add(k, "lists %q more than once: keep one", n)
		}
	}
}
