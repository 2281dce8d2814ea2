package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/plugins"
)

func (o *opening) openSandbox(ctx context.Context) (err error) {
	limits := o.cfg.Limits
	o.sandbox, err = sandbox.New(ctx, sandbox.Options{
		CacheDir: o.cfg.CacheDir, MaxFile: int64(limits.PluginFile), MaxMemory: int64(limits.PluginMemory),
		CallTimeout: time.Duration(limits.PluginCall), MaxInstances: limits.PluginInstances, Logger: o.log,
		Redact: func(text string) string { text, _ = o.redactor.Text(text); return text },
	})
	if err == nil {
		o.onClose(o.sandbox.Close)
	}
	return err
}

func (o *opening) bind(ctx context.Context, kind abi.Kind, p config.Plugin) (*sandbox.Plugin, error) {
	module, binding, err := o.resolve(ctx, kind, p)
	if err != nil {
		return nil, err
	}
	return module.Bind(binding)
}

// resolve finds the module that a plugin is in, and loads each module once.
func (o *opening) resolve(ctx context.Context, kind abi.Kind, p config.Plugin) (*sandbox.Module, sandbox.Binding, error) {
	binding, label := sandbox.Binding{Kind: kind, Name: p.Source}, "stock"
	if p.IsFile() {
		binding.Name, label = p.Name, p.Source
	}
	var err error
	if binding.Config, err = p.JSON(); err != nil {
		return nil, binding, err
	}
	if o.redactor.Contains([]byte(binding.Config)) {
		return nil, binding, fmt.Errorf("its config holds a secret, which a plugin must not see; a provider gets one by secret = NAME")
	}
	if o.modules[label] == nil {
		wasm := plugins.Stock()
		if p.IsFile() {
			if wasm, err = readAtMost(p.Source, int64(o.cfg.Limits.PluginFile)+1); err != nil {
				return nil, binding, fmt.Errorf("cannot read the plugin: %w", err)
			}
		}
		if o.modules[label], err = o.sandbox.Load(ctx, label, wasm); err != nil {
			return nil, binding, err
		}
	}
	return o.modules[label], binding, nil
}

func readAtMost(path string, size int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, size))
}
