package library

import (
	"context"
	"sync/atomic"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sandbox"
)

// A Plugin is one plugin of a module, with its config. It is bound when it is
// first used, and works only while its module is held.
type Plugin struct {
	*Module
	binding sandbox.Binding
	bound   atomic.Pointer[sandbox.Plugin]
}

// Plugin picks one of the module's plugins. It takes no hold of its own.
func (m *Module) Plugin(kind abi.Kind, name, config string) *Plugin {
	return &Plugin{Module: m, binding: sandbox.Binding{Kind: kind, Name: name, Config: config}}
}

// Name is the plugin's name in its module.
func (p *Plugin) Name() string { return p.binding.Name }

// Ready returns an error if the plugin cannot be loaded, or refuses its config.
func (p *Plugin) Ready(ctx context.Context) error {
	if p.bound.Load() != nil {
		return nil
	}
	code, err := p.Code(ctx)
	if err != nil {
		return err
	}
	bound, err := code.Bind(p.binding)
	if err == nil {
		p.bound.CompareAndSwap(nil, bound)
	}
	return err
}

// Call sends the plugin one request.
func (p *Plugin) Call(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error) {
	if err := p.Ready(ctx); err != nil {
		return nil, err
	}
	return p.bound.Load().Call(ctx, tenant, req)
}
