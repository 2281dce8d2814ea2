package catalog

import (
	"context"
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
	if token, ok := c.Config.Tokens[o.Subject]; o.ByToken && (!ok || token.Tenant != o.Tenant) {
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

type tokenKey struct{}

// WithToken notes the token that a request came with, for [Catalog.Honours].
func WithToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// Honours reports false if the request's token has been withdrawn, replaced or
// given another role since the request began.
func (c *Catalog) Honours(ctx context.Context, caller api.Caller) bool {
	token, given := ctx.Value(tokenKey{}).(string)
	if !given {
		return true
	}
	now, _ := c.Caller(token)
	return now == caller
}

// Service returns a plan's provider as it is now granted. It must not be withdrawn.
func (c *Catalog) Service(plan *Plan) Provider {
	if plan.Policy.Provider == "" {
		return Provider{Call: c.Offline}
	}
	return c.Providers[plan.Policy.Provider]
}

// Base returns the configured agent that an agent is, or descends from.
func Base(agent string, lineage []string) string {
	if len(lineage) == 0 {
		return agent
	}
	return lineage[len(lineage)-1]
}
