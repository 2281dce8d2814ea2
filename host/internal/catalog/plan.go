package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// A Plan is what a run is pinned to, made ready: a policy, and one version of its provider's plugin.
type Plan struct {
	Policy      *run.Policy
	Fingerprint string
	Tools       []abi.Tool
	Schemas     map[string]*schema.Schema
	Plugin      Plugin
	// Stock: the plugin is part of the host.
	Stock bool

	secrets *redact.Source
}

// NewPlan prepares a policy, which may be one that the config no longer has.
func NewPlan(p *run.Policy, plugin Plugin, secrets *redact.Source) (*Plan, error) {
	encoded, err := p.MarshalMsg(nil)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	plan := &Plan{Policy: p, Fingerprint: hex.EncodeToString(sum[:16]), Schemas: map[string]*schema.Schema{}, Plugin: plugin, secrets: secrets}
	for _, t := range p.Tools {
		plan.Tools = append(plan.Tools, t.Tool)
		if plan.Schemas[t.Tool.Name], err = schema.Compile(t.Tool.Schema); err != nil {
			return nil, fmt.Errorf("tool %q: %w", t.Tool.Name, err)
		}
	}
	return plan, nil
}

// Redactor masks the secrets that are known now, and shapes if the policy says so.
func (p *Plan) Redactor() *redact.Redactor { return redactorOf(p.Policy, p.secrets) }

func redactorOf(p *run.Policy, secrets *redact.Source) *redact.Redactor {
	if p.MaskShapes {
		return secrets.Redactor()
	}
	return secrets.Redactor().WithoutShapes()
}
