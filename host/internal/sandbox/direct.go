package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/holdfast/holdfast/host/internal/rewrite"
)

// The direct convention passes MessagePack through the guest's own memory.
const (
	directBuffer = "holdfast_buffer" // export: (size i32) -> address i32
	directCall   = "holdfast_call"   // export: (length i32) -> address<<32 | length, i64
	directModule = "holdfast"
	directImport = "call" // (request, length, buffer, capacity i32) -> reply length i32

	// minRequestBuffer holds most requests, so most calls enter the guest once.
	minRequestBuffer = 64 << 10
)

const i32, i64 = api.ValueTypeI32, api.ValueTypeI64

func (p *program) linkDirect(ctx context.Context, config wazero.RuntimeConfig, source rewrite.Result) error {
	if err := checkImports(source, directModule); err != nil {
		return err
	}
	rt := wazero.NewRuntimeWithConfig(ctx, config)
	p.resources = append(p.resources, rt)
	code, err := rt.CompileModule(ctx, source.Wasm)
	if err != nil {
		return invalidModule(err)
	}
	if err := checkDirectExports(code); err != nil {
		return err
	}
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, rt); err != nil {
		return err
	}
	_, err = rt.NewHostModuleBuilder(directModule).NewFunctionBuilder().
		WithGoModuleFunction(api.GoModuleFunc(directHostCall), []api.ValueType{i32, i32, i32, i32}, []api.ValueType{i32}).
		Export(directImport).Instantiate(ctx)
	if err != nil {
		return err
	}

	p.codec = msgpackCodec{}
	p.instantiate = func(ctx context.Context, config wazero.ModuleConfig) (guest, error) {
		module, err := rt.InstantiateModule(ctx, code, config.WithName("").WithStartFunctions("_initialize"))
		if err != nil {
			return nil, err
		}
		return &directGuest{
			Module: module,
			buffer: module.ExportedFunction(directBuffer),
			call:   module.ExportedFunction(directCall),
		}, nil
	}
	return nil
}

func checkDirectExports(code wazero.CompiledModule) error {
	exports := code.ExportedFunctions()
	has := func(name string, result api.ValueType) bool {
		fn := exports[name]
		return fn != nil && slices.Equal(fn.ParamTypes(), []api.ValueType{i32}) &&
			slices.Equal(fn.ResultTypes(), []api.ValueType{result})
	}
	if !has(directBuffer, i32) || !has(directCall, i64) || len(code.ExportedMemories()) == 0 {
		return fmt.Errorf("it must export its memory, %s(i32) i32 and %s(i32) i64", directBuffer, directCall)
	}
	if exports["_start"] != nil && exports["_initialize"] == nil {
		return errors.New("it was built as a command, not a library; build a Go plugin with " + goBuild)
	}
	return nil
}

type directGuest struct {
	api.Module
	buffer, call api.Function
	stack        [1]uint64

	// The request buffer that the guest last gave.
	address uint32
	size    int
}

func (g *directGuest) exchange(ctx context.Context, request []byte) ([]byte, error) {
	// Asking for a smaller buffer lets the guest free a large one.
	if size := max(len(request), minRequestBuffer); size != g.size {
		g.stack[0] = uint64(size)
		if err := g.buffer.CallWithStack(ctx, g.stack[:]); err != nil {
			return nil, err
		}
		g.address, g.size = uint32(g.stack[0]), size
	}
	if !g.Memory().Write(g.address, request) {
		return nil, errors.New(directBuffer + " returned an address outside its memory")
	}

	g.stack[0] = uint64(len(request))
	if err := g.call.CallWithStack(ctx, g.stack[:]); err != nil {
		return nil, err
	}
	reply, ok := g.Memory().Read(uint32(g.stack[0]>>32), uint32(g.stack[0]))
	if !ok {
		return nil, errors.New(directCall + " returned a reply outside its memory")
	}
	return reply, nil
}

// directHostCall is the guest's import. A reply that does not fit is kept for a
// call with no request to fetch, so the host never calls back into the guest.
func directHostCall(ctx context.Context, module api.Module, stack []uint64) {
	in := instanceOf(ctx)
	address, length, buffer, capacity := uint32(stack[0]), uint32(stack[1]), uint32(stack[2]), uint32(stack[3])
	if length > 0 {
		request, ok := module.Memory().Read(address, length)
		if !ok {
			in.abort(errors.New("it gave the host a request outside its memory"))
		}
		in.serve(request)
	}
	if len(in.hostReply) <= int(capacity) && !module.Memory().Write(buffer, in.hostReply) {
		in.abort(errors.New("it gave the host a buffer outside its memory"))
	}
	stack[0] = uint64(len(in.hostReply))
}
