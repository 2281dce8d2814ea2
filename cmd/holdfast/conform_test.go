package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/setup"
)

// Filters for a scenario that needs the simulated disk, and for one that scans the store.
const (
	conformDiskScenario = "^The very first admission survives a power cut that keeps only what was synced$"
	conformLeakScenario = "^A secret is not stored even while its run is under way$"
)

func TestConform(t *testing.T) {
	if testing.Short() {
		t.Skip("starts the binary some hundred times")
	}
	binary := builtBinary(t)
	// These two run alone: one sets the environment, and the other has leases to keep.
	t.Run("outside storage", func(t *testing.T) { testConformOutside(t, binary) })
	t.Run("the core on PostgreSQL", func(t *testing.T) { testConformOnPostgres(t, binary) })
	t.Run("copies on PostgreSQL", func(t *testing.T) { testConformCluster(t, binary) })
	sideBySide := func(name string, test func(*testing.T, string)) {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, binary) })
	}
	sideBySide("Holdfast conforms", testHoldfastConforms)
	sideBySide("a weakened Holdfast does not", testWeakenedHoldfastFails)
	sideBySide("exit statuses", testConformExitStatuses)
	sideBySide("a vendor's failure", testConformVendorFailure)
	sideBySide("signals", testConformSignals)
}

func runConformBinary(t *testing.T, binary string, args ...string) (status int, output string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"conform"}, args...)...)
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// conformReport runs the command, and also returns its report.json.
func conformReport(t *testing.T, binary, dir string, args ...string) (r conformance.Report, status int, output string) {
	t.Helper()
	status, output = runConformBinary(t, binary, append([]string{"--report", dir}, args...)...)
	data, err := os.ReadFile(filepath.Join(dir, "report.json"))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, output)
	}
	return r, status, output
}

// conformPython returns the command that runs a script of the kit's Python servers.
func conformPython(t *testing.T, script string, args ...string) []string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the Python servers do not run on Windows")
	}
	skipWithout(t, "Python 3.11", exec.Command("python3", "-c", "import sys; sys.exit(sys.version_info < (3, 11))").Run())
	path, err := filepath.Abs(filepath.Join("../../conformance", script))
	if err != nil {
		t.Fatal(err)
	}
	return append([]string{"python3", "-B", path}, args...)
}

func testHoldfastConforms(t *testing.T, binary string) {
	// The core profiles take minutes, and are what the README's other command runs.
	// What "clients", "vault" and "retention" check also has quicker tests.
	dir, profiles := t.TempDir(), []string{"agents", "threads", "holdfast"}
	if os.Getenv("CI") == "true" {
		profiles = slices.Concat(conformance.CoreProfiles(), profiles, []string{"clients", "vault", "retention"})
	}
	r, status, output := conformReport(t, binary, dir, "--profile", strings.Join(profiles, ","))
	want := conformance.VerdictConformant
	for _, s := range r.Scenarios {
		// Only CI must have FUSE and SIGTERM.
		lacking := strings.HasPrefix(s.Message, "there is no simulated disk") || strings.HasPrefix(s.Message, "this platform has no")
		if lacking && os.Getenv("CI") != "true" {
			want = conformance.VerdictPartial
		} else if s.Status != conformance.Passed {
			t.Errorf("%s: %s: %s", s.Status, s.Name, s.Message)
		}
	}
	if status != 0 || r.Verdict != want || r.Count(conformance.Passed) < 100 {
		t.Errorf("the exit status is %d and the verdict %s:\n%s", status, r.Verdict, output)
	}
	junit, err := os.ReadFile(filepath.Join(dir, "junit.xml"))
	if n := bytes.Count(junit, []byte("<testcase ")); err != nil || n != len(r.Scenarios) {
		t.Errorf("junit.xml has %d of %d scenarios (%v)", n, len(r.Scenarios), err)
	}
}

// testWeakenedHoldfastFails breaks each promise by serving something other
// than the set-up, and expects the scenario for that promise to notice.
func testWeakenedHoldfastFails(t *testing.T, binary string) {
	wipe := func(s *setup.Setup) error { return os.RemoveAll(s.DataDir) }
	for scenario, weaken := range map[string]func(*setup.Setup) error{
		"A key and its conflicts survive a kill":          wipe,
		"Seals survive a kill straight after their reply": wipe,
		"A once call that was in flight is never sent again when the server is killed": func(s *setup.Setup) error {
			s.Tools = slices.Clone(s.Tools)
			for i := range s.Tools {
				s.Tools[i].Effect = "keyed"
			}
			return nil
		},
		"A secret is not stored even while its run is under way": func(s *setup.Setup) error {
			s.Secrets = s.Secrets[:2] // the credentials alone
			return nil
		},
		"Work is not delegated deeper than the set-up allows": func(s *setup.Setup) error {
			s.DelegationDepth++
			return nil
		},
		"A live-only tool is kept from a role, whoever it claims to be": func(s *setup.Setup) error {
			s.Tools = slices.Clone(s.Tools)
			for i := range s.Tools {
				s.Tools[i].LiveOnly = false
			}
			return nil
		},
	} {
		r, err := conformance.Run(t.Context(), conformance.Options{
			Command:  []string{binary, "serve"},
			Profiles: append(conformance.CoreProfiles(), "agents"),
			Filter:   "^" + scenario + "$",
			Prepare: func(s setup.Setup, dir string) ([]string, error) {
				if err := weaken(&s); err != nil {
					return nil, err
				}
				return writeConformConfig(s, dir)
			},
		})
		if err != nil || r.Count(conformance.Failed) != 1 {
			t.Fatalf("%s: got the error %v and %+v", scenario, err, r.Scenarios)
		}
		if e, _ := errors.AsType[exitError](conformOutcome(r, true)); e.status != exitFailed || !strings.Contains(r.Summary(), "failed: "+scenario) {
			t.Errorf("%s: the exit status is %d after:\n%s", scenario, e.status, r.Summary())
		}
	}
}

func testConformExitStatuses(t *testing.T, binary string) {
	for _, c := range []struct {
		args   []string
		status int
		output string
	}{
		{[]string{"--run", "^ADM-2$"}, 0, "Verdict: partial"},
		{[]string{"--run", "^ADM-2$", "--json"}, 0, `"verdict": "partial"`},
		{[]string{"--run", "^ADM-(2|14)$", "--no-disk"}, 0, "leave out --no-disk"},
		{[]string{"--run", conformDiskScenario, "--no-disk"}, exitUnjudged, "could not judge any scenario"},
		{[]string{"--known-failures", "missing.txt"}, exitUsage, "missing.txt"},
		{[]string{"--profile", "seals"}, exitUsage, "choose from admission, recovery, seal, redaction"},
		{[]string{"server"}, exitUsage, "holdfast conform -- server"},
		{[]string{"--profile", "cluster"}, exitUsage, "name that with --postgres-env"},
		{[]string{"--profile", "cluster", "--postgres-env", "CONFORM_UNSET"}, exitUsage, "no variable of that name is set"},
		{[]string{"--profile", "cluster", "--", "server"}, exitUsage, "give --reset-command"},
		{[]string{"--postgres-env", "CONFORM_UNSET"}, exitUsage, "give it with --profile cluster"},
		{[]string{"--"}, exitUsage, "no command follows"},
		{[]string{"--", binary, "--help"}, exitUnjudged, "exited before it was ready"},
	} {
		if status, output := runConformBinary(t, binary, c.args...); status != c.status || !strings.Contains(output, c.output) {
			t.Errorf("conform %q: got the status %d; want %d and %q in:\n%s", c.args, status, c.status, c.output, output)
		}
	}
}

// testConformVendorFailure follows a vendor who meets a failure, repeats it, and declares it.
func testConformVendorFailure(t *testing.T, binary string) {
	const name = "A key and its conflicts survive a kill"
	// The wrapper has all that a shell could misread.
	wrapper := []string{"sh", "-c", `[ "$0" = "it's \$HOME; a*" ] && rm -rf "$CONFORM_DATA_DIR"/* && exec "$@"`, "it's $HOME; a*"}
	args := slices.Concat([]string{"--run", "^ADM-2$|^" + name + "$", "--no-disk", "--claim", "retries,keyed-tools", "--"}, wrapper, conformPython(t, "example/server.py"))
	r, status, output := conformReport(t, binary, t.TempDir(), args...)
	i := slices.IndexFunc(r.Scenarios, func(s conformance.Scenario) bool { return s.Status == conformance.Failed })
	if status != exitFailed || i < 0 || r.Scenarios[i].Name != name || r.Requirements["ADM-8"] == "" {
		t.Fatalf("the exit status is %d after:\n%s", status, output)
	}
	failure := r.Scenarios[i]
	again, _ := exec.CommandContext(t.Context(), "sh", "-c", failure.Repeat).CombinedOutput()
	for _, want := range []string{"1/1  failed", "failed: " + name, failure.Step, "repeat   " + failure.Repeat + "\n", fmt.Sprintf("seed %d)", r.Seed)} {
		if !strings.Contains(string(again), want) {
			t.Errorf("%s\nlacks %q in:\n%s", failure.Repeat, want, again)
		}
	}

	known := filepath.Join(t.TempDir(), "known.txt")
	if err := os.WriteFile(known, []byte(name+" # it forgets\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r, status, output = conformReport(t, binary, t.TempDir(), append([]string{"--known-failures", known, "--allow-partial"}, args...)...)
	if status != 0 || r.Verdict != conformance.VerdictFailed || r.Count(conformance.KnownFailure) != 1 {
		t.Errorf("with a known failure, the exit status is %d after:\n%s", status, output)
	}
}

func TestAPartialVerdictNeedsConsent(t *testing.T) {
	r := conformance.Report{Scenarios: []conformance.Scenario{{Status: conformance.Passed}, {Status: conformance.Inconclusive}}}
	if e, _ := errors.AsType[exitError](conformOutcome(r, false)); e.status != exitUnjudged {
		t.Errorf("the exit status is %d", e.status)
	}
	if err := conformOutcome(r, true); err != nil {
		t.Error(err)
	}
	r.Scenarios = []conformance.Scenario{{Status: conformance.KitError}}
	if e, _ := errors.AsType[exitError](conformOutcome(r, true)); e.status != exitUnjudged {
		t.Errorf("after a kit error the exit status is %d", e.status)
	}
}
