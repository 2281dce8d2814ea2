// Package roster is the agents as each tenant sees them: the configured ones,
// those added for the tenant, its forks of either, and the seals on any.
package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Roster is safe for concurrent use.
type Roster struct {
	catalog *catalog.Live
	seals   *seal.Set
	store   *store.Store
	// naming gives out each tenant's names one at a time. It is held for as long as storage is down.
	naming keylock.Locks

	mu    sync.RWMutex
	forks map[tenantName]store.Fork
}

type tenantName struct{ tenant, name string }

// An Agent is one that a tenant can name.
type Agent struct {
	Info api.Agent
	// Plan is nil if the agent is sealed, and may be if it is unavailable.
	Plan *catalog.Plan
	// Past is the history that a fork's runs begin with.
	Past []run.Span
}

// Load reads the forks and the added agents from the store.
func Load(ctx context.Context, c *catalog.Live, seals *seal.Set, st *store.Store) (*Roster, error) {
	r := &Roster{catalog: c, seals: seals, store: st, forks: map[tenantName]store.Fork{}}
	return r, r.load(ctx, "")
}

// Refresh reads a tenant's seals, forks and added agents anew, since another host may have changed them.
func (r *Roster) Refresh(ctx context.Context, tenant string) error {
	unlock, err := r.store.Lock(ctx, &r.naming, tenant)
	if err != nil {
		return err
	}
	defer unlock()
	return r.refresh(ctx, tenant)
}

// refresh needs the tenant's naming lock.
func (r *Roster) refresh(ctx context.Context, tenant string) error {
	return errors.Join(r.seals.Refresh(ctx, tenant), r.load(ctx, tenant))
}

// load reads one tenant's forks and added agents, or every tenant's if that is empty.
func (r *Roster) load(ctx context.Context, tenant string) error {
	forks, err := r.store.Forks(ctx, tenant)
	if err != nil {
		return fmt.Errorf("reading the ledger's forks: %w", err)
	}
	r.mu.Lock()
	for _, f := range forks {
		r.forks[tenantName{f.Tenant, f.Name}] = f
	}
	r.mu.Unlock()
	if err := r.loadAdded(ctx, tenant); err != nil {
		return fmt.Errorf("reading the ledger's added agents: %w", err)
	}
	return nil
}

// name runs f as the only giving of a name in the tenant on this host. If another host gets in first, it runs f again.
func (r *Roster) name(ctx context.Context, tenant string, f func() error) error {
	return r.store.Do(ctx, func() error {
		unlock, err := r.naming.Lock(ctx, tenant)
		if err != nil {
			return err
		}
		defer unlock()
		for {
			if err := f(); !errors.Is(err, store.ErrConflict) {
				return err
			}
			if err := r.refresh(ctx, tenant); err != nil {
				return err
			}
		}
	})
}

// Find returns an agent. A sealed one is found even if it has left the config.
//
// A fork keeps its name if the config later gives that name to an agent.
// Otherwise a change of config would be a way round the seal on its parent.
func (r *Roster) Find(tenant, agent string) (Agent, error) {
	if err := name.Check("agent", agent); err != nil {
		return Agent{}, api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	fork, isFork := r.fork(tenant, agent)
	found := Agent{Past: fork.Past}
	base := r.catalog.Current().Agent(tenant, catalog.Base(agent, fork.Lineage))
	if base != nil {
		if found.Info, found.Plan = base.Info, base.Plan; isFork {
			found.Plan = base.ForkPlan
		}
	}
	found.Info.Name, found.Info.Lineage, found.Info.Thread = agent, slices.Clone(fork.Lineage), fork.Thread
	if plan := found.Plan; plan != nil {
		found.Info.Writes, found.Info.UsesTools, found.Info.Remote = plan.Policy.Writes, len(plan.Policy.Tools) > 0, plan.Policy.Remote
		if found.Info.Unavailable == "" {
			found.Info.Policy = plan.Fingerprint
		}
	}

	if s, ok := r.seals.Find(tenant, agent, fork.Lineage); ok {
		found.Plan, found.Info.State, found.Info.Unavailable, found.Info.Policy = nil, api.AgentSealed, "", ""
		found.Info.Seal = &api.Seal{Agent: s.Agent, Reason: s.Reason, By: s.By, At: time.UnixMicro(s.At).UTC()}
	} else if base == nil {
		return Agent{}, api.Errorf(api.CodeAgentUnknown, "there is no agent %q; agents are set under [agents] in the config", agent)
	}
	return found, nil
}

// Names lists a tenant's agents and forks, in order.
func (r *Roster) Names(tenant string) []string {
	names := r.catalog.Current().Names(tenant)
	r.mu.RLock()
	defer r.mu.RUnlock()
	for f := range r.forks {
		if f.tenant == tenant {
			names = append(names, f.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Active is [Roster.Find] for an agent that must not be sealed.
func (r *Roster) Active(tenant, agent string) (Agent, error) {
	found, err := r.Find(tenant, agent)
	if err == nil && found.Info.Seal != nil {
		err = errSealed(agent)
	}
	return found, err
}

func errSealed(agent string) error {
	return api.Errorf(api.CodeAgentSealed, "agent %q is sealed, and will not run again", agent)
}

func (r *Roster) fork(tenant, agent string) (store.Fork, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	f, ok := r.forks[tenantName{tenant, agent}]
	return f, ok
}

// SealFor returns the seal that would retire an agent: the one that it is under
// already, or a new one if the agent is sealable.
func (r *Roster) SealFor(by api.Caller, agent, reason string) (store.Seal, error) {
	found, err := r.Find(by.Tenant, agent)
	if err != nil {
		return store.Seal{}, err
	}
	if s, ok := r.seals.Find(by.Tenant, agent, found.Info.Lineage); ok {
		return s, nil
	}
	if !found.Info.Sealable {
		return store.Seal{}, api.Errorf(api.CodeNotSealable, "agent %q cannot be sealed unless its config has sealable = true", agent)
	}
	return store.Seal{Tenant: by.Tenant, Agent: agent, Reason: reason, By: by.Subject, At: time.Now().UnixMicro()}, nil
}
