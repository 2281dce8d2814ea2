package host

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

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
