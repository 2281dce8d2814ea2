package roster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/store"
)

func (r *Roster) loadAdded(ctx context.Context, tenant string) error {
	stored, err := r.store.Added(ctx, tenant)
	if err != nil {
		return err
	}
	added := r.catalog.Current().Added
	for _, agent := range added.Names(tenant) {
		if !slices.ContainsFunc(stored, func(a store.AddedAgent) bool { return a.Name == agent }) {
			added.Delete(tenant, agent)
		}
	}
	for _, a := range stored {
		var spec config.Agent
		if err := toml.Unmarshal([]byte(a.Spec), &spec); err != nil {
			return fmt.Errorf("agent %q of tenant %q: %w", a.Name, a.Tenant, err)
		}
		added.Set(a.Tenant, a.Name, withDefaults(spec))
	}
	return nil
}

func withDefaults(spec config.Agent) config.Agent {
	return config.Config{Agents: map[string]config.Agent{"": spec}}.WithDefaults().Agents[""]
}

// Add gives one tenant an agent, in place of any that it was given under that name.
func (r *Roster) Add(ctx context.Context, tenant, agent string, spec config.Agent) error {
	if err := name.Check("tenant", tenant); err != nil {
		return api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	if err := r.checkNewName(tenant, "agent", agent); err != nil {
		return err
	}
	spec = r.redacted(tenant, withDefaults(spec))
	if err := r.validate(tenant, agent, spec); err != nil {
		return api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	table, err := toml.Marshal(spec)
	if err != nil {
		return err
	}
	return r.name(ctx, tenant, func() error {
		c := r.catalog.Current()
		_, isFork := r.fork(tenant, agent)
		_, isAdded := c.Added.Get(tenant, agent)
		switch _, sealed := r.seals.Find(tenant, agent, nil); {
		case sealed:
			return errSealed(agent)
		case isFork || c.Configured(agent) && !isAdded:
			return errTaken(agent)
		}
		if err := r.store.SaveAdded(store.AddedAgent{Tenant: tenant, Name: agent, Spec: string(table)}); err != nil {
			return err
		}
		c.Added.Set(tenant, agent, spec)
		return nil
	})
}

// redacted masks the text of a spec that has lists of its own, since it is to be stored.
func (r *Roster) redacted(tenant string, spec config.Agent) config.Agent {
	redactor := r.catalog.Current().Secrets.For(tenant)
	if !*spec.MaskShapes {
		redactor = redactor.WithoutShapes()
	}
	mask := func(text *string) { *text, _ = redactor.Text(strings.ToValidUTF8(*text, "\uFFFD")) }
	mask(&spec.Description)
	mask(&spec.Instructions)
	for _, list := range [][]string{spec.Capabilities, spec.Exclusions, spec.RequiredContext, spec.Findings.Types} {
		for i := range list {
			mask(&list[i])
		}
	}
	return spec
}

// validate holds an agent to the config's rules, as if it were in a config with all that the tenant has.
func (r *Roster) validate(tenant, agent string, spec config.Agent) error {
	c := r.catalog.Current()
	probe := config.Config{Providers: c.Config.Providers, Secrets: c.Config.Secrets, Agents: map[string]config.Agent{}}
	if _, known := probe.Providers[spec.Provider]; known {
		for _, delegate := range spec.Delegates {
			if _, exists := c.Spec(tenant, delegate); exists {
				probe.Agents[delegate] = config.Agent{Provider: spec.Provider}
			}
		}
	}
	probe.Agents[agent] = spec
	return probe.WithDefaults().Validate(slices.Collect(maps.Keys(c.Tools))...)
}

// Remove undoes [Roster.Add]. An agent that the tenant does not have is no error.
func (r *Roster) Remove(ctx context.Context, tenant, agent string) error {
	return r.name(ctx, tenant, func() error {
		c := r.catalog.Current()
		if _, isAdded := c.Added.Get(tenant, agent); isAdded {
			if err := r.store.DeleteAdded(tenant, agent); err != nil {
				return err
			}
			c.Added.Delete(tenant, agent)
		} else if _, isFork := r.fork(tenant, agent); isFork || c.Configured(agent) {
			return api.Errorf(api.CodeWrongState, "agent %q was not added to the tenant, but is the config's or a fork; change the config, or seal it", agent)
		}
		return nil
	})
}
