package host

import (
	"context"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/loader"
)

// Render has an adapter write its client's files for some agents. It runs the
// plugin in a sandbox, with the config's limits and cache, and needs no host.
// Every path that it returns is distinct, and stays below its root.
func Render(ctx context.Context, cfg config.Config, adapter config.Plugin, request abi.Render) (abi.Rendered, error) {
	files, err := loader.Render(ctx, cfg.WithDefaults(), adapter, request.Bindings)
	return abi.Rendered{Files: files}, err
}
