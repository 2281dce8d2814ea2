// Package loader turns a config, and the plugins loaded at run time, into the
// live catalog. Every change goes one way: build and check the whole new
// catalog, make what it needs durable, and only then swap. So a change that
// fails leaves the old catalog serving.
package loader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/library"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/internal/pluginentry"
)

// A Loader is safe for concurrent use once it has started.
type Loader struct {
	Live catalog.Live
	// GoTools are the embedder's. Standby: no tool server is started. Set these before Start.
	Vault   catalog.Vault
	GoTools map[string]catalog.Tool
	Standby bool

	added   catalog.Added
	secrets *redact.Source
	log     *slog.Logger
	sandbox *sandbox.Sandbox
	library *library.Library
	egress  *egress.Client
	stock   *library.Module
	store   *store.Store

	// closing ends when Close is called, and closed when a tool server has had its time.
	closing, closed      context.Context
	beginClose, endClose context.CancelFunc
	// stopping waits for every tool server that was started to stop.
	stopping sync.WaitGroup

	// changing has one key, the empty one, which guards state.
	changing keylock.Locks
	state    state
}

// A state is all that a catalog is built from, and the holds that keep it working.
type state struct {
	setup   *setup
	loaded  store.Loaded
	held    []*library.Module
	servers toolServers
}

// NewSandbox returns a sandbox with a config's limits.
func NewSandbox(ctx context.Context, cfg config.Config, secrets *redact.Source, log *slog.Logger) (*sandbox.Sandbox, error) {
	limits := cfg.Limits
	return sandbox.New(ctx, sandbox.Options{
		CacheDir: cfg.CacheDir, MaxFile: int64(limits.PluginFile), MaxMemory: int64(limits.PluginMemory),
		CallTimeout: time.Duration(limits.PluginCall), MaxInstances: limits.PluginInstances, Logger: log, Redact: secrets.MaskFor,
	})
}

// New reads a valid config's secrets and compiles its plugins. It needs no
// storage, so most mistakes are found before any is touched.
func New(ctx context.Context, cfg config.Config, secrets *redact.Source, log *slog.Logger) (_ *Loader, err error) {
	l := &Loader{secrets: secrets, log: log, egress: egress.NewClient()}
	l.Live.Pin = l.pin
	l.closing, l.beginClose = context.WithCancel(context.Background())
	l.closed, l.endClose = context.WithCancel(context.Background())
	if l.sandbox, err = NewSandbox(ctx, cfg, secrets, log); err != nil {
		return nil, err
	}
	l.library = library.New(l.sandbox)
	if l.state.setup, err = l.prepare(ctx, cfg); err == nil {
		l.state.held = l.state.setup.holds()
		l.stock, err = l.library.AddStock(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close(ctx))
	}
	return l, nil
}

// Ledger returns the config's ledger plugin, which is kept until the host closes.
func (l *Loader) Ledger(ctx context.Context) (code *sandbox.Module, name, pluginConfig string, err error) {
	p := l.state.setup.cfg.Ledger.Plugin
	module, name := l.stock, p.Source
	if pluginentry.IsModule(p.Source) {
		if module, err = l.fetch(ctx, l.state.setup.cfg, p); err != nil {
			return nil, "", "", err
		}
		name = p.Name
	}
	if pluginConfig, err = l.configOf(p); err != nil {
		return nil, "", "", err
	}
	code, err = module.Code(ctx)
	return code, name, pluginConfig, err
}

// Start puts the first catalog in force, with the plugins that earlier hosts loaded.
func (l *Loader) Start(ctx context.Context, st *store.Store) (err error) {
	l.store = st
	l.library.UseStore(st)
	if l.state.loaded, err = st.Loaded(ctx); err != nil {
		return fmt.Errorf("reading the list of loaded plugins: %w", err)
	}
	return l.exclusively(ctx, func() error { return l.change(ctx, l.state.setup, l.state.loaded) })
}

// Tidy deletes the stored modules that nothing needs. Call it first once unfinished runs are recovered.
func (l *Loader) Tidy(ctx context.Context) error {
	return l.exclusively(ctx, func() error { return l.library.Sweep(ctx) })
}

// Reload puts another valid config in force, with its secrets and plugin files read afresh.
func (l *Loader) Reload(ctx context.Context, cfg config.Config) error {
	return l.update(ctx, func() error {
		if err := checkFixed(l.state.setup.cfg, cfg); err != nil {
			return err
		}
		next, err := l.prepare(ctx, cfg)
		if err != nil {
			return err
		}
		defer release(next.holds())
		return l.change(ctx, next, l.state.loaded)
	})
}

func checkFixed(was, cfg config.Config) error {
	for key, same := range map[string]bool{
		"data_dir": was.DataDir == cfg.DataDir, "cache_dir": was.CacheDir == cfg.CacheDir, "listen": was.Listen == cfg.Listen,
		"ledger": reflect.DeepEqual(was.Ledger, cfg.Ledger), "limits": was.Limits == cfg.Limits, "retention": was.Retention == cfg.Retention,
	} {
		if !same {
			return fmt.Errorf("%s cannot change while the host runs; put it back, or restart the host", key)
		}
	}
	return nil
}

// Close stops the tool servers, interrupts every plugin call, and frees all plugins.
func (l *Loader) Close(ctx context.Context) error {
	l.stopServers(ctx)
	l.egress.Close()
	return l.sandbox.Close(ctx)
}

// exclusively runs f as the only change. It waits for f even if ctx ends, so
// that an error means that nothing changed, unless it is a storage failure: a
// write may then land later, and f goes on to its swap.
func (l *Loader) exclusively(ctx context.Context, f func() error) error {
	holding := func(unlock func(), err error) error {
		if err != nil {
			return err
		}
		defer unlock()
		return f()
	}
	// Failing storage refuses f's writes at once. Revoking a token needs none, and must work on a full disk.
	if api.CodeOf(l.store.Err()) == api.CodeStorageFailed {
		return holding(l.store.Lock(ctx, &l.changing, ""))
	}
	return l.store.Do(context.WithoutCancel(ctx), func() error { return holding(l.changing.Lock(ctx, "")) })
}

// update makes a change to a running host, and then tidies up after it.
func (l *Loader) update(ctx context.Context, f func() error) error {
	return l.exclusively(ctx, func() error {
		err := f()
		if sweepErr := l.library.Sweep(ctx); sweepErr != nil && ctx.Err() == nil {
			l.log.Warn("unused plugin modules stay in the ledger until the next change", "error", sweepErr)
		}
		return err
	})
}

// change is given a list with no Version if that is to replace the ledger's.
func (l *Loader) change(ctx context.Context, s *setup, loaded store.Loaded) error {
	b := l.newBuild(ctx, s, loaded.Plugins)
	next, err := b.catalog()
	if err == nil {
		err = l.persist(ctx, b, &loaded)
	}
	if err != nil {
		release(b.held)
		b.servers.retireAllBut(l.state.servers)
		return err
	}
	l.Live.Swap(next)
	release(l.state.held)
	l.state.servers.retireAllBut(b.servers)
	l.state = state{s, loaded, b.held, b.servers}
	return nil
}

// persist writes the list of loaded plugins last: that is the moment of the change.
func (l *Loader) persist(ctx context.Context, b *build, loaded *store.Loaded) error {
	for _, module := range b.toSave {
		if err := module.Save(ctx); err != nil {
			return err
		}
	}
	if loaded.Version != 0 {
		return nil
	}
	if loaded.Version = l.state.loaded.Version; slices.Equal(loaded.Plugins, l.state.loaded.Plugins) {
		return nil
	}
	return l.store.SaveLoaded(loaded)
}

// pin gives a run on a stock plugin this host's version of it. The stock
// module is part of the binary, and its fixes should come with an upgrade.
func (l *Loader) pin(o *run.Origin, p *run.Policy) catalog.Plugin {
	digest := o.Plugin
	if o.Stock {
		digest = l.stock.Digest()
	}
	return l.library.Hold(digest).Plugin(abi.KindProvider, p.Plugin, p.PluginConfig)
}

func release(modules []*library.Module) {
	for _, m := range modules {
		m.Release()
	}
}
