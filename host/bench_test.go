package host_test

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

// BenchmarkRuns measures whole runs over HTTP: 1 KiB admitted, echoed by the
// Wasm provider, and stored in SQLite with full sync. The callers share the process.
func BenchmarkRuns(b *testing.B) {
	cfg := config.Default()
	cfg.DataDir, cfg.CacheDir = b.TempDir(), wasmtest.CacheDir(b)
	h, err := host.Open(b.Context(), cfg, host.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer h.Close(context.Background())
	server := httptest.NewServer(h.As(client).Handler())
	defer server.Close()
	server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 64

	body := `{"agent":"echo","task":"` + strings.Repeat("sixteen bytes.. ", 64) + `"}`
	run := func(b *testing.B, key string) {
		req, _ := http.NewRequest(http.MethodPost, server.URL+"/v1/runs?wait=30s", strings.NewReader(body))
		req.Header.Set("Idempotency-Key", key)
		resp, err := server.Client().Do(req)
		if err != nil {
			b.Error(err)
			return
		}
		defer resp.Body.Close()
		if reply, err := io.ReadAll(resp.Body); err != nil || !strings.Contains(string(reply), `"succeeded"`) {
			b.Errorf("%s, %v", reply, err)
		}
	}
	crowd := func(replay bool) func(*testing.B) {
		return func(b *testing.B) {
			b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for key := rand.Text(); pb.Next(); run(b, key) {
					if !replay {
						key = rand.Text()
					}
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
		}
	}
	b.Run("alone", func(b *testing.B) {
		for b.Loop() {
			run(b, rand.Text())
		}
	})
	b.Run("fresh", crowd(false))
	b.Run("replay", crowd(true))
}
