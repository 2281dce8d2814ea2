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

// Plugins returns the loader to a caller who may manage the host's plugins.
func (s *Service) Plugins(ctx context.Context, by api.Caller) (Loader, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionPlugins}); err != nil {
		return nil, err
	}
	return s.opts.Loader, nil
}
