package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/rewrite"
)

const goBuild = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"

// A program is a compiled module, linked under its calling convention.
type program struct {
	digest  string
	plugins []abi.PluginInfo
	// overhead is what an instance holds beside its linear memory.
	overhead int64

	codec       codec
	instantiate func(context.Context, wazero.ModuleConfig) (guest, error)
	resources   []api.Closer

	users // guarded by Sandbox.mu
}

// A guest is an instance as its calling convention sees it.
type guest interface {
	// exchange sends an encoded request. The reply is valid until the next one.
	exchange(ctx context.Context, request []byte) (reply []byte, err error)
	api.Closer
}

// compile takes ownership of the cache.
func compile(ctx context.Context, cache wazero.CompilationCache, source rewrite.Result) (_ *program, err error) {
	p := &program{overhead: source.Overhead, resources: []api.Closer{cache}}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed on it: %v", r)
		}
		if err != nil {
			p.close()
			err = cmp.Or(context.Cause(ctx), err)
		}
	}()

	config := wazero.NewRuntimeConfig().WithCoreFeatures(rewrite.Features).WithCompilationCache(cache).WithDebugInfoEnabled(false)
	// With one worker, wazero would not notice the context's end.
	ctx = experimental.WithCompilationWorkers(ctx, max(2, runtime.GOMAXPROCS(0)))
	switch {
	case slices.Contains(source.Exports, directCall):
		return p, p.linkDirect(ctx, config, source)
	case slices.Contains(source.Exports, extismCall):
		return p, p.linkExtism(ctx, config, source)
	}
	return nil, errors.New("it is not a Holdfast plugin: it exports neither " + directCall + " nor " + extismCall +
		"; in Go, call guest.Register and build with " + goBuild)
}

func invalidModule(err error) error {
	return fmt.Errorf("the file is not a valid WebAssembly core module: %w", err)
}

func (p *program) close() {
	for _, r := range slices.Backward(p.resources) {
		_ = r.Close(context.Background()) // These only free memory.
	}
	// wazero unmaps code once it is unreachable, and a closed handle may be kept.
	p.instantiate, p.resources = nil, nil
}

// checkImports admits functions from WASI and from the given modules. Their
// names and types are checked when an instance starts.
func checkImports(source rewrite.Result, modules ...string) error {
	modules = append(modules, wasi_snapshot_preview1.ModuleName)
	for _, fn := range source.Imports {
		if !slices.Contains(modules, fn.Module) {
			return fmt.Errorf("it imports %s.%s, which the host does not provide; it may import only from %q", fn.Module, fn.Name, modules)
		}
	}
	return nil
}
