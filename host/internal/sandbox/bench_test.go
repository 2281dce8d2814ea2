package sandbox

import (
	"strings"
	"testing"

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
