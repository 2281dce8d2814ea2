package host

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

// BenchmarkAdmissionDuringSweep has 16 callers run 1 KiB tasks to their end on
// SQLite: first to fill the ledger, and then while a sweep empties it of those.
func BenchmarkAdmissionDuringSweep(b *testing.B) {
	const oldRuns = 10_000
	for b.Loop() {
		cfg := config.Config{
			DataDir: b.TempDir(), CacheDir: wasmtest.CacheDir(b),
			Providers: map[string]config.Provider{"echo": {Plugin: config.Plugin{Source: "echo"}}},
			Agents:    map[string]config.Agent{"echo": {Provider: "echo"}},
		}.WithDefaults()
		var begun atomic.Int64
		last, _ := measureAdmission(b, cfg, "quiet", func(*Client) bool { return begun.Add(1) > oldRuns })

		cfg.Retention.Runs = config.Duration(time.Nanosecond)
		var swept atomic.Bool
		_, took := measureAdmission(b, cfg, "sweep", func(c *Client) bool {
			if begun.Add(1)%32 == 0 {
				if _, err := c.Get(b.Context(), last); api.CodeOf(err) == api.CodeRunExpired {
					swept.Store(true)
				}
			}
			return swept.Load()
		})
		b.ReportMetric(oldRuns/took.Seconds(), "expired/s")
	}
}

// measureAdmission opens a host with no check of its config, and returns the id of its last run.
func measureAdmission(b *testing.B, cfg config.Config, name string, done func(*Client) bool) (last string, took time.Duration) {
	h := &Host{grace: time.Minute, secrets: redact.NewSource()}
	if err := h.open(b.Context(), cfg, Options{}); err != nil {
		b.Fatal(err)
	}
	defer h.Close(context.Background())
	var (
		callers sync.WaitGroup
		mu      sync.Mutex
		waits   []time.Duration
	)
	c, task, start := h.As(api.Caller{Tenant: "acme", Subject: "app", Role: api.RoleClient}), strings.Repeat("x", 1024), time.Now()
	for range 16 {
		callers.Go(func() {
			for !done(c) {
				sent := time.Now()
				run, err := c.Submit(b.Context(), api.Submission{Key: rand.Text(), Agent: "echo", Task: task})
				wait := time.Since(sent)
				if err == nil {
					_, err = c.Wait(b.Context(), run.ID)
				}
				if err != nil {
					b.Error(err)
					return
				}
				mu.Lock()
				waits, last = append(waits, wait), max(last, run.ID)
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	if took = time.Since(start); b.Failed() {
		b.FailNow()
	}
	slices.Sort(waits)
	b.ReportMetric(float64(len(waits))/took.Seconds(), name+"-runs/s")
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, name+"-p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, name+"-p99-ms")
	return last, took
}
