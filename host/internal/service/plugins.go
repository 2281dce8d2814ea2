package service

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
)

// A Loader changes which plugins are in force.
type Loader interface {
	Load(ctx context.Context, wasm []byte, pin string) ([]api.Plugin, error)
	Unload(ctx context.Context, kind, name string) error
}

// Plugins lists the host's plugins.
func (s *Service) Plugins(ctx context.Context, by api.Caller) (api.PluginList, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err != nil {
		return api.PluginList{}, err
	}
	return api.PluginList{Plugins: s.opts.Catalog.Current().PluginList()}, nil
}

// LoadPlugin loads a module, and returns its plugins. If pin is set, it is the file's sha256.
func (s *Service) LoadPlugin(ctx context.Context, by api.Caller, wasm []byte, pin string) (list api.PluginList, err error) {
	if err = s.authorize(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err == nil {
		list.Plugins, err = s.opts.Loader.Load(ctx, wasm, pin)
	}
	return list, err
}

// UnloadPlugin unloads a plugin, and returns those that remain.
func (s *Service) UnloadPlugin(ctx context.Context, by api.Caller, kind, name string) (list api.PluginList, err error) {
	if err = s.authorize(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err == nil {
		err = s.opts.Loader.Unload(ctx, kind, name)
	}
	return api.PluginList{Plugins: s.opts.Catalog.Current().PluginList()}, err
}
