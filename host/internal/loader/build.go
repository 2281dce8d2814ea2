package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/library"
	"github.com/holdfast/holdfast/host/internal/oauth"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/internal/pluginentry"
)

// A build makes one catalog.
type build struct {
	*Loader
	ctx    context.Context
	setup  *setup
	loaded []store.LoadedPlugin

	parts   catalog.Parts
	servers toolServers
	// held has a hold on every module that the catalog or its setup uses.
	held []*library.Module
	// toSave has those that must outlast a restart.
	toSave []*library.Module
	// offers are the stock and loaded plugins, then those from the config's files.
	offers []*offer
}

// An offer is a plugin that an entry of the config can resolve to.
type offer struct {
	module *library.Module
	info   api.Plugin
	// ownName: it may be served under its own name.
	ownName bool
}

func (l *Loader) newBuild(ctx context.Context, s *setup, loaded []store.LoadedPlugin) *build {
	b := &build{Loader: l, ctx: ctx, setup: s, loaded: loaded}
	b.parts = catalog.Parts{
		Config: s.cfg, Tokens: s.tokens, Secrets: l.secrets, Credentials: s.secrets, Vault: l.Vault, Added: &l.added, Offline: b.model(nil),
		Providers: map[string]catalog.Provider{}, Unconfigured: map[string]catalog.Provider{},
		Tools: map[string]catalog.Tool{}, Adapters: map[string]catalog.Adapter{},
	}
	if current := l.Live.Current(); current != nil {
		b.parts.Issuer = current.Issuer
	}
	b.parts.Issuer = oauth.New(s.cfg, b.parts.Issuer, l.egress, l.log)
	for _, module := range s.holds() {
		b.hold(module.Digest())
	}
	return b
}

func (b *build) hold(digest string) *library.Module {
	module := b.library.Hold(digest)
	b.held = append(b.held, module)
	return module
}

func (b *build) catalog() (*catalog.Catalog, error) {
	b.offerLoaded()
	if err := b.offerAll(b.stock, api.SourceStock); err != nil {
		return nil, err
	}
	for e, p := range entries(b.setup.cfg) {
		if err := b.addEntry(e, p); err != nil {
			return nil, fmt.Errorf("%v: %w", e, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.setup.cfg.Agents)) {
		spec := b.setup.cfg.Agents[name]
		if err := catalog.CheckRemote(spec, b.parts.Providers[spec.Provider]); err != nil {
			return nil, fmt.Errorf("agents.%s: %w", name, err)
		}
	}
	b.servers = b.startServers(b.ctx, b.setup)
	if err := cmp.Or(b.addTools(), b.addServices()); err != nil {
		return nil, err
	}
	for _, o := range b.offers {
		if o.ownName {
			b.serveUnconfigured(o)
		}
		b.parts.Plugins = append(b.parts.Plugins, o.info)
	}
	if err := b.ctx.Err(); err != nil {
		return nil, err
	}
	return catalog.New(b.parts), nil
}

// offerLoaded goes on past a plugin that an earlier host loaded and this one
// cannot. Were that to stop the start, nobody could unload it.
func (b *build) offerLoaded() {
	for _, p := range b.loaded {
		o := &offer{b.hold(p.Digest), api.Plugin{Kind: p.Kind, Name: p.Name, Digest: p.Digest}, p.OwnName}
		b.toSave = append(b.toSave, o.module)
		if code, err := o.module.Code(b.ctx); err != nil {
			b.markBroken(o, err)
		} else {
			all := Describe(code, b.secrets)
			o.info = all[max(0, slices.IndexFunc(all, func(i api.Plugin) bool { return i.Kind == p.Kind && i.Name == p.Name }))]
		}
		o.info.Source = api.SourceLoaded
		b.offers = append(b.offers, o)
	}
}

func (b *build) markBroken(o *offer, cause error) {
	o.info.Error = b.secrets.Mask(cause.Error())
	b.log.Error("a loaded plugin cannot be used; load one that can, or unload it", "plugin", o.info.Kind+" "+o.info.Name, "error", cause)
}

// inherits reports whether a loaded plugin's trouble with an entry is from
// before this change, which is then not refused for it.
func (b *build) inherits(e entry, o *offer) bool {
	if o.info.Source != api.SourceLoaded {
		return false
	}
	current := b.Live.Current()
	return current == nil || slices.ContainsFunc(current.Plugins, func(p api.Plugin) bool {
		return p.Error != "" && p.Digest == o.info.Digest && slices.Contains(p.Serves, e.String())
	})
}

func (b *build) offerAll(module *library.Module, source string) error {
	if slices.ContainsFunc(b.offers, func(o *offer) bool { return o.module == module && o.info.Source == source }) {
		return nil
	}
	code, err := module.Code(b.ctx)
	if err != nil {
		return err
	}
	for _, info := range Describe(code, b.secrets) {
		info.Source = source
		b.offers = append(b.offers, &offer{module: module, info: info})
	}
	return nil
}

// resolve finds an entry's plugin. One that was loaded takes the place of any
// other of its kind and name, unless the config pins that other.
func (b *build) resolve(e entry, p config.Plugin) (*offer, error) {
	source, name := api.SourceStock, p.Source
	if module := b.setup.modules[e]; module != nil {
		source, name = b.secrets.Mask(p.Source), p.Name
		if err := b.offerAll(module, source); err != nil {
			return nil, err
		}
	}
	var matches []*offer
	var names []string
	for _, o := range b.offers {
		if o.info.Kind == string(e.kind) && (o.info.Source == source || o.info.Source == api.SourceLoaded && !pluginentry.IsModule(p.Source)) {
			if names = append(names, o.info.Name); cmp.Or(name, o.info.Name) == o.info.Name {
				matches = append(matches, o)
			}
		}
	}
	switch {
	case len(matches) == 0 && !pluginentry.IsModule(p.Source):
		return nil, fmt.Errorf("no %s plugin is named %q; there are %q, or give the path of a .wasm file", e.kind, name, names)
	case len(matches) == 0:
		return nil, fmt.Errorf("%s has no such %s; it has %q", source, e.kind, names)
	case len(matches) > 1 && name == "":
		return nil, fmt.Errorf("%s has the %ss %q; choose one with plugin_name", source, e.kind, names)
	case p.SHA256 != "":
		return matches[0], nil
	}
	// Loaded plugins come first among the offers.
	want := matches[0].info
	return b.offers[slices.IndexFunc(b.offers, func(o *offer) bool {
		return o == matches[0] || o.info.Source == api.SourceLoaded && o.info.Kind == want.Kind && o.info.Name == want.Name
	})], nil
}

func (b *build) addEntry(e entry, p config.Plugin) error {
	o, err := b.resolve(e, p)
	if err != nil {
		return err
	}
	pluginConfig, err := b.configOf(p)
	if err != nil {
		return err
	}
	plugin := o.module.Plugin(e.kind, o.info.Name, pluginConfig)
	if err := plugin.Ready(b.ctx); err != nil && o.info.Error == "" {
		if !b.inherits(e, o) {
			return err
		}
		b.markBroken(o, fmt.Errorf("%v: %w", e, err))
	}
	if file := b.setup.modules[e]; file != nil && file != o.module && b.setup != b.state.setup {
		b.log.Warn("a loaded plugin is used in place of the config's; unload it to go back", "entry", e.String(), "plugin", o.info.Name)
	}
	o.info.Serves = append(o.info.Serves, e.String())

	if e.kind == abi.KindAdapter {
		b.parts.Adapters[e.name], err = b.mount(plugin, o, b.setup.cfg.Adapters[e.name])
		return err
	}
	service := b.setup.cfg.Providers[e.name].Endpoint
	to, err := b.endpoint(service)
	if err == nil && to == nil && o.has(abi.FeatureLookup) {
		err = errors.New("url is missing: give the address of the service that runs the agent")
	}
	stock := o.module == b.stock
	b.parts.Providers[e.name] = catalog.Provider{
		Plugin: plugin, Config: pluginConfig, Stock: stock,
		Call: b.model(to), Endpoint: service,
		Lookup: o.has(abi.FeatureLookup), Link: b.link(to),
	}
	if !stock {
		b.toSave = append(b.toSave, o.module)
	}
	return err
}

// serveUnconfigured serves a loaded plugin that no entry uses, under its own
// name, if that name is free and the plugin needs no config.
func (b *build) serveUnconfigured(o *offer) {
	kind, name, cfg := abi.Kind(o.info.Kind), o.info.Name, b.setup.cfg
	plugin := o.module.Plugin(kind, name, "")
	if len(o.info.Serves) > 0 || o.info.Error == "" && plugin.Ready(b.ctx) != nil {
		return
	}
	// The config's own rules say which names are reserved.
	probe := config.Config{Providers: map[string]config.Provider{"p": {Plugin: config.Plugin{Source: "p"}}}}
	_, agentExists := cfg.Agents[name]
	_, adapterExists := cfg.Adapters[name]
	switch {
	case kind == abi.KindProvider && !agentExists && !o.has(abi.FeatureLookup):
		if probe.Agents = (map[string]config.Agent{name: {Provider: "p"}}); probe.WithDefaults().Validate() == nil {
			b.parts.Unconfigured[name], o.info.Serves = catalog.Provider{Plugin: plugin}, []string{"agents." + name}
		}
	case kind == abi.KindAdapter && !adapterExists:
		if probe.Adapters = (map[string]config.Adapter{name: {}}); probe.WithDefaults().Validate() == nil {
			b.parts.Adapters[name], o.info.Serves = catalog.Adapter{Plugin: plugin, HTTP: o.has(abi.FeatureHTTP)}, []string{"adapters." + name}
		}
	}
}

// endpoint returns nil if there is no URL. It has no credential, since the catalog finds each caller's.
func (b *build) endpoint(e config.Endpoint) (*egress.Endpoint, error) {
	if e.URL == "" {
		return nil, nil
	}
	if err := egress.CheckSecret(b.setup.secrets[e.Secret]); err != nil {
		return nil, err
	}
	return b.egress.Endpoint(e.URL, "", e.SecretHeader, time.Duration(e.Timeout))
}

func (b *build) link(to *egress.Endpoint) effect.Model {
	limits := b.setup.cfg.Limits
	return effect.Model{Endpoint: to, MaxReply: int64(limits.ModelReply), MaxDepth: limits.JSONDepth}
}

func (b *build) model(to *egress.Endpoint) catalog.Model {
	link := b.link(to)
	return func(ctx context.Context, plugin effect.Plugin, call effect.ModelCall) (effect.Reply, error) {
		model := link
		model.Plugin, model.Endpoint = plugin, to.With(call.Credential)
		return model.Call(ctx, call)
	}
}
