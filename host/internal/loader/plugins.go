package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/schema"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Describe lists what a module holds, as the API shows it.
func Describe(code *sandbox.Module, secrets *redact.Source) []api.Plugin {
	var all []api.Plugin
	for _, info := range code.Plugins() {
		p := api.Plugin{Kind: string(info.Kind), Name: info.Name, Version: secrets.Mask(info.Version), Digest: code.Digest()}
		p.ConfigSchema, _ = secrets.Redactor().JSON(info.ConfigSchema)
		for _, capability := range info.Capabilities {
			p.Capabilities = append(p.Capabilities, string(capability))
		}
		for _, feature := range info.Features {
			p.Features = append(p.Features, secrets.Mask(string(feature)))
		}
		all = append(all, p)
	}
	return all
}

// Load puts a module's adapters and providers in force, in place of any of the
// same kind and name, and returns them. If pin is set, it is the file's sha256.
func (l *Loader) Load(ctx context.Context, wasm []byte, pin string) ([]api.Plugin, error) {
	result := make(chan []api.Plugin, 1)
	err := l.updateList(ctx, func() error {
		if err := checkPin(wasm, pin); err != nil {
			return err
		}
		module, err := l.library.Add(ctx, api.SourceLoaded, wasm)
		if err != nil {
			return err
		}
		defer module.Release()
		code, err := module.Code(ctx)
		if err != nil {
			return err
		}
		loaded, err := l.withModule(code)
		if err != nil {
			return err
		}
		if err := l.change(ctx, l.state.setup, store.Loaded{Plugins: loaded}); err != nil {
			return err
		}
		result <- slices.DeleteFunc(l.Live.Current().PluginList(), func(p api.Plugin) bool {
			return p.Source != api.SourceLoaded || p.Digest != module.Digest()
		})
		return nil
	})
	if err != nil {
		return nil, coded(ctx, err, api.CodePluginRejected, "the plugin was not loaded, and nothing has changed")
	}
	return <-result, nil
}

// withModule returns the list of loaded plugins as it is to be.
func (l *Loader) withModule(code *sandbox.Module) ([]store.LoadedPlugin, error) {
	loaded, found := l.state.loaded.Plugins, false
	for _, info := range code.Plugins() {
		if info.Kind != abi.KindAdapter && info.Kind != abi.KindProvider {
			continue
		}
		if err := checkLoadable(info); err != nil {
			return nil, fmt.Errorf("%s %s: %w", info.Kind, info.Name, err)
		}
		p := store.LoadedPlugin{Kind: string(info.Kind), Name: info.Name, Digest: code.Digest()}
		p.OwnName = !l.configUses(info.Kind, info.Name)
		loaded, found = append(without(loaded, p.Kind, p.Name), p), true
	}
	if !found {
		return nil, errors.New("the file holds no adapter or provider; a ledger is chosen when the host starts, under [ledger] in the config")
	}
	return loaded, nil
}

func (l *Loader) configUses(kind abi.Kind, pluginName string) bool {
	c := l.Live.Current()
	for e := range entries(c.Config) {
		plugin := c.Providers[e.name].Plugin
		if e.kind == abi.KindAdapter {
			plugin = c.Adapters[e.name].Plugin
		}
		if e.kind == kind && plugin.Name() == pluginName {
			return true
		}
	}
	return false
}

// checkLoadable makes the checks that hold whatever config the plugin may get.
func checkLoadable(info abi.PluginInfo) error {
	if err := name.Check("plugin", info.Name); err != nil {
		return err
	}
	for _, capability := range info.Capabilities {
		if capability != abi.CapLog {
			return fmt.Errorf("it wants the capability %q, and an adapter or provider is granted only %q", capability, abi.CapLog)
		}
	}
	if info.ConfigSchema != "" {
		if _, err := schema.Compile(info.ConfigSchema); err != nil {
			return fmt.Errorf("its config schema is broken: %w", err)
		}
	}
	return nil
}

func without(loaded []store.LoadedPlugin, kind, pluginName string) []store.LoadedPlugin {
	return slices.DeleteFunc(slices.Clone(loaded), func(p store.LoadedPlugin) bool { return p.Kind == kind && p.Name == pluginName })
}

// Unload takes a loaded plugin out of force. Whatever it had replaced serves again.
func (l *Loader) Unload(ctx context.Context, kind, pluginName string) error {
	err := l.updateList(ctx, func() error {
		rest := without(l.state.loaded.Plugins, kind, pluginName)
		if len(rest) == len(l.state.loaded.Plugins) {
			return api.Errorf(api.CodePluginNotFound, "no %s named %q was loaded at run time; the config's own plugins go by changing the config", kind, pluginName)
		}
		return l.change(ctx, l.state.setup, store.Loaded{Plugins: rest})
	})
	return coded(ctx, err, api.CodeWrongState, "the plugin stays loaded, as the config needs it")
}

// updateList is update for a change to the list of loaded plugins, which other hosts may be changing too.
func (l *Loader) updateList(ctx context.Context, f func() error) error {
	return l.update(ctx, func() error {
		for {
			if err := l.refresh(ctx); err != nil {
				return err
			}
			if err := f(); !errors.Is(err, store.ErrConflict) || !l.store.Shared() {
				return err
			}
		}
	})
}

// Refresh puts in force what other hosts have loaded and unloaded.
func (l *Loader) Refresh(ctx context.Context) error {
	err := l.exclusively(ctx, func() error { return l.refresh(ctx) })
	return coded(ctx, err, api.CodePluginRejected, "its config does not fit the plugins that are now loaded")
}

func (l *Loader) refresh(ctx context.Context) error {
	if !l.store.Shared() {
		return nil
	}
	loaded, err := l.store.Loaded(ctx)
	if err != nil || loaded.Version == l.state.loaded.Version {
		return err
	}
	// A build takes a module that it cannot read for a broken one, so a passing failure must come first.
	for _, p := range loaded.Plugins {
		module := l.library.Hold(p.Digest)
		defer module.Release()
		if _, err := module.Code(ctx); api.CodeOf(err) == api.CodeStorageFailed || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return l.change(ctx, l.state.setup, loaded)
}

// coded gives a code to an error that is the request's own fault.
func coded(ctx context.Context, err error, code api.Code, outcome string) error {
	if err == nil || api.CodeOf(err) != "" || ctx.Err() != nil {
		return err
	}
	return api.Errorf(code, "%s: %v", outcome, err)
}
