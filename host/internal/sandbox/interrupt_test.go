package sandbox

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	w "github.com/holdfast/holdfast/host/internal/wasmtest"
)

// bare is a module with no memory, under the Extism convention. Function 0 is
// its export, 1 its start function, and 2 recurses without a loop.
func bare(call, start []byte, storage ...[]byte) []byte {
	return w.Module(
		w.Section(w.Types, []byte{w.Signature, 0, 0}, []byte{w.Signature, 1, w.I32, 1, w.I32}),
		w.Section(w.Functions, []byte{0}, []byte{0}, []byte{1}),
		slices.Concat(storage...),
		w.Section(w.Exports, append(w.Sized([]byte(extismCall)), 0, 0)),
		[]byte{w.Start, 1, 1},
		w.Section(w.Code, w.Func(call), w.Func(start), w.Func(w.Recursion(2))))
}

func TestTimeLimitAlwaysHolds(t *testing.T) {
	const pages = 1000
	recurse := func(f byte) []byte { return append(w.Const32(100), w.OpCall, f, w.OpDrop) }
	unreachable := []byte{w.OpUnreachable}
	for name, wasm := range map[string][]byte{
		"loop":      stub{Body: append(w.Forever(), unreachable...)}.Wasm(),
		"recursion": stub{Body: append(recurse(w.HelperFunc), unreachable...), Helper: w.Recursion(w.HelperFunc)}.Wasm(),
		"bulk": stub{Pages: pages, Body: append(
			w.Forever(w.Const32(0), w.Const32(0), w.Const32(pages<<16), []byte{w.OpMisc, 11, 0}), unreachable...)}.Wasm(),
		"slow host call": stub{Pages: pages, ImportModule: "wasi_snapshot_preview1", ImportName: "fd_write", Body: append(
			w.Forever(w.Const32(1), w.Const32(1<<20), w.Const32(1<<20), w.Const32(0), []byte{w.OpCall, 0, w.OpDrop}), unreachable...)}.Wasm(),
		"loop, Extism":      bare(w.Forever(), nil),
		"recursion, Extism": bare(recurse(2), nil),
		"start function":    bare(nil, recurse(2)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, err := open(t, Options{CallTimeout: 200 * time.Millisecond}).Load(t.Context(), "test.wasm", wasm)
			if err == nil {
				_, err = do(t.Context(), provider(t, m), "a", "")
			}
			wantError(t, err, "it ran for longer than limits.plugin_call (200ms)")
		})
	}
}

// If the guest did not yield, this would hang: a collection stops the world.
func TestSpinningGuestLetsTheCollectorRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	m := load(t, stub{Body: append(w.Forever(), w.OpUnreachable)}.Wasm(), Options{CallTimeout: time.Hour})
	p, done := provider(t, m), make(chan error)
	go func() {
		_, err := do(context.Background(), p, "a", "")
		done <- err
	}()
	for range 3 {
		time.Sleep(20 * time.Millisecond)
		runtime.GC()
	}
	must(t, m.sandbox.Close(t.Context()))
	wantError(t, <-done, "shutting down")
}

func TestTablesCountAsMemory(t *testing.T) {
	// Each is 1 MiB, and a table also has room to grow.
	table := w.Section(w.Tables, []byte{w.FuncRef, 0, 0x80, 0x80, 0x08})
	memory := w.Section(w.Memories, []byte{0, 16})
	_, err := open(t, Options{MaxMemory: 3 << 20}).Load(t.Context(), "test.wasm", bare(nil, nil, memory))
	wantError(t, err, "describe: its reply is malformed") // It fits, with the kernel's 1 MiB.
	_, err = open(t, Options{MaxMemory: 3 << 20}).Load(t.Context(), "test.wasm", bare(nil, nil, table, memory))
	wantError(t, err, "limits.plugin_memory (3 MiB)")
}
