package sandbox

import (
	"context"
	"strings"
	"testing"
	"time"

	extism "github.com/extism/go-sdk"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/plugins"
)

// BenchmarkCall sends a provider 1 KiB of text and gets it back.
func BenchmarkCall(b *testing.B) {
	task := strings.Repeat("x", 1<<10)
	for _, c := range [][2]string{{"direct", directGuestPath}, {"extism", extismGuestPath}} {
		p := provider(b, load(b, build(b, c[1]), Options{}))
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			req := stepRequest(task)
			for b.Loop() {
				_, err := p.Call(b.Context(), "a", req)
				must(b, err)
			}
		})
		b.Run(c[0]+"-parallel", func(b *testing.B) {
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for req := stepRequest(task); pb.Next(); {
					if _, err := p.Call(b.Context(), "a", req); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

// BenchmarkAgainstExtism makes BenchmarkCall's call through the sandbox, and
// through the Extism SDK as it comes, each with a time limit. It compares their
// best batches, which other work on the machine disturbs least.
func BenchmarkAgainstExtism(b *testing.B) {
	const target = 20
	req := stepRequest(strings.Repeat("x", 1<<10))
	p := provider(b, load(b, build(b, directGuestPath), Options{}))

	block := []extism.ValueType{extism.ValueTypePTR}
	unused := extism.NewHostFunctionWithStack(extismImport, func(context.Context, *extism.CurrentPlugin, []uint64) {}, block, block)
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: build(b, extismGuestPath)}}, Timeout: 5000}
	stock, err := extism.NewPlugin(b.Context(), manifest, extism.PluginConfig{EnableWasi: true}, []extism.HostFunction{unused})
	must(b, err)
	defer stock.Close(context.Background())
	input, err := jsonCodec{}.encode(nil, req)
	must(b, err)

	batch := func(calls time.Duration, call func() error) time.Duration {
		start := time.Now()
		for range calls {
			must(b, call())
		}
		return time.Since(start) / calls
	}
	ours, theirs := time.Hour, time.Hour
	for b.Loop() {
		// The batches take about as long as each other, and span a collection in the guest.
		ours = min(ours, batch(2000, func() error {
			_, err := p.Call(b.Context(), "a", req)
			return err
		}))
		theirs = min(theirs, batch(20, func() error {
			_, _, err := stock.Call(extismCall, input)
			return err
		}))
	}
	b.ReportMetric(float64(ours), "direct-ns/call")
	b.ReportMetric(float64(theirs), "extism-ns/call")
	if theirs < target*ours {
		b.Errorf("%v against %v, and the target is %d times less", ours, theirs, target)
	}
}

// BenchmarkMillionCalls fails unless one Go guest's memory stays flat.
func BenchmarkMillionCalls(b *testing.B) {
	task := strings.Repeat("x", 1<<10)
	for b.Loop() {
		p := provider(b, load(b, build(b, directGuestPath), Options{}))
		after := func(calls int) (guestBytes uint32, hostBytes int64) {
			for range calls {
				wantAnswer(b, p, "a", task, task)
			}
			hostBytes, _ = footprint()
			return p.pool.idle.Front().Value.(*slot).instance.guest.(*directGuest).Memory().Size(), hostBytes
		}
		early, hostEarly := after(50_000)
		late, hostLate := after(950_000)
		wantAnswer(b, p, "a", "count", "1000001")
		b.ReportMetric(float64(early)/(1<<20), "MiB-early")
		b.ReportMetric(float64(late)/(1<<20), "MiB-late")
		// Two bytes a call would show.
		if late-early > 1<<20 || hostLate-hostEarly > 1<<20 {
			b.Errorf("the guest grew from %d to %d bytes, and the host from %d to %d", early, late, hostEarly, hostLate)
		}
	}
}

// BenchmarkStart opens a sandbox and loads the stock bundle.
func BenchmarkStart(b *testing.B) {
	load(b, plugins.Stock(), Options{})
	for _, c := range [][2]string{{"warm", wasmtest.CacheDir(b)}, {"cold", ""}} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				s, err := New(b.Context(), Options{CacheDir: c[1]})
				must(b, err)
				_, err = s.Load(b.Context(), "stock", plugins.Stock())
				must(b, err)
				must(b, s.Close(b.Context()))
			}
		})
	}
}

// BenchmarkNewInstance calls for two tenants in turn, with room for one.
func BenchmarkNewInstance(b *testing.B) {
	p := bind(b, load(b, plugins.Stock(), Options{MaxInstances: 1}), Binding{Kind: abi.KindProvider, Name: "echo"})
	b.ReportAllocs()
	for tenants := [2]string{"a", "b"}; b.Loop(); tenants[0], tenants[1] = tenants[1], tenants[0] {
		wantAnswer(b, p, tenants[0], "hello", "hello")
	}
}
