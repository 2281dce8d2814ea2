package roster

import (
	"context"
	"errors"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
)

// Identify asks a remote agent's service who it is. The caller holds the plan's plugin. An error is redacted.
func (r *Roster) Identify(ctx context.Context, by api.Caller, plan *catalog.Plan) (abi.Remote, error) {
	service, withdrawn := r.catalog.Current().Service(by, plan)
	if withdrawn != "" {
		return abi.Remote{}, errors.New(withdrawn)
	}
	return service.Remote(plan.Plugin).Identify(ctx, by.Tenant, plan.Redactor(by.Tenant))
}

// DescribeRemote gives a remote agent that has no description the one that it has where it runs.
func (r *Roster) DescribeRemote(ctx context.Context, by api.Caller, info *api.Agent) error {
	found, err := r.Find(by.Tenant, info.Name)
	if err != nil || found.Plan == nil || !found.Plan.Policy.Remote || info.Description != "" {
		return err
	}
	if !found.Plan.Plugin.Retain() {
		return r.DescribeRemote(ctx, by, info)
	}
	defer found.Plan.Plugin.Release()
	remote, err := r.Identify(ctx, by, found.Plan)
	if err != nil {
		return api.Errorf(api.CodeUpstreamFailed, "agent %q has no description, and its remote gave none; try again, or set one: %v", info.Name, err)
	}
	clean := func(text string) string {
		return r.catalog.Current().Secrets.MaskFor(by.Tenant, strings.ToValidUTF8(text, "\uFFFD"))
	}
	orTheirs := func(own, theirs []string) []string {
		if len(own) > 0 {
			return own
		}
		for i := range theirs {
			theirs[i] = clean(theirs[i])
		}
		return theirs
	}
	info.Description = clean(remote.Agent.Description)
	info.Capabilities, info.Exclusions = orTheirs(info.Capabilities, remote.Agent.Capabilities), orTheirs(info.Exclusions, remote.Agent.Exclusions)
	return nil
}
