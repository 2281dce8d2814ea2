// Package catalog is what a host serves: agents and adapters, and the services,
// tools and tokens that the operator has granted. A [Catalog] is an immutable
// snapshot, and a change is a swap of the [Live] one.
package catalog

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/oauth"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A Plugin is one version of an adapter or provider, with its config. It works
// while someone holds it. The catalog that it came from does, until the next swap.
type Plugin interface {
	effect.Plugin
	Name() string
	Digest() string
	// Ready returns an error if the plugin will not load.
	Ready(context.Context) error
	// Retain takes a hold, or reports false if it is too late: the catalog has been swapped.
	Retain() bool
	Release()
}

// A Provider is a configured provider.
type Provider struct {
	Plugin Plugin
	// Config is the plugin's, as JSON. Stock: the plugin is part of the host.
	Config string
	Stock  bool
	// Call makes a model call to the provider's service. It takes the plugin,
	// since a run may be pinned to an earlier version.
	Call Model
	// Endpoint is what Call uses. Credential and its source are set for one caller, by [Catalog.Service].
	Endpoint         config.Endpoint
	Credential       string
	CredentialSource api.CredentialSource
	// Lookup: the service runs a whole agent. Link reaches it, once it has a plugin.
	Lookup bool
	Link   effect.Model
}

// Same reports whether two are the same service, under the same credential.
func (p Provider) Same(other Provider) bool {
	return p.Endpoint == other.Endpoint && p.Credential == other.Credential && p.CredentialSource == other.CredentialSource
}

// Remote returns the service of a remote agent, through the plugin that a run is pinned to.
func (p Provider) Remote(plugin effect.Plugin) *effect.Remote {
	p.Link.Plugin, p.Link.Endpoint = plugin, p.Link.Endpoint.With(p.Credential)
	return &effect.Remote{Model: p.Link, URL: p.Endpoint.URL}
}

// A Model makes a model call through a plugin.
type Model func(context.Context, effect.Plugin, effect.ModelCall) (effect.Reply, error)

// Parts are what a catalog is made of. The maps are by name, and for reading only.
type Parts struct {
	// Config is valid, and has its defaults.
	Config    config.Config
	Providers map[string]Provider
	Tools     map[string]Tool
	Adapters  map[string]Adapter
	Services  map[string]*egress.Endpoint
	// Unconfigured has the providers that are served as agents of their own
	// name. Offline makes their calls: they are granted no service.
	Unconfigured map[string]Provider
	Offline      Model
	// Plugins describes all that are on offer.
	Plugins []api.Plugin
	// Tokens gives the caller for each token's value.
	Tokens map[string]api.Caller
	// Issuer is nil unless the config has one.
	Issuer  *oauth.Issuer
	Secrets *redact.Source
	// Credentials has the values of the config's secrets, and Vault, if it is not nil, the tenants' own.
	Credentials map[string]string
	Vault       Vault
	// Added outlives the snapshot. It is not nil.
	Added *Added
}

// A Catalog is one snapshot.
type Catalog struct {
	Parts
	agents map[string]*Agent
	// Looking up a hash tells nothing, by its timing, about the tokens themselves.
	callers  map[[sha256.Size]byte]api.Caller
	replaced chan struct{}
}

// New builds a catalog, and takes the parts for its own.
func New(parts Parts) *Catalog {
	c := &Catalog{Parts: parts, agents: map[string]*Agent{}, callers: map[[sha256.Size]byte]api.Caller{}, replaced: make(chan struct{})}
	for token, caller := range parts.Tokens {
		c.callers[sha256.Sum256([]byte(token))] = caller
	}
	for name, t := range parts.Tools {
		c.Tools[name] = t.ready(name, c.Secrets.Redactor())
	}
	for name, p := range parts.Unconfigured {
		defaults := config.Config{Agents: map[string]config.Agent{name: {}}}.WithDefaults()
		c.agents[name] = c.newAgent("", name, defaults.Agents[name], p)
	}
	for name, a := range parts.Config.Agents {
		c.agents[name] = c.newAgent("", name, a, parts.Providers[a.Provider])
	}
	return c
}

// Replaced is closed once another catalog is in force.
func (c *Catalog) Replaced() <-chan struct{} { return c.replaced }

// PluginList returns a copy of the list of plugins.
func (c *Catalog) PluginList() []api.Plugin { return slices.Clone(c.Plugins) }

// Caller returns whose token this is.
func (c *Catalog) Caller(token string) (api.Caller, bool) {
	caller, ok := c.callers[sha256.Sum256([]byte(strings.TrimSpace(token)))]
	return caller, ok
}

// Live is the catalog in force. It is safe for concurrent use.
type Live struct {
	// Pin holds the provider plugin that an earlier host's run was admitted under.
	Pin func(*run.Origin, *run.Policy) Plugin

	current atomic.Pointer[Catalog]
}

// Current returns the catalog as it is at this moment.
func (l *Live) Current() *Catalog { return l.current.Load() }

// Swap puts a catalog in force.
func (l *Live) Swap(c *Catalog) {
	if old := l.current.Swap(c); old != nil {
		close(old.replaced)
	}
}
