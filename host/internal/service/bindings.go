package service

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Agents lists the agents that the caller may read, and its bindings that are draining.
func (s *Service) Agents(ctx context.Context, by api.Caller) (list api.AgentList, err error) {
	if list.Agents, err = s.readableAgents(ctx, by); err != nil {
		return list, err
	}
	pending, err := s.reader.Bindings(ctx, by, func(h *run.Head) bool { return s.mayRead(ctx, by, h) == nil })
	list.Draining = slices.DeleteFunc(pending, func(b api.Binding) bool {
		agent, err := s.describe(by, b.Agent)
		return err == nil && !drains(agent, b.Policy)
	})
	return list, err
}

// ActiveAgents lists those that are not sealed.
func (s *Service) ActiveAgents(ctx context.Context, by api.Caller) ([]api.Agent, error) {
	agents, err := s.readableAgents(ctx, by)
	return slices.DeleteFunc(agents, func(a api.Agent) bool { return a.Seal != nil }), err
}

func (s *Service) readableAgents(ctx context.Context, by api.Caller) ([]api.Agent, error) {
	if err := checkCaller(by); err != nil {
		return nil, err
	}
	if err := s.peers.CatchUp(ctx); err != nil {
		return nil, err
	}
	agents := []api.Agent{}
	for _, name := range s.roster.Names(by.Tenant) {
		if agent, err := s.describe(by, name); err == nil && s.authorize(ctx, api.Access{Caller: by, Action: api.ActionRead, Agent: name}) == nil {
			agents = append(agents, agent)
		}
	}
	return agents, nil
}

// ActiveAgent is [Service.Agent] for one that must not be sealed.
func (s *Service) ActiveAgent(ctx context.Context, by api.Caller, name string) (api.Agent, error) {
	if _, err := s.Agent(ctx, by, name); err != nil {
		return api.Agent{}, err
	}
	agent, err := s.roster.Active(by.Tenant, name)
	return agent.Info, err
}

// PublicAgent returns a configured agent as it is before any tenant has touched it.
func (s *Service) PublicAgent(name string) (api.Agent, error) {
	agent, err := s.roster.Find("", name)
	return agent.Info, err
}

// Binding returns the agent that a client is bound to, and whether the binding drains. The
// policy is empty for one that follows the agent's. With [api.CodeAgentUnknown] it drains too.
func (s *Service) Binding(ctx context.Context, by api.Caller, name, policy string) (_ api.Agent, draining bool, _ error) {
	agent, err := s.Agent(ctx, by, name)
	if api.CodeOf(err) != api.CodeAgentUnknown {
		return agent, drains(agent, policy), err
	}
	if policy != "" {
		return api.Agent{Name: name}, true, nil
	}
	if pending, _, readErr := s.Pending(ctx, by, name, ""); readErr != nil || len(pending) > 0 {
		err = readErr
	}
	return api.Agent{Name: name}, true, err
}

// drains gives an agent that is unavailable the benefit of the doubt, since its policy is not known.
func drains(agent api.Agent, policy string) bool {
	return agent.Seal != nil || policy != "" && agent.Policy != "" && agent.Policy != policy
}

// Identity names the scope of a caller's keys and runs. If it changes, the
// caller must not take the lack of a key here for proof that it was never used.
func (s *Service) Identity(by api.Caller) string {
	st := s.opts.Store
	return hex.EncodeToString(st.Digest("identity", st.Incarnation(), by.Tenant, by.Subject)[:16])
}
