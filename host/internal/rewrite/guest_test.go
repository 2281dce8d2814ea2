package rewrite

import (
	"math"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	w "github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/plugins"
)

// workloads are the exports of testdata/work.
var workloads = []string{"json", "sort", "hash", "copy", "recurse"}

func goGuests(t testing.TB) (before, after api.Module) {
	t.Helper()
	wasm := w.Build(t, "./testdata/work")
	rt := newRuntime(t, wazero.NewRuntimeConfig())
	return instantiate(t, rt, wasm, func() {}), instantiate(t, rt, rewritten(t, wasm), func() {})
}

func TestGoGuestComputesTheSame(t *testing.T) {
	before, after := goGuests(t)
	for _, name := range workloads {
		for seed := range uint64(3) {
			want, err := before.ExportedFunction(name).Call(t.Context(), seed)
			must(t, err)
			got, err := after.ExportedFunction(name).Call(t.Context(), seed)
			if err != nil || got[0] != want[0] || want[0] == 0 {
				t.Errorf("%s(%d) = %v, %v; want %v", name, seed, got, err, want)
			}
		}
	}
}

// BenchmarkSlowdown runs guest code as it came and as rewritten, in turns, and
// compares the best times, which other work on the machine disturbs least.
func BenchmarkSlowdown(b *testing.B) {
	const target = 1.3
	compare := func(b *testing.B, before, after api.Function, arg uint64) {
		best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
		for b.Loop() {
			for i, f := range []api.Function{before, after} {
				start := time.Now()
				_, err := f.Call(b.Context(), arg)
				must(b, err)
				best[i] = min(best[i], time.Since(start))
			}
		}
		slowdown := float64(best[1]) / float64(best[0])
		b.ReportMetric(slowdown, "x")
		if slowdown > target {
			b.Errorf("%.2f times slower, and the target is %v", slowdown, target)
		}
	}
	before, after := goGuests(b)
	for _, name := range workloads {
		b.Run(name, func(b *testing.B) { compare(b, before.ExportedFunction(name), after.ExportedFunction(name), 1) })
	}
	// A loop as C or Rust would compile it, which Go never makes so tight.
	b.Run("tight", func(b *testing.B) {
		rt := newRuntime(b, wazero.NewRuntimeConfig())
		wasm := single(countdown(op(w.OpLocalGet, 0, w.OpLocalGet, 0, w.OpLoad8, 0, 0), w.Const32(1), op(w.OpAdd, w.OpStore8, 0, 0)))
		compare(b, instantiate(b, rt, wasm, func() {}).ExportedFunction("f"),
			instantiate(b, rt, rewritten(b, wasm), func() {}).ExportedFunction("f"), 1<<18)
	})
}

func BenchmarkModule(b *testing.B) {
	b.SetBytes(int64(len(plugins.Stock())))
	b.ReportAllocs()
	for b.Loop() {
		rewritten(b, plugins.Stock())
	}
}
