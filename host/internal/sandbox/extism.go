package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/holdfast/holdfast/host/internal/rewrite"
)

// The Extism convention passes JSON through Extism's kernel.
const (
	extismCall   = "holdfast"      // export: input is the request, output the reply
	extismImport = "holdfast_call" // in extism:host/user: (request block) -> reply block
)

func (p *program) linkExtism(ctx context.Context, config wazero.RuntimeConfig, source rewrite.Result) error {
	if err := checkImports(source, "extism:host/env", "extism:host/user"); err != nil {
		return err
	}
	// The manifest allows no hosts and no paths, so Extism's HTTP and file
	// access are off. Time and memory are limited as for any other instance.
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: source.Wasm}}}
	block := []extism.ValueType{extism.ValueTypePTR}
	guard := newKernelGuard()
	compiled, err := extism.NewCompiledPlugin(experimental.WithFunctionListenerFactory(ctx, guard), manifest,
		extism.PluginConfig{RuntimeConfig: config, EnableWasi: true},
		[]extism.HostFunction{extism.NewHostFunctionWithStack(extismImport, extismHostCall, block, block)})
	if err != nil {
		return invalidModule(err)
	}
	p.resources = append(p.resources, compiled)
	// A program that embeds the host may have chosen another version of the SDK.
	if version := strings.TrimSpace(extism.RuntimeVersion()); version != kernelVersion || len(guard) > 0 {
		return fmt.Errorf("this program has Extism's kernel %s, and the host can interrupt only %s; "+
			"build it with the version of github.com/extism/go-sdk that Holdfast requires", version, kernelVersion)
	}

	p.codec = jsonCodec{}
	p.instantiate = func(ctx context.Context, config wazero.ModuleConfig) (guest, error) {
		plugin, err := compiled.Instance(ctx, extism.PluginInstanceConfig{ModuleConfig: fixedOutput{config}})
		if err != nil {
			return nil, err
		}
		// Extism's logging is off unless the embedding program has turned it
		// on for the whole process. It must then not pass by redaction.
		in := instanceOf(ctx)
		plugin.SetLogger(func(level extism.LogLevel, message string) {
			const step = slog.LevelWarn - slog.LevelInfo
			in.output.log(slog.Level(level-extism.LogLevelInfo)*step, message)
		})
		return extismGuest{plugin}, nil
	}
	return nil
}

// fixedOutput keeps a guest's output where the sandbox put it. The SDK would
// send it to the process's own, unredacted, if EXTISM_ENABLE_WASI_OUTPUT is set.
// Its last step, WithName, unwraps the config for wazero.
type fixedOutput struct{ wazero.ModuleConfig }

func (c fixedOutput) WithStdout(io.Writer) wazero.ModuleConfig { return c }
func (c fixedOutput) WithStderr(io.Writer) wazero.ModuleConfig { return c }
func (c fixedOutput) WithStartFunctions(names ...string) wazero.ModuleConfig {
	return fixedOutput{c.ModuleConfig.WithStartFunctions(names...)}
}

type extismGuest struct{ *extism.Plugin }

func (g extismGuest) exchange(ctx context.Context, request []byte) ([]byte, error) {
	status, reply, err := g.CallWithContext(ctx, extismCall, request)
	if err == nil && status != 0 {
		err = fmt.Errorf("%s returned status %d", extismCall, status)
	}
	if errors.Is(err, errKernelDamaged) || err == nil && !canReset(g.Memory()) {
		instanceOf(ctx).stop(errKernelDamaged)
	}
	return reply, err
}

func extismHostCall(ctx context.Context, plugin *extism.CurrentPlugin, stack []uint64) {
	in := instanceOf(ctx)
	request, err := plugin.ReadBytes(stack[0])
	if err != nil {
		in.abort(errors.New("it gave the host a request outside its memory"))
	}
	in.serve(request)
	if stack[0], err = plugin.WriteBytes(in.hostReply); err != nil {
		in.abort(fmt.Errorf("the host's reply could not be stored: %w", err))
	}
}
