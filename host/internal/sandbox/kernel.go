package sandbox

import (
	"context"
	"errors"
	"math"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// Extism's kernel is a Wasm module inside the SDK, where it cannot be rewritten
// to yield. Its only loops that may not end are walks along its list of memory
// blocks, which a guest can write over. So the host takes each walk first, and
// lets the kernel follow only if it ends.
//
// This is the layout of the kernel's memory, in version kernelVersion.
const (
	kernelVersion = "v1.7.0"

	kernelReadyAt  = 1  // if this byte is 0, the kernel first clears some blocks
	kernelUsedAt   = 9  // how many bytes the blocks take, as 64 bits
	kernelBlocksAt = 65 // the first block
	blockSizeAt    = 4  // in a block, the size of its data, as 32 bits
	blockDataAt    = 12
)

var errKernelDamaged = errors.New("it wrote over Extism's list of memory blocks")

// A kernelGuard holds a listener for each of the kernel's functions that walk.
// The SDK compiles the kernel before the guest, so each goes to the first
// function of its name.
type kernelGuard map[string]experimental.FunctionListenerFunc

func newKernelGuard() kernelGuard {
	toAddress := func(_ context.Context, kernel api.Module, _ api.FunctionDefinition, args []uint64, _ experimental.StackIterator) {
		walkBlocks(kernel.Memory(), args[0])
	}
	toEnd := func(_ context.Context, kernel api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
		used, _ := kernel.Memory().ReadUint64Le(kernelUsedAt)
		walkBlocks(kernel.Memory(), used)
	}
	return kernelGuard{"alloc": toEnd, "free": toAddress, "length": toAddress}
}

func (g kernelGuard) NewFunctionListener(fn api.FunctionDefinition) experimental.FunctionListener {
	for _, name := range fn.ExportNames() {
		if listener := g[name]; listener != nil && fn.GoFunction() == nil {
			delete(g, name)
			return listener
		}
	}
	return nil
}

// walkBlocks follows the blocks that begin within span bytes of the first, and
// panics, which ends the kernel's call, at one that would lead back. At the end
// of the memory the kernel traps by itself.
func walkBlocks(memory api.Memory, span uint64) {
	if ready, _ := memory.ReadByte(kernelReadyAt); ready == 0 {
		panic(errKernelDamaged)
	}
	for at := uint64(kernelBlocksAt); at-kernelBlocksAt < span; {
		size, ok := memory.ReadUint32Le(uint32(at) + blockSizeAt)
		if !ok {
			return
		}
		if at += blockDataAt + uint64(size); at > math.MaxUint32 {
			panic(errKernelDamaged)
		}
	}
}

// canReset reports whether the kernel can clear its blocks for the next call.
// If it traps at that, the SDK prints to the process's standard output.
func canReset(memory api.Memory) bool {
	used, _ := memory.ReadUint64Le(kernelUsedAt)
	return used <= uint64(memory.Size()-kernelBlocksAt)
}
