// Package plugintest tests a plugin module in the real sandbox: each plugin
// against the contract for its kind, and then against its author's own cases.
// Both are Gherkin; docs/plugin-test.md describes them.
//
// It is what "holdfast plugin test" runs, except that the command goes on to
// mount a ledger in a host and run the conformance profiles.
package plugintest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
)

// ErrOptions is in the chain of an error about [Options], or about the files that they name.
var ErrOptions = errors.New("cannot test the plugin")

// Options say what to test. The zero value tests ./plugin.wasm.
type Options struct {
	// Module is the path of a .wasm file, or the name of a stock plugin.
	Module string
	// Plugin picks one of the module's plugins, as NAME or KIND/NAME.
	Plugin string
	// Config is the plugin's config, a JSON object. The default is made from its schema.
	Config string
	// Cases are feature files, or directories of them. The default is those
	// beside the module's file.
	Cases []string
	// Filter is a regular expression that picks scenarios by name.
	Filter string
	// DatabaseURL is the PostgreSQL database for a ledger that uses one. Each
	// scenario makes a schema of its own there, and drops it.
	DatabaseURL string

	// Limits and CacheDir are as in a host's config.
	Limits   config.Limits
	CacheDir string
	// Progress, if set, is called as each scenario finishes.
	Progress func(plugin string, s Scenario)
}

// A Report is the outcome of [Run].
type Report struct {
	// File is the module's path, or empty for a stock plugin.
	File    string   `json:"file,omitempty"`
	Digest  string   `json:"digest"`
	Plugins []Plugin `json:"plugins"`
}

// A Plugin has the results of one plugin.
type Plugin struct {
	Kind    abi.Kind `json:"kind"`
	Name    string   `json:"name"`
	Version string   `json:"version"`
	// Config is the one that it was tested with.
	Config string `json:"config,omitempty"`
	// Postgres is set for a ledger that keeps its data in PostgreSQL.
	Postgres bool `json:"postgres,omitempty"`
	// Volatile is set for a ledger that opened, and did not declare itself durable.
	Volatile  bool       `json:"volatile,omitempty"`
	Scenarios []Scenario `json:"scenarios"`
}

// A Status is the outcome of one scenario.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped" // it does not apply to the plugin
)

// A Scenario is the result of one scenario, or of one row of an outline.
type Scenario struct {
	Name string `json:"name"`
	// Source is its file and line.
	Source string `json:"source"`
	Status Status `json:"status"`
	// Step is where a scenario failed. Message says why, or why it was skipped.
	Step    string `json:"step,omitempty"`
	Message string `json:"message,omitempty"`
	// Log is the end of what the plugin logged and printed, if the scenario failed.
	Log string `json:"log,omitempty"`
}

// Count returns how many of the plugin's scenarios have the status.
func (p Plugin) Count(status Status) (n int) {
	for _, s := range p.Scenarios {
		if s.Status == status {
			n++
		}
	}
	return n
}

// ErrModule is in the chain of the error for a module that no host could load.
var ErrModule = errors.New("the module cannot be used")

// Run runs the scenarios. One that fails is not an error: see the report. An
// error is [ErrOptions] or [ErrModule], or else means that the test could not be
// finished; then the report has what was judged.
func Run(ctx context.Context, opts Options) (Report, error) {
	r, err := newRunner(ctx, opts)
	if err != nil {
		return Report{}, err
	}
	defer r.close()
	return r.runAll(ctx)
}

func (r *runner) runAll(ctx context.Context) (Report, error) {
	plans, err := r.plan()
	if err != nil {
		return Report{}, err
	}
	report := Report{File: r.file, Digest: r.module.Digest()}
	for _, plan := range plans {
		plugin, err := r.run(ctx, plan)
		report.Plugins = append(report.Plugins, plugin)
		if err != nil {
			return report, fmt.Errorf("the test was not finished: %w", err)
		}
	}
	return report, nil
}

// Test is [Run] for a Go test, with a subtest for the result of each scenario.
func Test(t *testing.T, opts Options) {
	t.Helper()
	report, err := Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(report.Plugins, func(p Plugin) bool { return len(p.Scenarios) > 0 }) {
		t.Fatalf("no scenario matches %q", opts.Filter)
	}
	for _, p := range report.Plugins {
		for _, s := range p.Scenarios {
			t.Run(fmt.Sprintf("%s/%s/%s", p.Kind, p.Name, s.Name), func(t *testing.T) {
				switch s.Status {
				case Failed:
					t.Errorf("%s: %s\n%s\n%s", s.Source, s.Step, s.Message, s.Log)
				case Skipped:
					t.Skip(s.Message)
				}
			})
		}
	}
}
