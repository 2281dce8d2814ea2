package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/oauth"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Class returns a tool's class for a run: the stricter of the one that the run
// is pinned to and the one that it has now.
func (c *Catalog) Class(plan *Plan, tool string) run.Class {
	return run.Stricter(c.Tools[tool].Class, plan.tools[tool].class)
}

// Withdrawn says which grant a run lacks for calling a tool, or its model if
// tool is empty. It returns "" if the run has them all.
func (c *Catalog) Withdrawn(o *run.Origin, plan *Plan, tool string) string {
	if withdrawn := c.CallerWithdrawn(o); withdrawn != "" {
		return withdrawn
	}
	if tool == "" {
		_, withdrawn := c.Service(o.Caller(), plan)
		return withdrawn
	}
	return c.toolWithdrawn(o, plan, tool)
}

func (c *Catalog) serviceWithdrawn(plan *Plan) string {
	policy := plan.Policy
	switch provider, ok := c.Providers[policy.Provider]; {
	case policy.Provider == "":
	case !ok:
		return fmt.Sprintf("provider %q is no longer in the config", policy.Provider)
	case provider.Plugin.Name() != policy.Plugin:
		// Its URL and credential are now meant for the other plugin.
		return fmt.Sprintf("provider %q no longer uses the plugin %q", policy.Provider, policy.Plugin)
	case policy.Remote && provider.Link.Endpoint == nil:
		return fmt.Sprintf("provider %q no longer has a url", policy.Provider)
	}
	return ""
}

// CallerWithdrawn says why whoever admitted a run would no longer be let in, or returns "".
func (c *Catalog) CallerWithdrawn(o *run.Origin) string {
	// A run outlives the access token that began it, but not the trust in its issuer.
	if issuer, issued := oauth.IssuerOf(o.Subject); o.ByToken && issued {
		if !c.Issuer.Trusts(issuer, o.Tenant) {
			return fmt.Sprintf("issuer %q, whose user started the run, is no longer in the config for this tenant", issuer)
		}
	} else if token, ok := c.Config.Tokens[o.Subject]; o.ByToken && (!ok || token.Tenant != o.Tenant) {
		return fmt.Sprintf("token %q, which started the run, is no longer in the config", o.Subject)
	}
	if o.BySignature && c.Adapters[o.Mount].Signer != o.Caller() {
		return fmt.Sprintf("adapter %q, which started the run, no longer lets its sender in", o.Mount)
	}
	return ""
}

func (c *Catalog) toolWithdrawn(o *run.Origin, plan *Plan, tool string) string {
	switch t, exists := c.Tools[tool]; {
	case tool == name.Delegate || tool == name.ReportFindings:
		return ""
	case tool == name.AskUser:
	case !exists:
		return fmt.Sprintf("tool %q is no longer in the config", tool)
	case t.Missing != "":
		return t.Missing
	case t.LiveOnly && len(o.Lineage)+len(o.Above) > 0:
		return fmt.Sprintf("tool %q is now live-only, so no fork or child may call it", tool)
	case !plan.Policy.Writes && t.Class != run.Repeatable:
		return fmt.Sprintf("tool %q is no longer repeatable, and this run may only read; put that back, or cancel the run", tool)
	}
	if _, err := c.Credential(o.Caller(), c.Tools[tool].Secret); err != nil {
		return err.Error()
	}
	// An agent that has gone has no list to hold the run to: its runs drain.
	for _, agent := range append([]string{Base(o.Agent, o.Lineage)}, o.Above...) {
		if spec, ok := c.Spec(o.Tenant, agent); ok && !slices.Contains(spec.Tools, tool) {
			return fmt.Sprintf("tool %q is no longer among the tools of agent %q", tool, agent)
		}
	}
	return ""
}

type tokenKey struct{}

// WithToken notes the token that a request came with, for [Catalog.Honours].
func WithToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// WithGrant is [WithToken] for an issuer's token, which is not kept.
func WithGrant(ctx context.Context, grant oauth.Grant) context.Context {
	return context.WithValue(ctx, tokenKey{}, grant)
}

// GrantOf returns what [WithGrant] noted.
func GrantOf(ctx context.Context) (grant oauth.Grant, ok bool) {
	grant, ok = ctx.Value(tokenKey{}).(oauth.Grant)
	return grant, ok
}

// Honours reports false if the request's token has expired, or been withdrawn,
// replaced or given another role, since the request began.
func (c *Catalog) Honours(ctx context.Context, caller api.Caller) bool {
	if grant, issued := GrantOf(ctx); issued {
		return grant.Holds(c.Issuer)
	}
	token, given := ctx.Value(tokenKey{}).(string)
	if !given {
		return true
	}
	now, _ := c.Caller(token)
	return now == caller
}

// Service returns a plan's provider as it is now granted to a caller, or else says why it is not.
func (c *Catalog) Service(by api.Caller, plan *Plan) (p Provider, withdrawn string) {
	if plan.Policy.Provider == "" {
		return Provider{Call: c.Offline}, ""
	}
	if withdrawn := c.serviceWithdrawn(plan); withdrawn != "" {
		return p, withdrawn
	}
	p = c.Providers[plan.Policy.Provider]
	var err error
	if p.Credential, p.CredentialSource, err = c.credential(by, p.Endpoint.Secret); err != nil {
		return p, err.Error()
	}
	return p, ""
}

// Base returns the configured agent that an agent is, or descends from.
func Base(agent string, lineage []string) string {
	if len(lineage) == 0 {
		return agent
	}
	return lineage[len(lineage)-1]
}
