package catalog

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Class returns a tool's class for a run: the stricter of the one that the run
// is pinned to and the one that the config gives now.
func (c *Catalog) Class(plan *Plan, tool string) run.Class {
	class := run.Class(c.Config.Tools[tool].Effect)
	for _, pinned := range plan.Policy.Tools {
		if pinned.Tool.Name == tool {
			class = run.Stricter(class, pinned.Class)
		}
	}
	return class
}

// Withdrawn says which grant a run lacks for calling a tool, or its model if
// tool is empty. It returns "" if the run has them all.
func (c *Catalog) Withdrawn(o *run.Origin, plan *Plan, tool string) string {
	if !c.Honours(o.Caller()) {
		return fmt.Sprintf("token %q, which started the run, is no longer in the config", o.Subject)
	}
	if policy := plan.Policy; tool == "" {
		switch provider, ok := c.Providers[policy.Provider]; {
		case policy.Provider == "":
		case !ok:
			return fmt.Sprintf("provider %q is no longer in the config", policy.Provider)
		case provider.Plugin.Name() != policy.Plugin:
			// Its URL and credential are now meant for the other plugin.
			return fmt.Sprintf("provider %q no longer uses the plugin %q", policy.Provider, policy.Plugin)
		}
		return ""
	}
	if c.Tools[tool] == nil {
		return fmt.Sprintf("tool %q is no longer in the config", tool)
	}
	// An agent that has left the config has no list to hold the run to: its runs drain.
	base := Base(o.Agent, o.Lineage)
	if agent, ok := c.Config.Agents[base]; ok && !slices.Contains(agent.Tools, tool) {
		return fmt.Sprintf("tool %q is no longer among the tools of agent %q", tool, base)
	}
	return ""
}

// Honours reports false for a caller whose token has been withdrawn.
func (c *Catalog) Honours(caller api.Caller) bool {
	token, ok := c.Config.Tokens[caller.Subject]
	return !caller.ByToken || ok && token.Tenant == caller.Tenant
}

// Model returns the way to a plan's service, which must not be withdrawn.
func (c *Catalog) Model(plan *Plan) Model {
	if plan.Policy.Provider == "" {
		return c.Offline
	}
	return c.Providers[plan.Policy.Provider].Call
}

// Base returns the configured agent that an agent is, or descends from.
func Base(agent string, lineage []string) string {
	if len(lineage) == 0 {
		return agent
	}
	return lineage[len(lineage)-1]
}
