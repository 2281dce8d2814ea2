package catalog

import (
	"sync"

	"github.com/holdfast/holdfast/host/config"
)

// Added is the agents that the embedder has given single tenants. Each is made
// ready when it is looked up, so a change costs the other tenants nothing. It
// is safe for concurrent use.
type Added struct{ specs sync.Map }

type addedKey struct{ tenant, agent string }

// Get returns an agent's settings, with their defaults.
func (a *Added) Get(tenant, agent string) (config.Agent, bool) {
	spec, ok := a.specs.Load(addedKey{tenant, agent})
	if !ok {
		return config.Agent{}, false
	}
	return spec.(config.Agent), true
}

// Names lists a tenant's agents.
func (a *Added) Names(tenant string) (names []string) {
	for key := range a.specs.Range {
		if key := key.(addedKey); key.tenant == tenant {
			names = append(names, key.agent)
		}
	}
	return names
}

// Set adds or replaces an agent.
func (a *Added) Set(tenant, agent string, spec config.Agent) {
	a.specs.Store(addedKey{tenant, agent}, spec)
}

// Delete removes an agent.
func (a *Added) Delete(tenant, agent string) { a.specs.Delete(addedKey{tenant, agent}) }
