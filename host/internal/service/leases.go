package service

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Leases describes those of a run and of the runs below it.
func (s *Service) Leases(ctx context.Context, by api.Caller, id string) (api.Leases, error) {
	found, err := s.find(ctx, by, id)
	if err == nil {
		err = s.mayRead(ctx, by, &found.Head)
	}
	if err != nil {
		return api.Leases{}, err
	}
	return s.engine.Leases(ctx, &found.Head)
}

// Revoke takes a resource from a run and from those below it, and returns their leases as they then are.
func (s *Service) Revoke(ctx context.Context, by api.Caller, id string, r api.Revocation) (api.Leases, error) {
	found, err := s.find(ctx, by, id)
	if err != nil {
		return api.Leases{}, err
	}
	o := &found.Head.Origin
	if err := s.authorizeCurrent(ctx, leaseAccess(by, api.ActionRevoke, o, r.Resource)); err != nil {
		return api.Leases{}, err
	}
	// A misspelt name must not pass for a revocation.
	if err := catalog.CheckResource(&s.opts.Catalog.Current().Config, r.Resource); len(r.Resource) > maxRemark {
		return api.Leases{}, api.Errorf(api.CodeInvalidRequest, "the resource is too long to be one; give secret:NAME or service:NAME")
	} else if err != nil {
		return api.Leases{}, api.Errorf(api.CodeInvalidRequest, "the resource %v", err)
	}
	in := run.Revoke{Revocation: r, By: by.Subject}
	if in.Reason, in.Masked, err = s.remark(by.Tenant, "reason", r.Reason); err != nil {
		return api.Leases{}, err
	}
	if err := s.engine.Apply(ctx, o, run.Order{Revoke: &in}); err != nil {
		return api.Leases{}, err
	}
	// The run may have changed hands meanwhile.
	if found, err = s.find(ctx, by, id); err != nil {
		return api.Leases{}, err
	}
	return s.engine.Leases(ctx, &found.Head)
}

// mayReinstate lists the revocations, in a run and below it, that the caller's resume may lift.
func (s *Service) mayReinstate(ctx context.Context, by api.Caller, id string) (may []api.Resource, _ error) {
	found, err := s.find(ctx, by, id)
	if err != nil {
		return nil, err
	}
	o := &found.Head.Origin
	leases, err := s.engine.Leases(ctx, &found.Head)
	for _, r := range leases.Revoked {
		if s.authorize(ctx, leaseAccess(by, api.ActionReinstate, o, r.Resource)) == nil {
			may = append(may, r.Resource)
		}
	}
	return may, err
}

func leaseAccess(by api.Caller, action api.Action, o *run.Origin, r api.Resource) api.Access {
	return api.Access{Caller: by, Action: action, Agent: o.Agent, RunID: o.ID, Thread: o.ThreadID(), Resource: r}
}
