package service

import (
	"cmp"
	"context"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// maxRemark bounds a seal's reason and a resolution's note.
const maxRemark = 4096

// Agent returns an agent as the caller's tenant sees it.
func (s *Service) Agent(ctx context.Context, by api.Caller, name string) (api.Agent, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionRead, Agent: name}); err != nil {
		return api.Agent{}, err
	}
	return s.describe(by, name)
}

// Seal retires an agent and its forks for good, and cancels their runs.
func (s *Service) Seal(ctx context.Context, by api.Caller, name, reason string) (api.Agent, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionSeal, Agent: name}); err != nil {
		return api.Agent{}, err
	}
	reason, _, err := s.remark("reason", reason)
	if err != nil {
		return api.Agent{}, err
	}
	seal, err := s.roster.SealFor(by, name, reason)
	if err != nil {
		return api.Agent{}, err
	}
	// The agent is closed even if a write fails, so its work is cancelled either way.
	writeErr := s.seals.Add(ctx, seal)
	if err := cmp.Or(writeErr, s.engine.CancelSealed(ctx, by.Tenant)); err != nil {
		return api.Agent{}, err
	}
	return s.describe(by, name)
}

// Fork makes a new agent from another. It reports false if that fork existed already.
func (s *Service) Fork(ctx context.Context, by api.Caller, parent, name string) (fork api.Agent, created bool, err error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionFork, Agent: parent}); err != nil {
		return api.Agent{}, false, err
	}
	// A name is stored as it is, so masking it is no option.
	if _, masked := s.opts.Secrets.Redactor().Text(name); masked > 0 {
		return api.Agent{}, false, api.Errorf(api.CodeInvalidRequest, "the fork's name holds a secret; choose another")
	}
	if created, err = s.roster.Fork(ctx, by, parent, name); err != nil {
		return api.Agent{}, false, err
	}
	fork, err = s.describe(by, name)
	return fork, created, err
}

func (s *Service) describe(by api.Caller, name string) (api.Agent, error) {
	agent, err := s.roster.Find(by.Tenant, name)
	return agent.Info, err
}

// remark readies a person's few words for storage.
func (s *Service) remark(what, text string) (clean string, masked int, err error) {
	if len(text) > maxRemark {
		return "", 0, api.Errorf(api.CodeTooLarge, "the %s is longer than %d bytes", what, maxRemark)
	}
	clean, masked = s.opts.Secrets.Redactor().Text(validText(text))
	return clean, masked, nil
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
