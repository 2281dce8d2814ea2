package service

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Loader changes which plugins are in force.
type Loader interface {
	Load(ctx context.Context, wasm []byte, pin string) ([]api.Plugin, error)
	Unload(ctx context.Context, kind, name string) error
	// Refresh takes on what other hosts have loaded and unloaded.
	Refresh(ctx context.Context) error
}

// Plugins lists the host's plugins.
func (s *Service) Plugins(ctx context.Context, by api.Caller) (api.PluginList, error) {
	if err := s.authorizeCurrent(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err != nil {
		return api.PluginList{}, err
	}
	return api.PluginList{Plugins: s.opts.Catalog.Current().PluginList()}, nil
}

// LoadPlugin loads a module, and returns its plugins. If pin is set, it is the file's sha256.
func (s *Service) LoadPlugin(ctx context.Context, by api.Caller, wasm []byte, pin string) (list api.PluginList, err error) {
	if err = s.authorize(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err == nil {
		list.Plugins, err = s.Load(ctx, wasm, pin)
	}
	return list, err
}

// UnloadPlugin unloads a plugin, and returns those that remain.
func (s *Service) UnloadPlugin(ctx context.Context, by api.Caller, kind, name string) (list api.PluginList, err error) {
	if err = s.authorize(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err == nil {
		err = s.Unload(ctx, kind, name)
	}
	return api.PluginList{Plugins: s.opts.Catalog.Current().PluginList()}, err
}

// Load is [Service.LoadPlugin] for the embedder, who needs no authority.
func (s *Service) Load(ctx context.Context, wasm []byte, pin string) ([]api.Plugin, error) {
	plugins, err := s.opts.Loader.Load(ctx, wasm, pin)
	return plugins, s.announce(ctx, store.Plugins, "", err)
}

// Unload is [Service.UnloadPlugin], likewise.
func (s *Service) Unload(ctx context.Context, kind, name string) error {
	return s.announce(ctx, store.Plugins, "", s.opts.Loader.Unload(ctx, kind, name))
}
