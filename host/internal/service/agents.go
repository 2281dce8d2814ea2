package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// maxRemark bounds a seal's reason, a resolution's note and a thread's title.
const maxRemark = 4096

// Agent returns an agent as the caller's tenant sees it.
func (s *Service) Agent(ctx context.Context, by api.Caller, name string) (api.Agent, error) {
	if err := s.authorizeCurrent(ctx, api.Access{Caller: by, Action: api.ActionRead, Agent: name}); err != nil {
		return api.Agent{}, err
	}
	return s.describe(by, name)
}

// Seal retires an agent and its forks for good, and cancels their runs.
func (s *Service) Seal(ctx context.Context, by api.Caller, name, reason string) (api.Agent, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionSeal, Agent: name}); err != nil {
		return api.Agent{}, err
	}
	// If the ledger is away, the agent is still closed here.
	_ = s.peers.CatchUp(ctx)
	if err := s.seal(ctx, by, name, reason); err != nil {
		return api.Agent{}, err
	}
	return s.describe(by, name)
}

// sealFromTool asks for no role. Its authority is the path of the call: the
// agent's own model chose a tool that the operator gave it.
func (s *Service) sealFromTool(ctx context.Context, o *run.Origin, reason string) error {
	if o.Duty != "" {
		return api.Errorf(api.CodeForbidden, "%s only reads, and cannot seal the agent that it works for", o.Duty)
	}
	if err := s.seal(ctx, o.Caller(), o.Agent, reason); err != nil {
		return s.Public(o.Tenant, err)
	}
	return nil
}

func (s *Service) seal(ctx context.Context, by api.Caller, name, reason string) error {
	reason, _, err := s.remark(by.Tenant, "reason", reason)
	if err != nil {
		return err
	}
	seal, err := s.roster.SealFor(by, name, reason)
	if err != nil {
		return err
	}
	// The agent is closed even if a write fails, so its work is cancelled either way.
	writeErr := s.seals.Add(ctx, seal)
	if err := cmp.Or(writeErr, s.engine.CancelSealed(ctx, by.Tenant)); err != nil || s.peers == nil {
		return err
	}
	// One letter does for all of a live host's runs.
	brief, cancel := context.WithTimeout(ctx, sealWait)
	defer cancel()
	_ = s.announce(brief, store.Agents, by.Tenant, nil)
	return s.engine.CancelSealedElsewhere(ctx, by.Tenant)
}

// Fork makes a new agent from another. It reports false if that fork existed already.
func (s *Service) Fork(ctx context.Context, by api.Caller, parent string, f api.NewFork) (fork api.Agent, created bool, err error) {
	if err := s.authorizeCurrent(ctx, api.Access{Caller: by, Action: api.ActionFork, Agent: parent}); err != nil {
		return api.Agent{}, false, err
	}
	var history run.Span
	if f.Thread != "" {
		if history, err = s.historyOf(ctx, by, parent, f.Thread); err != nil {
			return api.Agent{}, false, err
		}
	}
	created, err = s.roster.Fork(ctx, by, parent, f.Name, history)
	if err := s.announce(ctx, store.Agents, by.Tenant, err); err != nil {
		return api.Agent{}, false, err
	}
	fork, err = s.describe(by, f.Name)
	return fork, created, err
}

func (s *Service) historyOf(ctx context.Context, by api.Caller, agent, idOrName string) (run.Span, error) {
	t, err := s.findThread(ctx, by, idOrName, api.ActionRead)
	if err != nil {
		return run.Span{}, err
	}
	if t.Agent != agent {
		return run.Span{}, api.Errorf(api.CodeInvalidRequest, "that thread is agent %q's; fork that agent, or name a thread of %q", t.Agent, agent)
	}
	return s.opts.Store.Ended(ctx, t)
}

// AddAgent gives one tenant an agent, and resumes the runs that were paused for want of it.
func (s *Service) AddAgent(ctx context.Context, tenant, name string, spec config.Agent) (api.Agent, error) {
	if err := s.peers.CatchUp(ctx); err != nil {
		return api.Agent{}, err
	}
	err := cmp.Or(s.roster.Add(ctx, tenant, name, spec), s.engine.Unblock(ctx, tenant))
	if err := s.announce(ctx, store.Agents, tenant, err); err != nil {
		return api.Agent{}, err
	}
	return s.describe(api.Caller{Tenant: tenant}, name)
}

// RemoveAgent undoes [Service.AddAgent].
func (s *Service) RemoveAgent(ctx context.Context, tenant, name string) error {
	if err := s.peers.CatchUp(ctx); err != nil {
		return err
	}
	return s.announce(ctx, store.Agents, tenant, s.roster.Remove(ctx, tenant, name))
}

func (s *Service) describe(by api.Caller, name string) (api.Agent, error) {
	agent, err := s.roster.Find(by.Tenant, name)
	return agent.Info, err
}

// remark readies a person's few words for storage.
func (s *Service) remark(tenant, what, text string) (clean string, masked int, err error) {
	if len(text) > maxRemark {
		return "", 0, api.Errorf(api.CodeTooLarge, "the %s is longer than %d bytes", what, maxRemark)
	}
	clean, masked = s.opts.Secrets.For(tenant).Text(validText(text))
	return clean, masked, nil
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
