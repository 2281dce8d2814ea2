package sandbox

import (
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
)

const goBuild = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"

// A program is a compiled module, linked under its calling convention.
type program struct {
	digest  string
	plugins []abi.PluginInfo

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
func compile(ctx context.Context, cache wazero.CompilationCache, digest string, wasm []byte) (_ *program, err error) {
	config := interruptible(wazero.NewRuntimeConfig()).WithCompilationCache(cache).WithDebugInfoEnabled(false)
	rt := wazero.NewRuntimeWithConfig(ctx, config)
	p := &program{digest: digest, resources: []api.Closer{cache, rt}}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed on it: %v", r)
		}
		if err != nil {
			p.close()
		}
	}()

	code, err := rt.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), wasm)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("the file is not a valid WebAssembly core module: %w", err)
	}

	switch exports := code.ExportedFunctions(); {
	case exports[directCall] != nil:
		return p, p.linkDirect(ctx, rt, code)
	case exports[extismCall] != nil:
		return p, p.linkExtism(ctx, config, code, wasm)
	}
	return nil, errors.New("it is not a Holdfast plugin: it exports neither " + directCall + " nor " + extismCall +
		"; in Go, call guest.Register and build with " + goBuild)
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
func checkImports(code wazero.CompiledModule, modules ...string) error {
	modules = append(modules, wasi_snapshot_preview1.ModuleName)
	for _, fn := range code.ImportedFunctions() {
		if module, name, _ := fn.Import(); !slices.Contains(modules, module) {
			return fmt.Errorf("it imports %s.%s, which the host does not provide; it may import only from %q", module, name, modules)
		}
	}
	if len(code.ImportedMemories()) > 0 {
		return errors.New("it imports its memory; it must define its own")
	}
	return nil
}
