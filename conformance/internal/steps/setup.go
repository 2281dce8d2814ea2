package steps

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/conformance/setup"
)

func (w *World) changeSetup(agent, change string) error {
	agents := slices.Clone(w.initial.Agents)
	i := slices.IndexFunc(agents, func(a setup.Agent) bool { return a.Name == agent })
	if i < 0 {
		return kitErrorf("the set-up has no agent %q", agent)
	}
	switch change {
	case "is gone":
		agents = slices.Delete(agents, i, i+1)
	case "is not sealable":
		agents[i].Sealable = false
	case "has other instructions":
		agents[i].Instructions = "Be thorough."
	}
	w.next.Agents = agents
	return nil
}

func (w *World) changeTool(tool, change string) error {
	tools, agents := slices.Clone(w.initial.Tools), slices.Clone(w.initial.Agents)
	i := slices.IndexFunc(tools, func(t setup.Tool) bool { return t.Name == tool })
	if i < 0 {
		return kitErrorf("the set-up has no tool %q", tool)
	}
	if change == "is gone" {
		tools = slices.Delete(tools, i, i+1)
		for j, agent := range agents {
			agents[j].Tools = slices.DeleteFunc(slices.Clone(agent.Tools), func(name string) bool { return name == tool })
		}
	} else {
		tools[i].Schema = json.RawMessage(`{"type":"object","properties":{"note":{"type":"string"},"region":{"type":"string"}},"required":["region"]}`)
	}
	w.next.Tools, w.next.Agents = tools, agents
	return nil
}

func (w *World) changeRetirement(delay, expires string) error {
	if w.initial.Retirement == nil {
		return kitErrorf("only the profile holdfast has retirement")
	}
	changed := *w.initial.Retirement
	changed.Delay, changed.Expires = delay, expires
	w.next.Retirement = &changed
	return nil
}

func (w *World) changeWait(seconds int) error {
	if w.initial.MCP == nil {
		return kitErrorf("only the profile clients has calls that wait")
	}
	w.next.MCP = &setup.MCP{WaitSeconds: seconds}
	return nil
}

// moveSubject makes a caller the namesake, in another tenant, of who it was.
func (w *World) moveSubject(subject, tenant string) error {
	tokens := slices.Clone(w.initial.Tokens)
	i := slices.IndexFunc(tokens, func(t setup.Token) bool { return t.Subject == subject })
	if i < 0 {
		return kitErrorf("the set-up has no subject %q", subject)
	}
	tokens[i].Tenant = tenant
	w.next.Tokens = tokens
	maps.DeleteFunc(w.admitted, func(s scope, _ string) bool { return s.caller == subject })
	return nil
}
