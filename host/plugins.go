package host

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// Reload puts another config in force, and reads its secrets and plugin files
// afresh. After an error the old one still serves, though after
// [api.CodeStorageFailed] the new one may yet take effect. The data and cache
// directories, the listen address, the ledger and the limits cannot change.
//
// Unfinished runs keep their agent's policy and their provider's version, but
// lose at once any token, service or tool that the new config does not grant.
// Those that were paused for want of one go on when it is back.
func (h *Host) Reload(ctx context.Context, cfg config.Config) error {
	cfg = cfg.WithDefaults()
	if err := cfg.Validate(h.toolNames...); err != nil {
		return h.redacted(err)
	}
	return h.redacted(h.loader.Reload(ctx, cfg))
}

// LoadPlugin puts a Wasm module's adapters and providers in force, and returns
// them. They stay loaded across restarts. After an error nothing has changed,
// unless its code is [api.CodeStorageFailed].
//
// Each takes the place of any plugin of its kind and name, and must accept the
// config of every entry that uses it. If no entry does, and it needs no config,
// it is served under its own name: a provider as an agent with no network, and
// an adapter at /NAME/{agent}. Runs finish on the version that admitted them.
func (h *Host) LoadPlugin(ctx context.Context, wasm []byte) ([]api.Plugin, error) {
	plugins, err := h.service.Load(ctx, wasm, "")
	return plugins, h.public("", err)
}

// UnloadPlugin undoes [Host.LoadPlugin] for one plugin, so that whatever it had
// replaced serves again. It fails if that would leave an entry of the config with no plugin.
func (h *Host) UnloadPlugin(ctx context.Context, kind, name string) error {
	return h.public("", h.service.Unload(ctx, kind, name))
}

// Plugins lists those that were loaded, the stock ones, and those in the config's files.
func (h *Host) Plugins() []api.Plugin { return h.loader.Live.Current().PluginList() }

// Inspect lists the plugins in a Wasm module, which it runs only in a sandbox,
// with the config's limits and cache. It needs no host. The label, such as a
// path, names the module in errors.
func Inspect(ctx context.Context, cfg config.Config, label string, wasm []byte) ([]api.Plugin, error) {
	secrets := redact.NewSource()
	sandbox, err := loader.NewSandbox(ctx, cfg.WithDefaults(), secrets, nil)
	if err != nil {
		return nil, err
	}
	defer sandbox.Close(ctx)
	code, err := sandbox.Load(ctx, label, wasm)
	if err != nil {
		return nil, err
	}
	return loader.Describe(code, secrets), nil
}
