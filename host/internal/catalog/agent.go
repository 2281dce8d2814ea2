package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/run"
)

// An Agent is an agent that the host serves.
type Agent struct {
	// Info leaves out what the plan has.
	Info api.Agent
	// ForkPlan is Plan less the live-only tools. An agent that is unavailable may have neither.
	Plan, ForkPlan *Plan
}

// Spec returns an agent's settings. One that a tenant was given keeps its name
// if the config later gives that to another.
func (c *Catalog) Spec(tenant, agent string) (config.Agent, bool) {
	if spec, ok := c.Added.Get(tenant, agent); ok {
		return spec, true
	}
	spec, ok := c.Config.Agents[agent]
	return spec, ok
}

// Agent returns the config's or the tenant's agent of that name, or nil.
func (c *Catalog) Agent(tenant, agent string) *Agent {
	if spec, ok := c.Added.Get(tenant, agent); ok {
		return c.newAgent(tenant, agent, spec, c.Providers[spec.Provider])
	}
	return c.agents[agent]
}

// Names lists the agents that [Catalog.Agent] would find, in no order. A name may come twice.
func (c *Catalog) Names(tenant string) []string {
	return slices.AppendSeq(c.Added.Names(tenant), maps.Keys(c.agents))
}

// Configured reports whether every tenant has an agent of that name.
func (c *Catalog) Configured(agent string) bool { return c.agents[agent] != nil }

// Serves reports whether [Catalog.Agent] would find one.
func (c *Catalog) Serves(tenant, agent string) bool {
	_, added := c.Added.Get(tenant, agent)
	return added || c.Configured(agent)
}

func (c *Catalog) newAgent(tenant, agentName string, spec config.Agent, p Provider) *Agent {
	agent := &Agent{Info: api.Agent{
		Name: agentName, State: api.AgentActive, Sealable: spec.Sealable,
		Description:  c.Secrets.Mask(spec.Description),
		Capabilities: c.maskAll(spec.Capabilities), Exclusions: c.maskAll(spec.Exclusions),
		RequiredContext: spec.RequiredContext,
	}}
	if p.Plugin == nil {
		agent.Info.Unavailable = fmt.Sprintf("provider %q is no longer in the config", spec.Provider)
		return agent
	}
	if err := CheckRemote(spec, p); err != nil {
		agent.Info.Unavailable = err.Error()
		return agent
	}
	var tools []run.PolicyTool
	for _, tool := range spec.Tools {
		switch t, exists := c.Tools[tool]; {
		case tool == name.AskUser:
			tools = append(tools, askTool())
		case exists:
			tools, agent.Info.Unavailable = append(tools, run.PolicyTool{Tool: t.Tool, Class: t.Class}), cmp.Or(agent.Info.Unavailable, t.Missing)
		default:
			agent.Info.Unavailable = fmt.Sprintf("tool %q is no longer in the config", tool)
		}
	}
	agent.Plan = NewPlan(c.policyOf(tenant, spec, p, tools), p.Plugin, p.Stock, c.Secrets)
	agent.ForkPlan = agent.Plan
	if shared := c.withoutLiveOnly(tools); len(shared) < len(tools) {
		agent.ForkPlan = NewPlan(c.policyOf(tenant, spec, p, shared), p.Plugin, p.Stock, c.Secrets)
	}
	return agent
}

// CheckRemote returns an error if an agent runs elsewhere, and has what only one that runs here can use.
func CheckRemote(spec config.Agent, p Provider) error {
	if p.Lookup && len(spec.Tools)+len(spec.Delegates)+len(spec.Findings.Types) > 0 {
		return fmt.Errorf("provider %q runs the agent elsewhere, with the tools that it has there; remove tools, delegates and findings here", spec.Provider)
	}
	return nil
}

func (c *Catalog) withoutLiveOnly(tools []run.PolicyTool) []run.PolicyTool {
	return slices.DeleteFunc(slices.Clone(tools), func(t run.PolicyTool) bool { return c.Tools[t.Tool.Name].LiveOnly })
}

// policyOf adds the host's own tools to those given. It redacts the config's
// text too, since a policy is stored and shown to a model.
func (c *Catalog) policyOf(tenant string, spec config.Agent, provider Provider, tools []run.PolicyTool) *run.Policy {
	p := &run.Policy{
		Provider: spec.Provider, Plugin: provider.Plugin.Name(), PluginConfig: provider.Config,
		MaskShapes: *spec.MaskShapes, Budget: run.Budget(spec.Budget), Tools: slices.Clip(tools), Remote: provider.Lookup,
		Writes: spec.Writes || slices.ContainsFunc(tools, func(t run.PolicyTool) bool { return t.Class != "" && t.Class != run.Repeatable }),
	}
	p.Instructions, _ = redactorOf(p, c.Secrets.Redactor()).Text(spec.Instructions)

	var helpers []helper
	for _, agent := range spec.Delegates {
		other, _ := c.Spec(tenant, agent)
		helpers = append(helpers, helper{agent, c.Secrets.Mask(other.Description)})
	}
	if *spec.Roles && slices.ContainsFunc(c.withoutLiveOnly(tools), reads) {
		for _, r := range roles() {
			helpers = append(helpers, r.helper)
		}
	}
	for _, h := range helpers {
		p.Delegates = append(p.Delegates, h.name)
	}
	if len(helpers) > 0 {
		p.Tools = append(p.Tools, delegateTool(helpers))
	}
	if len(spec.Findings.Types) > 0 {
		setContract(p, run.Contract{Types: c.maskAll(spec.Findings.Types), Max: spec.Findings.Max})
	}
	return p
}

func reads(t run.PolicyTool) bool { return t.Class == run.Repeatable }

func (c *Catalog) maskAll(texts []string) (masked []string) {
	for _, text := range texts {
		masked = append(masked, c.Secrets.Mask(text))
	}
	return masked
}
