// Package roster is the agents as each tenant sees them: the configured ones,
// the tenant's forks of those, and the seals on either.
package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
)

// maxLineage bounds the seals that each commit of a fork's run has to check.
const maxLineage = 16

// A Roster is safe for concurrent use.
type Roster struct {
	catalog *catalog.Live
	seals   *seal.Set
	store   *store.Store
	// forking makes forks one at a time.
	forking sync.Mutex

	mu       sync.RWMutex
	lineages map[fork][]string
}

type fork struct{ tenant, name string }

// Load reads the forks from the store.
func Load(ctx context.Context, c *catalog.Live, seals *seal.Set, st *store.Store) (*Roster, error) {
	forks, err := st.Forks(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the ledger's forks: %w", err)
	}
	r := &Roster{catalog: c, seals: seals, store: st, lineages: map[fork][]string{}}
	for _, f := range forks {
		r.lineages[fork{f.Tenant, f.Name}] = f.Lineage
	}
	return r, nil
}

// Find returns an agent. A sealed one is found even if it has left the config,
// and then has no Plan.
//
// A fork keeps its name if the config later gives that name to an agent.
// Otherwise a change of config would be a way round the seal on its parent.
func (r *Roster) Find(tenant, agent string) (catalog.Agent, error) {
	if err := name.Check("agent", agent); err != nil {
		return catalog.Agent{}, api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	lineage := r.lineage(tenant, agent)
	var found catalog.Agent
	if base := r.catalog.Current().Agents[catalog.Base(agent, lineage)]; base != nil {
		found = *base
	}
	found.Info.Name, found.Info.Lineage = agent, slices.Clone(lineage)

	if s, ok := r.seals.Find(tenant, agent, lineage); ok {
		found.Info.State = api.AgentSealed
		found.Info.Seal = &api.Seal{Agent: s.Agent, Reason: s.Reason, By: s.By, At: time.UnixMicro(s.At).UTC()}
	} else if found.Plan == nil {
		return catalog.Agent{}, api.Errorf(api.CodeAgentUnknown, "there is no agent %q; agents are set under [agents] in the config", agent)
	}
	return found, nil
}

// Active is [Roster.Find] for an agent that must not be sealed.
func (r *Roster) Active(tenant, agent string) (catalog.Agent, error) {
	found, err := r.Find(tenant, agent)
	if err == nil && found.Info.Seal != nil {
		err = api.Errorf(api.CodeAgentSealed, "agent %q is sealed, and will not run again", agent)
	}
	return found, err
}

func (r *Roster) lineage(tenant, agent string) []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.lineages[fork{tenant, agent}]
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

// Fork gives an agent a second name in one tenant. It reports false if that
// very fork exists already, so a request can be repeated safely.
func (r *Roster) Fork(ctx context.Context, by api.Caller, parent, child string) (created bool, err error) {
	if err := name.Check("fork", child); err != nil {
		return false, api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	if strings.HasPrefix(child, "auto_") {
		return false, api.Errorf(api.CodeInvalidRequest, `names that begin with "auto_" are reserved; choose another`)
	}
	return store.Await(ctx, r.store, func() (bool, error) {
		r.forking.Lock()
		defer r.forking.Unlock()
		lineage, exists, err := r.planFork(by.Tenant, parent, child)
		if err != nil || exists {
			return false, err
		}
		err = r.store.SaveFork(store.Fork{Tenant: by.Tenant, Name: child, Lineage: lineage, By: by.Subject, At: time.Now().UnixMicro()})
		if errors.Is(err, store.ErrConflict) {
			// A seal got in first, and is in memory by now.
			if _, _, err = r.planFork(by.Tenant, parent, child); err == nil {
				err = errTaken(child)
			}
		}
		if err != nil {
			return false, err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lineages[fork{by.Tenant, child}] = lineage
		return true, nil
	})
}

func (r *Roster) planFork(tenant, parent, child string) (lineage []string, exists bool, err error) {
	from, err := r.Active(tenant, parent)
	if err != nil {
		return nil, false, err
	}
	lineage = append([]string{parent}, from.Info.Lineage...)
	existing := r.lineage(tenant, child)
	_, sealed := r.seals.Find(tenant, child, nil)
	switch {
	case slices.Equal(existing, lineage):
		return lineage, true, nil
	case existing != nil || sealed || r.catalog.Current().Agents[child] != nil:
		return nil, false, errTaken(child)
	case len(lineage) > maxLineage:
		return nil, false, api.Errorf(api.CodeTooLarge, "a chain of forks may be %d long at most; fork an earlier agent", maxLineage)
	}
	return lineage, false, nil
}

func errTaken(agent string) error {
	return api.Errorf(api.CodeNameTaken, "the name %q is in use, or was sealed; choose another", agent)
}
