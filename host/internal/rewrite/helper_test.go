package rewrite

import (
	"context"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rewritten(t testing.TB, wasm []byte) []byte {
	t.Helper()
	result, err := Module(wasm)
	must(t, err)
	return result.Wasm
}

// newRuntime offers WASI, and host.mix of type (i32, i32) -> i32.
func newRuntime(t testing.TB, config wazero.RuntimeConfig) wazero.Runtime {
	t.Helper()
	rt := wazero.NewRuntimeWithConfig(t.Context(), config.WithCoreFeatures(Features))
	t.Cleanup(func() { must(t, rt.Close(context.Background())) })
	wasi_snapshot_preview1.MustInstantiate(t.Context(), rt)
	_, err := rt.NewHostModuleBuilder("host").NewFunctionBuilder().
		WithFunc(func(a, b uint32) uint32 { return a*31 ^ b }).Export("mix").Instantiate(t.Context())
	must(t, err)
	return rt
}

func instantiate(t testing.TB, rt wazero.Runtime, wasm []byte, yield func()) api.Module {
	t.Helper()
	config := wazero.NewModuleConfig().WithName("").WithOsyield(yield).WithStartFunctions("_initialize")
	module, err := rt.InstantiateWithConfig(t.Context(), wasm, config)
	must(t, err)
	return module
}

// validate returns the runtime's verdict on a module.
func validate(rt wazero.Runtime, wasm []byte) error {
	code, err := rt.CompileModule(context.Background(), wasm)
	if err != nil {
		return err
	}
	return code.Close(context.Background())
}

// trapOf is an error without the stack trace, in which functions have moved.
func trapOf(err error) string {
	if err == nil {
		return ""
	}
	trap, _, _ := strings.Cut(err.Error(), "\n")
	return trap
}
