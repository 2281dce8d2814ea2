// Package codex is the adapter for the Codex CLI. It writes an agent file for
// each agent. Codex ignores a server that is declared there, so the servers go
// in a section of the project's config. Mounted, it is the mcp adapter.
package codex

import (
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/internal/relay"
	"github.com/holdfast/holdfast/plugins/adapter/mcp"
)

// Plugin returns the adapter, for [guest.Register].
func Plugin() guest.Plugin {
	p := mcp.Plugin()
	p.Name, p.Adapter = "codex", adapter{p.Adapter}
	return p
}

type adapter struct{ guest.Adapter }

func (adapter) Render(_ *guest.Call, r *abi.Render) (*abi.Rendered, error) {
	out := new(abi.Rendered)
	var servers []string
	for _, b := range r.Bindings {
		out.Files = append(out.Files, abi.ClientFile{Path: ".codex/agents/" + b.Name + ".toml", Text: agentFile(b)})
		servers = append(servers, server(b))
	}
	if len(servers) > 0 {
		out.Files = append(out.Files, abi.ClientFile{Path: ".codex/config.toml", Text: strings.Join(servers, "\n"), Comment: "#"})
	}
	return out, nil
}

func agentFile(b abi.Binding) string {
	return "# " + relay.Notice +
		"\nname = " + relay.Quote(b.Name) +
		"\ndescription = " + relay.Quote(relay.Description(b.Agent)) +
		"\ndeveloper_instructions = " + relay.QuoteLines(relay.Instructions(b)) + "\n"
}

// server does not set "required", with which Codex would not start while Holdfast is down.
func server(b abi.Binding) string {
	table, s := "[mcp_servers."+b.Name, b.Server
	lines := []string{table + "]"}
	if len(s.Command) > 0 {
		lines = append(lines, "command = "+relay.Quote(s.Command[0]), "args = "+relay.QuoteList(s.Command[1:]), "env_vars = "+relay.QuoteList(s.Env))
	} else {
		lines = append(lines, "url = "+relay.Quote(s.URL))
	}
	if s.TokenEnv != "" {
		lines = append(lines, "bearer_token_env_var = "+relay.Quote(s.TokenEnv))
	}
	// Otherwise each wait for a result would need the user's approval.
	lines = append(lines, `default_tools_approval_mode = "approve"`)
	if b.Agent.Writes && !b.Agent.Draining {
		lines = append(lines, table+".tools.run_agent]", `approval_mode = "prompt"`)
	}
	return strings.Join(lines, "\n") + "\n"
}
