package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/host/plugintest"
)

const (
	checkKeyValue  = "^A new ledger is empty$"
	checkPowerCut  = "^The very first admission survives a power cut that keeps only what was synced$"
	checkKill      = "^A key and its conflicts survive a kill$"
	checkAdmission = "^A new key admits a run$"
)

var buildSamples = guestBuilder("../../host/plugintest/testdata/samples")

// samplesWorkspace has the sample plugins as plugin.wasm.
func samplesWorkspace(t *testing.T) *workspace {
	t.Helper()
	wasm, err := buildSamples()
	if err != nil {
		t.Fatal(err)
	}
	w := newWorkspace(t, "")
	w.write("plugin.wasm", string(wasm))
	return w
}

// checkPlugin runs plugin test on one plugin, and returns its report and its exit status.
func checkPlugin(t *testing.T, w *workspace, args ...string) (plugin checkedPlugin, status int, output string) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), builtBinary(t), append([]string{"plugin", "test", "--json"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, userEnv(), &stderr
	stdout, _ := cmd.Output() // the status is read from ProcessState
	status = cmd.ProcessState.ExitCode()
	var report pluginCheckReport
	if err := json.Unmarshal(stdout, &report); err != nil || len(report.Plugins) != 1 || report.Verdict != pluginVerdicts[status] {
		t.Fatalf("exit status %d, with %v:\n%.500s\n%s", status, err, stdout, &stderr)
	}
	return report.Plugins[0], status, stderr.String()
}

func TestPluginTestOutcomes(t *testing.T) {
	t.Parallel()
	w := samplesWorkspace(t)
	w.write("mine.feature", "@plugin:lines\nFeature: F\nScenario: Mine\nWhen the task is \"a\"\nThen it sends GET \"/\\u001b\"")
	out := w.start("plugin", "test", "--plugin", "lines", "--run", "Mine|plain").exits(exitFailed, "provider lines: it does not pass")
	for _, want := range []string{"passed   lines: A plain task", "failed   lines: Mine", "mine.feature:3: it sends GET", "POST /ask", "1 passed, 1 failed"} {
		if !strings.Contains(out, want) || strings.Contains(out, "\x1b") {
			t.Errorf("want %q and no escape in:\n%s", want, out)
		}
	}
	w.start("plugin", "test", "--plugin", "tiny", "--run", "no such thing").exits(exitUsage, "no scenario matches")
	w.start("plugin", "test", "memory", "--run", "^No version is used again").exits(exitUnjudged, "none of the chosen scenarios applies")
	w.start("plugin", "test", "missing.wasm").exits(exitUsage, "there is no missing.wasm")
	w.write("text.wasm", "hello")
	w.start("plugin", "test", "text.wasm").exits(exitFailed, "not WebAssembly")

	if p, status, out := checkPlugin(t, w, "--plugin", "too-small", "--run", checkKeyValue+"|"+checkKill); status != exitFailed || p.Conformance != nil {
		t.Errorf("a ledger that fails the key-value contract must go no further:\n%s", out)
	}
	if p, status, out := checkPlugin(t, w, "journal", "--quick", "--run", checkKeyValue+"|"+checkKill); status != 0 || p.Conformance != nil || p.Count(plugintest.Passed) != 1 {
		t.Errorf("--quick must run the key-value contract alone:\n%s", out)
	}
}

func TestPluginTestMountsALedger(t *testing.T) {
	t.Parallel()
	w := samplesWorkspace(t)
	t.Run("volatile", func(t *testing.T) {
		p, status, out := checkPlugin(t, w, "memory", "--run", checkAdmission+"|"+checkKill+"|"+checkPowerCut)
		if status != 0 || p.Conformance.Count(conformance.Passed) != 1 || p.Conformance.Count(conformance.Inconclusive) != 2 || !strings.Contains(out, "is volatile") {
			t.Errorf("exit status %d:\n%s", status, out)
		}
	})
	for _, tt := range []struct {
		args []string
		want int
	}{
		{[]string{"sqlite"}, 0},
		{[]string{"journal"}, 0},
		{[]string{"--plugin", "tiny", "--plugin-config", `{"max_mib": 8}`}, 0},
		{[]string{"--plugin", "no-dir-sync"}, exitFailed},
		{[]string{"--plugin", "no-file-sync"}, exitFailed},
	} {
		t.Run(strings.Join(tt.args[:min(2, len(tt.args))], " "), func(t *testing.T) {
			p, status, out := checkPlugin(t, w, append(tt.args, "--run", checkPowerCut)...)
			if p.Conformance.Count(conformance.Inconclusive) == 1 && os.Getenv("CI") != "true" {
				if stock := len(tt.args) == 1; (status == 0) != stock || !strings.Contains(out, "not fully tested") {
					t.Fatalf("with no power cut, exit status %d:\n%s", status, out)
				}
				t.Skip(p.Conformance.Scenarios[0].Message)
			}
			want := map[int]conformance.Status{0: conformance.Passed, exitFailed: conformance.Failed}[tt.want]
			if status != tt.want || p.Conformance.Count(want) != 1 {
				t.Errorf("exit status %d, want %d:\n%s", status, tt.want, out)
			}
		})
	}
}

// The tiny ledger is the journal with the least limits, so it stands for both.
func TestPluginTestWholeProfiles(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("it takes minutes; set CI=true")
	}
	p, status, out := checkPlugin(t, samplesWorkspace(t), "--plugin", "tiny")
	if status != 0 || p.Conformance.Verdict != conformance.VerdictConformant {
		t.Errorf("exit status %d:\n%s", status, out)
	}
}
