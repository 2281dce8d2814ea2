package broken_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/internal/disk"
)

const example = "../example/server.py"

func TestEveryVariantIsCaught(t *testing.T) {
	python := findPython(t)
	for _, r := range readTable(t) {
		t.Run(r.variant, func(t *testing.T) {
			t.Parallel()
			if r.needsDisk {
				needDisk(t)
			}
			report := run(t, conformance.Options{
				Command: python("serve.py", r.variant),
				Filter:  only(r),
				// A variant that leaves a run stuck is caught when this runs out.
				Patience: 10 * time.Second,
			})
			if len(report.Scenarios) != 1 {
				t.Fatalf("%d scenarios are named %q, want 1", len(report.Scenarios), r.scenario)
			}
			s := report.Scenarios[0]
			if !slices.Contains(s.Requirements, r.requirement) {
				t.Errorf("the scenario checks %v, not %s", s.Requirements, r.requirement)
			}
			want(t, s, conformance.Failed)
			if failure := s.Step + "\n" + s.Message; !strings.Contains(failure, r.evidence) {
				t.Errorf("caught for another reason: want %q in\n%s", r.evidence, failure)
			}
		})
	}
}

// A failure says something of a variant only if the example passes there.
func TestTheExamplePassesWhereVariantsFail(t *testing.T) {
	python := findPython(t)
	report := run(t, conformance.Options{Command: python(example), Filter: only(readTable(t)...)})
	for _, s := range report.Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			if s.Status == conformance.Inconclusive {
				needDisk(t)
			}
			want(t, s, conformance.Passed)
		})
	}
	for _, p := range report.Profiles {
		if !slices.ContainsFunc(report.Scenarios, func(s conformance.Scenario) bool { return s.Profile == p.Name }) {
			t.Errorf("no variant is caught by the profile %s", p.Name)
		}
	}
}

// Only the disk shows this variant's bug, so without one RED-6 must stay open.
func TestAScrubbedSecretDoesNotPassWithoutTheDisk(t *testing.T) {
	report := run(t, conformance.Options{Command: findPython(t)("serve.py", "secret-scrubbed-later"), Filter: "^RED-6$", NoDisk: true})
	if report.Count(conformance.Inconclusive) == 0 {
		t.Errorf("every scenario was judged:\n%s", report.Summary())
	}
}

func TestTheExampleIsConformant(t *testing.T) {
	python := findPython(t)
	if !inCI() {
		t.Skip("the whole suite is too slow for every run: set CI=true to include it")
	}
	report := run(t, conformance.Options{Command: python(example)})
	for _, s := range report.Scenarios {
		if s.Status != conformance.Passed && s.Status != conformance.NotClaimed {
			t.Errorf("%s: %s\n%s\n%s\n%s", s.Name, s.Status, s.Step, s.Message, s.Output)
		}
	}
	if report.Verdict != conformance.VerdictConformant {
		t.Errorf("the verdict is %s", report.Verdict)
	}
}

// only returns a filter for the rows' scenarios.
func only(rows ...row) string {
	var names []string
	for _, r := range rows {
		names = append(names, regexp.QuoteMeta(r.scenario))
	}
	return "^(" + strings.Join(names, "|") + ")$"
}

func run(t *testing.T, opts conformance.Options) conformance.Report {
	t.Helper()
	opts.Claims = []string{"keyed-tools", "retries"}
	opts.Seed = 1
	report, err := conformance.Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// want ends the test unless the scenario has the status.
func want(t *testing.T, s conformance.Scenario, status conformance.Status) {
	t.Helper()
	if s.Status != status {
		t.Fatalf("%q is %s, want %s\n%s\n%s\n%s", s.Name, s.Status, status, s.Step, s.Message, s.Output)
	}
}

// findPython returns a maker of commands that run a script.
func findPython(t *testing.T) func(args ...string) []string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the example syncs a directory, which Windows cannot")
	}
	// The tests start Python hundreds of times, so they go past any version manager's shim.
	const where = "import sys; print(sys.executable); sys.exit(sys.version_info < (3, 11))"
	path, err := exec.CommandContext(t.Context(), "python3", "-c", where).Output()
	if err != nil {
		unavailable(t, "needs python3, version 3.11 or later: "+err.Error())
	}
	// Go's test cache notices a change only in files that the test itself looks at.
	for _, pattern := range []string{"*.py", "variants/*.py", "../example/*.py"} {
		sources, _ := filepath.Glob(pattern)
		for _, source := range sources {
			if _, err := os.Stat(source); err != nil {
				t.Fatal(err)
			}
		}
	}
	// -B writes no bytecode into the tree, and -S leaves only the standard library.
	return func(args ...string) []string {
		return append([]string{strings.TrimSpace(string(path)), "-B", "-S"}, args...)
	}
}

func needDisk(t *testing.T) {
	t.Helper()
	if err := disk.Available(); err != nil {
		unavailable(t, err.Error())
	}
}

func unavailable(t *testing.T, reason string) {
	t.Helper()
	if inCI() {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func inCI() bool { return os.Getenv("CI") == "true" }
