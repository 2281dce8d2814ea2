package plugintest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

// options allow for a busy machine.
func options(t *testing.T, module string) Options {
	return Options{Module: module, CacheDir: wasmtest.CacheDir(t), Limits: config.Limits{PluginCall: config.Duration(time.Minute)}}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func build(t *testing.T, pkg string) string {
	t.Helper()
	return write(t, t.TempDir(), "plugin.wasm", string(wasmtest.Build(t, pkg)))
}

// load returns a runner for several tries, since a load takes longer than most of them.
func load(t *testing.T, module string) *runner {
	t.Helper()
	r, err := newRunner(t.Context(), options(t, module))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.close)
	return r
}

// try is Run on a loaded module, with other options for what to test.
func (r *runner) try(t *testing.T, opts Options) (Report, error) {
	if opts.Module != "" {
		r.Module = opts.Module
	}
	r.Plugin, r.Config, r.Cases, r.Filter, r.DatabaseURL = opts.Plugin, opts.Config, opts.Cases, opts.Filter, opts.DatabaseURL
	return r.runAll(t.Context())
}

// scenarios returns the results of a try, which must have some.
func (r *runner) scenarios(t *testing.T, opts Options) []Scenario {
	t.Helper()
	report, err := r.try(t, opts)
	if err != nil {
		t.Fatal(err)
	}
	if len(report.Plugins) != 1 || len(report.Plugins[0].Scenarios) == 0 {
		t.Fatalf("want the scenarios of one plugin, got %+v", report)
	}
	return report.Plugins[0].Scenarios
}

func wantPassed(t *testing.T, scenarios []Scenario) {
	t.Helper()
	for _, s := range scenarios {
		if s.Status != Passed {
			t.Errorf("%s: %s %s at %q: %s", s.Source, s.Name, s.Status, s.Step, s.Message)
		}
	}
}

func wantFailed(t *testing.T, scenarios []Scenario, reason string) {
	t.Helper()
	for _, s := range scenarios {
		if s.Status != Failed || !strings.Contains(s.Message, reason) {
			t.Errorf("%s: %s, with %q; want a failure with %q", s.Name, s.Status, s.Message, reason)
		}
	}
}
