package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/conformance"
)

func TestConform(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the binary and starts it some hundred times")
	}
	binary := filepath.Join(t.TempDir(), "holdfast.exe") // Windows needs the suffix, and the others bear it
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, out)
	}
	t.Run("Holdfast conforms", func(t *testing.T) { testHoldfastConforms(t, binary) })
	t.Run("a weakened Holdfast does not", func(t *testing.T) { testWeakenedHoldfastFails(t, binary) })
	t.Run("exit statuses", func(t *testing.T) { testConformExitStatuses(t, binary) })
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

func testHoldfastConforms(t *testing.T, binary string) {
	dir := t.TempDir()
	status, output := runConformBinary(t, binary, "--report", dir)
	if status != 0 {
		t.Fatalf("exit status %d:\n%s", status, output)
	}
	data, err := os.ReadFile(filepath.Join(dir, "report.json"))
	if err != nil {
		t.Fatal(err)
	}
	var r conformance.Report
	if err := json.Unmarshal(data, &r); err != nil {
		t.Fatal(err)
	}
	if r.Verdict != conformance.VerdictConformant || r.Count(conformance.Passed) < 60 || r.Count(conformance.NotClaimed) > 0 {
		t.Errorf("the verdict is %s:\n%s", r.Verdict, output)
	}
	junit, err := os.ReadFile(filepath.Join(dir, "junit.xml"))
	if n := bytes.Count(junit, []byte("<testcase ")); err != nil || n != len(r.Scenarios) {
		t.Errorf("junit.xml has %d of %d scenarios (%v)", n, len(r.Scenarios), err)
	}
}

// testWeakenedHoldfastFails breaks each promise by serving something other
// than the set-up, and expects the scenario for that promise to notice.
func testWeakenedHoldfastFails(t *testing.T, binary string) {
	type setup = conformance.Setup
	wipe := func(s *setup) error { return os.RemoveAll(s.DataDir) }
	for scenario, weaken := range map[string]func(*setup) error{
		"A key and its conflicts survive a kill":          wipe,
		"Seals survive a kill straight after their reply": wipe,
		"A once call that was in flight is never sent again when the server is killed": func(s *setup) error {
			s.Tools = slices.Clone(s.Tools)
			for i := range s.Tools {
				s.Tools[i].Effect = "keyed"
			}
			return nil
		},
		"A secret is not stored even while its run is under way": func(s *setup) error {
			s.Secrets = s.Secrets[:2] // the credentials alone
			return nil
		},
	} {
		r, err := conformance.Run(t.Context(), conformance.Options{
			Command: []string{binary, "serve"},
			Filter:  "^" + scenario + "$",
			Prepare: func(s setup, dir string) ([]string, error) {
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
		{[]string{"--profile", "seals"}, exitUsage, "choose from admission, recovery, seal, redaction"},
		{[]string{"server"}, exitUsage, "holdfast conform -- server"},
		{[]string{"--"}, exitUsage, "no command follows"},
		{[]string{"--", binary, "--help"}, exitUnjudged, "exited before it was ready"},
	} {
		if status, output := runConformBinary(t, binary, c.args...); status != c.status || !strings.Contains(output, c.output) {
			t.Errorf("conform %q: got the status %d; want %d and %q in:\n%s", c.args, status, c.status, c.output, output)
		}
	}
}

func TestAPartialVerdictNeedsConsent(t *testing.T) {
	r := conformance.Report{Verdict: conformance.VerdictPartial}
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
