// Package catalog is an immutable snapshot of what the operator has configured:
// agents, and the providers and tools granted to them.
package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// A Provider makes model calls.
type Provider struct {
	Call func(context.Context, effect.ModelCall) (effect.Reply, error)
	// Digest is that of the plugin's module.
	Digest string
}

// A Tool makes one attempt at a tool call.
type Tool func(context.Context, effect.ToolCall) effect.ToolOutcome

// A Catalog is one snapshot. Its maps are for reading only.
type Catalog struct {
	Agents    map[string]*Agent
	Providers map[string]Provider
	Tools     map[string]Tool

	config   config.Config
	redactor *redact.Redactor
}

// An Agent is a configured agent.
type Agent struct {
	Info api.Agent
	Plan *Plan
}

// A Plan is a policy, made ready to run.
type Plan struct {
	Policy      *run.Policy
	Fingerprint string
	Tools       []abi.Tool
	Schemas     map[string]*schema.Schema
	Redactor    *redact.Redactor
}

// New builds the catalog of a valid config, whose providers and tools are given by name.
func New(cfg config.Config, providers map[string]Provider, tools map[string]Tool, redactor *redact.Redactor) (*Catalog, error) {
	c := &Catalog{Agents: map[string]*Agent{}, Providers: providers, Tools: tools, config: cfg, redactor: redactor}
	for name, a := range cfg.Agents {
		plan, err := c.Plan(c.policyOf(a))
		if err != nil {
			return nil, fmt.Errorf("agents.%s: %w", name, err)
		}
		writingTool := func(t run.PolicyTool) bool { return t.Class != run.Repeatable }
		c.Agents[name] = &Agent{Plan: plan, Info: api.Agent{
			Name: name, State: api.AgentActive, Sealable: a.Sealable,
			Description:  c.mask(a.Description),
			Capabilities: c.maskAll(a.Capabilities), Exclusions: c.maskAll(a.Exclusions),
			RequiredContext: a.RequiredContext,
			Writes:          a.Writes || slices.ContainsFunc(plan.Policy.Tools, writingTool),
		}}
	}
	return c, nil
}

// policyOf redacts the config's own text too, since a policy is stored and shown to a model.
func (c *Catalog) policyOf(a config.Agent) *run.Policy {
	p := &run.Policy{
		Provider:   a.Provider,
		MaskShapes: a.MaskShapes == nil || *a.MaskShapes,
		Budget:     run.Budget{ModelCalls: a.Budget.ModelCalls, ToolCalls: a.Budget.ToolCalls, Tokens: a.Budget.Tokens},
	}
	redactor := c.redactorOf(p)
	p.Instructions, _ = redactor.Text(a.Instructions)
	for _, name := range a.Tools {
		t := c.config.Tools[name]
		tool := abi.Tool{Name: name}
		tool.Description, _ = redactor.Text(t.Description)
		tool.Schema, _ = redactor.JSON(t.Schema)
		p.Tools = append(p.Tools, run.PolicyTool{Tool: tool, Class: run.Class(t.Effect)})
	}
	return p
}

// Plan prepares a policy, which may be one that the config no longer has.
func (c *Catalog) Plan(p *run.Policy) (*Plan, error) {
	encoded, err := p.MarshalMsg(nil)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	plan := &Plan{Policy: p, Fingerprint: hex.EncodeToString(sum[:16]), Schemas: map[string]*schema.Schema{}, Redactor: c.redactorOf(p)}
	for _, t := range p.Tools {
		plan.Tools = append(plan.Tools, t.Tool)
		if plan.Schemas[t.Tool.Name], err = schema.Compile(t.Tool.Schema); err != nil {
			return nil, fmt.Errorf("tool %q: %w", t.Tool.Name, err)
		}
	}
	return plan, nil
}

func (c *Catalog) redactorOf(p *run.Policy) *redact.Redactor {
	if p.MaskShapes {
		return c.redactor
	}
	return c.redactor.WithoutShapes()
}

func (c *Catalog) mask(text string) string {
	text, _ = c.redactor.Text(text)
	return text
}

func (c *Catalog) maskAll(texts []string) (masked []string) {
	for _, text := range texts {
		masked = append(masked, c.mask(text))
	}
	return masked
}
