package plugintest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestStockPluginsPass(t *testing.T) {
	t.Parallel()
	r := load(t, "echo")
	for _, info := range r.module.Plugins() {
		t.Run(nameOf(info), func(t *testing.T) {
			opts := Options{Module: nameOf(info)}
			if info.Name == "postgres" {
				opts.DatabaseURL = pgtest.New(t).Database(t)
				defer pgtest.Exec(t, opts.DatabaseURL,
					`DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname LIKE 'holdfast%'), 'a schema was left'; END $$`)
			}
			report, err := r.try(t, opts)
			if err != nil {
				t.Fatal(err)
			}
			for _, p := range report.Plugins {
				volatile := p.Name == "memory"
				if p.Volatile != volatile || p.Count(Passed) < 20 {
					t.Errorf("volatile is %t, and %d scenarios passed", p.Volatile, p.Count(Passed))
				}
				for _, s := range p.Scenarios {
					if !volatile || s.Status != Skipped || !strings.Contains(s.Name, "restart") {
						wantPassed(t, []Scenario{s})
					}
				}
			}
		})
	}
}

func TestInAGoTest(t *testing.T) {
	t.Parallel()
	opts := options(t, "memory")
	opts.Filter = "is empty|No version"
	Test(t, opts)
}

func TestUnusableModules(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, tt := range []struct {
		module string
		is     error
		says   string
	}{
		{"", ErrOptions, "there is no plugin.wasm; make it with holdfast plugin build"},
		{dir, ErrOptions, "is a directory; name the module"},
		{write(t, dir, "text.wasm", "hello"), ErrModule, "not WebAssembly"},
	} {
		if _, err := Run(t.Context(), options(t, tt.module)); !errors.Is(err, tt.is) || !strings.Contains(err.Error(), tt.says) {
			t.Errorf("%q: got %v, want an error with %q", tt.module, err, tt.says)
		}
	}
}

func TestAnInterruptedRunJudgesNoMore(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := options(t, "provider/openai")
	opts.Progress = func(string, Scenario) { cancel() }
	report, err := Run(ctx, opts)
	if !errors.Is(err, context.Canceled) || len(report.Plugins[0].Scenarios) != 1 {
		t.Errorf("got %v and %+v", err, report)
	}
}

func TestLedgersAreKeptInTemporaryDirectories(t *testing.T) {
	r, temp := load(t, "journal"), t.TempDir()
	setTemp := func(dir string) { t.Setenv("TMPDIR", dir); t.Setenv("TMP", dir) }
	setTemp(temp)
	wantPassed(t, r.scenarios(t, Options{Filter: "put, replaced"}))
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("it left %v (%v)", left, err)
	}

	setTemp(filepath.Join(temp, "missing"))
	if report, err := r.try(t, Options{Filter: "put, replaced"}); err == nil || report.Plugins[0].Count(Failed) > 0 {
		t.Errorf("a missing directory is not the plugin's fault, but got %v and %+v", err, report)
	}
}
