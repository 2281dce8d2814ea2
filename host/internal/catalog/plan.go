package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// A Plan is what a run is pinned to, made ready: a policy, and one version of its provider's plugin.
type Plan struct {
	Policy      *run.Policy
	Fingerprint string
	Plugin      Plugin
	// Stock: the plugin is part of the host.
	Stock bool

	tools   map[string]pinnedTool
	secrets *redact.Source
}

// A pinnedTool stands in for one that the catalog does not have.
type pinnedTool struct {
	class  run.Class
	print  func() run.Print
	schema func() *schema.Schema
}

// NewPlan prepares a policy, which may be one that the config no longer has.
func NewPlan(p *run.Policy, plugin Plugin, stock bool, secrets *redact.Source) *Plan {
	encoded, _ := p.MarshalMsg(nil) // appending to a slice cannot fail
	sum := sha256.Sum256(encoded)
	plan := &Plan{Policy: p, Fingerprint: hex.EncodeToString(sum[:16]), Plugin: plugin, Stock: stock, tools: map[string]pinnedTool{}, secrets: secrets}
	for _, t := range p.Tools {
		plan.tools[t.Tool.Name] = pinnedTool{
			class: t.Class,
			print: sync.OnceValue(func() run.Print { return printOf(t.Tool) }),
			schema: sync.OnceValue(func() *schema.Schema {
				compiled, _ := schema.Compile(t.Tool.Schema) // it compiled before it was pinned
				return compiled
			}),
		}
	}
	return plan
}

// Pin ties a new run to the plan, and gives it the plan's budget.
func (p *Plan) Pin(o *run.Origin) {
	o.Policy, o.Plugin, o.Stock, o.Budget = p.Fingerprint, p.Plugin.Digest(), p.Stock, p.Policy.Budget
}

// Redactor masks the secrets that are known now to a tenant, and shapes if the policy says so.
func (p *Plan) Redactor(tenant string) *redact.Redactor {
	return redactorOf(p.Policy, p.secrets.For(tenant))
}

func redactorOf(p *run.Policy, r *redact.Redactor) *redact.Redactor {
	if p.MaskShapes {
		return r
	}
	return r.WithoutShapes()
}
