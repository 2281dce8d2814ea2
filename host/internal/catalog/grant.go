package catalog

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/internal/run"
)

// Class returns a tool's class for a run: the stricter of the one that the run
// is pinned to and the one that the config gives now.
func (c *Catalog) Class(plan *Plan, tool string) run.Class {
	class := run.Class(c.config.Tools[tool].Effect)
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
	if token, ok := c.config.Tokens[o.Subject]; o.ByToken && (!ok || token.Tenant != o.Tenant) {
		return fmt.Sprintf("token %q, which started the run, is no longer in the config", o.Subject)
	}
	if tool == "" {
		if _, ok := c.Providers[plan.Policy.Provider]; !ok {
			return fmt.Sprintf("provider %q is no longer in the config", plan.Policy.Provider)
		}
		return ""
	}
	if c.Tools[tool] == nil {
		return fmt.Sprintf("tool %q is no longer in the config", tool)
	}
	// An agent that has left the config has no list to hold the run to: its runs drain.
	base := Base(o.Agent, o.Lineage)
	if agent, ok := c.config.Agents[base]; ok && !slices.Contains(agent.Tools, tool) {
		return fmt.Sprintf("tool %q is no longer among the tools of agent %q", tool, base)
	}
	return ""
}

// Base returns the configured agent that an agent is, or descends from.
func Base(agent string, lineage []string) string {
	if len(lineage) == 0 {
		return agent
	}
	return lineage[len(lineage)-1]
}
