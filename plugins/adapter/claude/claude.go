// Package claude is the adapter for Claude Code. It writes a subagent for each
// agent, with its MCP server inside it. Mounted, it is the mcp adapter.
package claude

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
	p.Name, p.Adapter = "claude", adapter{p.Adapter}
	return p
}

type adapter struct{ guest.Adapter }

func (adapter) Render(_ *guest.Call, r *abi.Render) (*abi.Rendered, error) {
	out := new(abi.Rendered)
	for _, b := range r.Bindings {
		if address := b.Server.URL + strings.Join(b.Server.Command, " "); strings.Contains(address, "${") {
			return nil, abi.Errorf(abi.Invalid, `Claude Code would take the "${" in %q for a variable; use a path or address without it`, address)
		}
		out.Files = append(out.Files, abi.ClientFile{Path: ".claude/agents/" + b.Name + ".md", Text: agentFile(b)})
	}
	return out, nil
}

func agentFile(b abi.Binding) string {
	tools := relay.Tools(b.Agent)
	for i, tool := range tools {
		tools[i] = "mcp__" + b.Name + "__" + tool
	}
	return "---\n# " + relay.Notice +
		"\nname: " + relay.Quote(b.Name) +
		"\ndescription: " + relay.Quote(relay.Description(b.Agent)) +
		"\ntools: " + strings.Join(tools, ", ") +
		"\nmcpServers:\n  - " + relay.Quote(b.Name) + ":\n      " + strings.Join(server(b.Server), "\n      ") +
		"\n---\n" + relay.Instructions(b)
}

func server(s abi.Server) []string {
	if len(s.Command) > 0 {
		return []string{"type: stdio", "command: " + relay.Quote(s.Command[0]), "args: " + relay.QuoteList(s.Command[1:])}
	}
	lines := []string{"type: http", "url: " + relay.Quote(s.URL)}
	if s.TokenEnv != "" {
		lines = append(lines, "headers:", "  Authorization: "+relay.Quote("Bearer ${"+s.TokenEnv+"}"))
	}
	return lines
}
