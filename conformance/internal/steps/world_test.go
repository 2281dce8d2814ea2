package steps

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/target"
	"github.com/holdfast/holdfast/conformance/setup"
)

// play runs the steps against a fake with the habit.
func play(t *testing.T, habit string, options target.Options, steps ...string) (w *World, end Ending) {
	t.Helper()
	if !options.NoDisk {
		if err := disk.Available(); err != nil && (os.Getenv("CI") != "true" || runtime.GOOS != "linux") {
			t.Skip(err)
		}
	}
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	w = NewWorld(Config{
		Command: func(setup.Setup, string) ([]string, error) { return []string{executable, fakeArgument, habit}, nil },
		Target:  options, Seed: 1, Patience: time.Minute,
	})
	feature := "Feature: f\nScenario: s\n* " + strings.Join(steps, "\n* ")
	godog.TestSuite{
		Options: &godog.Options{FeatureContents: []godog.Feature{{Name: "f.feature", Contents: []byte(feature)}}, Strict: true, Format: "progress", Output: io.Discard},
		ScenarioInitializer: func(sc *godog.ScenarioContext) {
			w.Register(sc)
			sc.Before(func(ctx context.Context, _ *godog.Scenario) (context.Context, error) { return ctx, w.Open(ctx, "") })
			sc.After(func(ctx context.Context, _ *godog.Scenario, stepErr error) (context.Context, error) {
				err = stepErr
				return ctx, nil
			})
		},
	}.Run()
	return w, w.Close(err)
}

func checkEnding(t *testing.T, end Ending, status Status, message string) {
	t.Helper()
	if got := StatusOf(end.Err); got != status || !strings.Contains(fmt.Sprint(end.Err), message) {
		t.Errorf("got %s, %v; want %s, %q", got, end.Err, status, message)
	}
}

func TestSweeps(t *testing.T) {
	const cut = "a power cut that keeps only what was synced"
	for _, c := range []struct {
		habit, fault string
		noDisk       bool
		status       Status
		message      string
		rounds       int
		modes        []string
	}{
		{"is careful", cut, false, Passed, "", 2, []string{modeHeldSync, modeKill, modePowerCut}},
		{"is careful", "lasting ENOSPC", false, Passed, "", 2, []string{modeENOSPC, modeKill, modePowerCut}},
		{"uses O_SYNC", cut, false, Passed, "", 2, nil},
		{"exits on an error", "one EIO", false, Passed, "", 2, nil},
		{"hangs on an error", "one EIO", false, Passed, "", 2, nil},
		{"never syncs", cut, false, Failed, "the agent was sealed", 0, nil},
		{"trusts a second sync", "one EIO", false, Failed, "the agent was sealed", 1, nil},
		{"ignores the directory's error", "one EIO", false, Failed, "with the fault at sync 2", 2, nil},
		{"never syncs", "a kill", false, Inconclusive, "the fault never struck", 0, []string{modeKill}},
		{"is careful", cut, true, Inconclusive, "no simulated disk", 0, []string{}},
	} {
		t.Run(c.habit+", under "+c.fault, func(t *testing.T) {
			t.Parallel()
			steps := []string{"the first sync from now on meets " + c.fault, `the operator seals agent "assistant"`, "the work goes on until the fault strikes"}
			if !strings.HasPrefix(c.fault, "a ") {
				steps = append(steps, "the server loses power and keeps only what was synced")
			}
			steps = append(steps, "the server is started", "no answer has been taken back", "the same holds for every later one")
			w, end := play(t, c.habit, target.Options{NoDisk: c.noDisk}, steps...)
			checkEnding(t, end, c.status, c.message)
			if len(w.sweep.struck) != c.rounds || c.modes != nil && !slices.Equal(end.FaultModes, c.modes) {
				t.Errorf("the fault struck at %q, with the modes %q; want %d rounds and %q", w.sweep.struck, end.FaultModes, c.rounds, c.modes)
			}
		})
	}
}

func TestAReplyThatIsCheckedMayBeSlowAfterADiskError(t *testing.T) {
	_, end := play(t, "is slow to refuse", target.Options{}, "the first directory sync from now on meets one EIO",
		`the operator seals agent "assistant"`, `the reply is 503 "storage_failed"`, "the work goes on until the fault strikes")
	checkEnding(t, end, Passed, "")
}

func TestTheScan(t *testing.T) {
	for _, c := range []struct {
		habit   string
		noDisk  bool
		status  Status
		message string
	}{
		{"is careful", false, Passed, ""},
		{"is careful", true, Passed, ""},
		{"keeps secrets", true, Failed, "model_key, as plain text, in the file 1"},
		{"names files by task", true, Failed, "in the name of the file"},
		{"scrubs secrets", false, Failed, "in what was once written to 1"},
		{"scrambles its store", true, Inconclusive, "cannot read the store"},
	} {
		t.Run(c.habit, func(t *testing.T) {
			t.Parallel()
			_, end := play(t, c.habit, target.Options{NoDisk: c.noDisk},
				`the client has started run "A" of task "{model_key}" on agent "assistant"`, "no secret is left behind")
			checkEnding(t, end, c.status, c.message)
		})
	}
}
