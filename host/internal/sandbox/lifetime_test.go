package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestLastHandleUnloads(t *testing.T) {
	first := load(t, wasmtest.Constant("p", "hello"), Options{})
	s := first.sandbox
	second, err := s.Load(t.Context(), "again.wasm", wasmtest.Constant("p", "hello"))
	must(t, err)
	other, err := s.Load(t.Context(), "other.wasm", wasmtest.Constant("p", "other"))
	must(t, err)
	p, bystander := provider(t, first), provider(t, other)
	wantAnswer(t, bystander, "a", "", "other")

	first.Close()
	first.Close()
	wantAnswer(t, p, "a", "", "hello")
	second.Close()
	_, err = do(t.Context(), p, "a", "")
	wantError(t, err, "provider p (test.wasm): step: its module has been unloaded")
	if s.shared.slots != 1 || len(s.shared.lanes) != 1 {
		t.Errorf("%d instances in %d lanes are left, want only the bystander's", s.shared.slots, len(s.shared.lanes))
	}

	back, err := s.Load(t.Context(), "back.wasm", wasmtest.Constant("p", "hello"))
	must(t, err)
	wantAnswer(t, provider(t, back), "a", "", "hello")
}

// gate is a session that waits to be let through.
type gate chan struct{}

func (g gate) Handle(*abi.HostRequest) *abi.HostReply { <-g; <-g; return &abi.HostReply{} }
func (gate) End()                                     {}

func TestUnloadLetsCallsFinish(t *testing.T) {
	m := load(t, stub{
		Manifest: wasmtest.Manifest(abi.PluginInfo{Kind: abi.KindLedger, Name: "db", Capabilities: []abi.Capability{abi.CapSQL}}),
		Ask:      pack(&abi.HostRequest{Capability: abi.CapSQL}), Reply: stateOnly,
	}.Wasm(), Options{})
	g := make(gate)
	p := bind(t, m, Binding{Kind: abi.KindLedger, Grant: &Grant{abi.CapSQL, func(context.Context) Session { return g }}})
	done := make(chan error)
	go func() {
		_, err := p.Call(t.Context(), "", stepRequest(""))
		done <- err
	}()
	g <- struct{}{}
	m.Close()
	g <- struct{}{}
	must(t, <-done)
	if p.pool.slots != 0 || p.pool.reaper != nil || m.program.resources != nil {
		t.Error("the last call did not free the module")
	}
}

func TestFilesLedgerKeepsItsInstance(t *testing.T) {
	info := abi.PluginInfo{Kind: abi.KindLedger, Name: "log", Capabilities: []abi.Capability{abi.CapFiles}}
	m := load(t, stub{Manifest: wasmtest.Manifest(info), Reply: pack(object{"step": object{}})}.Wasm(), Options{})
	p := bind(t, m, Binding{Kind: abi.KindLedger, Grant: &Grant{Capability: abi.CapFiles}})
	_, err := p.Call(t.Context(), "", stepRequest(""))
	must(t, err)
	if p.pool.capacity != 1 || p.pool.idle.Len() != 1 || p.pool.reaper != nil {
		t.Fatal("the ledger does not have one instance that is kept")
	}

	p.pool.idle.Front().Value.(*slot).instance.stop(errClosed)
	_, err = p.Call(t.Context(), "", stepRequest(""))
	wantError(t, err, "step: ")
	_, err = p.Call(t.Context(), "", stepRequest(""))
	must(t, err)
}

// footprint is the live heap and, on Linux, the bytes mapped as code.
func footprint() (heap, code int64) {
	for range 4 { // Finalizers unmap code, and run between collections.
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range bytes.Lines(maps) {
		var from, to int64
		if n, _ := fmt.Sscanf(string(line), "%x-%x r-xp", &from, &to); n == 2 && bytes.Contains(line, []byte("r-xp")) {
			code += to - from
		}
	}
	return int64(stats.HeapAlloc), code
}

func TestReplacingLeavesNothing(t *testing.T) {
	lasting := load(t, wasmtest.Constant("p", "lasting"), Options{})
	ledgers, err := lasting.sandbox.Load(t.Context(), "db.wasm", stub{Manifest: wasmtest.Manifest(abi.PluginInfo{Kind: abi.KindLedger, Name: "db"})}.Wasm())
	must(t, err)
	replace := func(times int) {
		for i := range times {
			text := fmt.Sprint(i)
			m, err := lasting.sandbox.Load(t.Context(), "test.wasm", wasmtest.Constant("p", text))
			must(t, err)
			wantAnswer(t, provider(t, m), "a", "", text)
			wantAnswer(t, provider(t, lasting), "a", "", "lasting")
			bind(t, ledgers, Binding{Kind: abi.KindLedger})
			m.Close()
		}
	}
	replace(40)
	heap, code := footprint()
	replace(400)
	if heapNow, codeNow := footprint(); heapNow-heap > 128<<10 || codeNow-code > 128<<10 {
		t.Errorf("the heap grew by %d bytes, and mapped code by %d", heapNow-heap, codeNow-code)
	}
}
