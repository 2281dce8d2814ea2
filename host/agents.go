package host

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// Agent returns an agent as the caller's tenant sees it.
func (c *Client) Agent(ctx context.Context, name string) (api.Agent, error) {
	agent, err := c.host.service.Agent(ctx, c.caller, name)
	return agent, c.public(err)
}

// Agents lists the agents that the caller can name.
func (c *Client) Agents(ctx context.Context) (api.AgentList, error) {
	list, err := c.host.service.Agents(ctx, c.caller)
	return list, c.public(err)
}

// Seal retires an agent and all its forks in the caller's tenant, and cancels
// their unfinished runs. There is no undo. It takes the operator role.
func (c *Client) Seal(ctx context.Context, name string, seal api.NewSeal) (api.Agent, error) {
	agent, err := c.host.service.Seal(ctx, c.caller, name, seal.Reason)
	return agent, c.public(err)
}

// Fork makes a new agent from another in the caller's tenant. A seal on the
// parent closes the fork too. It takes the operator role.
func (c *Client) Fork(ctx context.Context, parent string, fork api.NewFork) (api.Agent, error) {
	agent, _, err := c.host.service.Fork(ctx, c.caller, parent, fork)
	return agent, c.public(err)
}

// AddAgent gives one tenant an agent, or replaces one that it was given. The
// agent may use the config's providers, any tool, and the tenant's agents as
// delegates. It stays across restarts. Unfinished runs keep the policy that they
// were admitted under, but lose at once a tool that the agent no longer lists.
func (h *Host) AddAgent(ctx context.Context, tenant, name string, agent config.Agent) (api.Agent, error) {
	added, err := h.service.AddAgent(ctx, tenant, name, agent)
	return added, h.public(tenant, err)
}

// RemoveAgent undoes [Host.AddAgent], and is safe to repeat. The agent and its
// forks start no more runs, and those under way go on to their end. A seal holds
// if the name comes back.
func (h *Host) RemoveAgent(ctx context.Context, tenant, name string) error {
	return h.public(tenant, h.service.RemoveAgent(ctx, tenant, name))
}
