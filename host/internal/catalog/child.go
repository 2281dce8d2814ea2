package catalog

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Child returns the plan for a run's child, which can do nothing that its
// parent cannot, and the child's agent. An error is for the parent's model.
func (c *Catalog) Child(parent *run.State, from *Plan, agent string) (*Plan, run.Origin, error) {
	spec, served := c.Spec(parent.Tenant, Base(parent.Agent, parent.Lineage))
	r := slices.IndexFunc(roles(), func(r role) bool { return r.name == agent })
	granted := !served || slices.Contains(spec.Delegates, agent) || r >= 0 && *spec.Roles
	if !granted || !slices.Contains(from.Policy.Delegates, agent) {
		return nil, run.Origin{}, fmt.Errorf("%q is not among the agents that you may now delegate to", agent)
	}
	tools := c.withoutLiveOnly(from.Policy.Tools)
	if r >= 0 {
		return c.rolePlan(from, roles()[r], tools), run.Origin{Agent: parent.Agent, Lineage: parent.Lineage, Duty: agent}, nil
	}
	plan, err := c.agentPlan(parent, from, agent, tools)
	return plan, run.Origin{Agent: agent}, err
}

func (c *Catalog) rolePlan(from *Plan, r role, tools []run.PolicyTool) *Plan {
	p := *from.Policy
	p.Instructions, p.Writes, p.Delegates = r.objective+roleConduct, false, nil
	p.Tools = slices.DeleteFunc(tools, func(t run.PolicyTool) bool {
		return t.Tool.Name != name.AskUser && c.Class(from, t.Tool.Name) != run.Repeatable
	})
	setContract(&p, run.Contract{Types: r.types, Max: roleFindings})
	return NewPlan(&p, from.Plugin, from.Stock, c.Secrets)
}

func (c *Catalog) agentPlan(parent *run.State, from *Plan, agent string, tools []run.PolicyTool) (*Plan, error) {
	spec, exists := c.Spec(parent.Tenant, agent)
	provider, provided := c.Providers[spec.Provider]
	switch {
	case !exists || !provided:
		return nil, fmt.Errorf("agent %q is no longer served", agent)
	case spec.Writes && !from.Policy.Writes:
		return nil, fmt.Errorf("agent %q can change things, and this run was not confirmed to", agent)
	}
	if err := CheckRemote(spec, provider); err != nil {
		return nil, err
	}
	context := gjson.Parse(parent.Context).Map()
	for _, key := range spec.RequiredContext {
		if _, given := context[key]; !given {
			return nil, fmt.Errorf("agent %q needs the key %q in the context, which this run lacks", agent, key)
		}
	}
	// What the child returns is the parent's text too.
	spec.MaskShapes = new(*spec.MaskShapes || from.Policy.MaskShapes)
	tools = slices.DeleteFunc(tools, func(t run.PolicyTool) bool { return !slices.Contains(spec.Tools, t.Tool.Name) })
	return NewPlan(c.policyOf(parent.Tenant, spec, provider, tools), provider.Plugin, provider.Stock, c.Secrets), nil
}
