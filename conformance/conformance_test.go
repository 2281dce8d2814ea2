package conformance

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/steps"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

const plainScenario = "^A new key admits a run$"

// checkNoneLeft fails if a fake that was started still runs. Only Linux can
// tell a live process from one that nobody has reaped.
func checkNoneLeft(t *testing.T, pidDir string) {
	t.Helper()
	pids, err := os.ReadDir(pidDir)
	if err != nil || runtime.GOOS != "linux" {
		return
	}
	for _, pid := range pids {
		// A killed process loses its command line when it is next scheduled.
		for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			if line, _ := os.ReadFile(filepath.Join("/proc", pid.Name(), "cmdline")); !strings.Contains(string(line), pidDir) {
				break
			}
			if time.Since(start) > 10*time.Second {
				t.Fatalf("process %s is still running", pid.Name())
			}
		}
	}
}

func TestScenariosJudgeAServer(t *testing.T) {
	for _, c := range []struct {
		fault, filter string
		want          Status
		message       string
	}{
		{"forgets", plainScenario, Passed, ""},
		{"forgets", "^Repeats that race", Failed, "sees 0 such runs, not 1"},
		{"forgets", "^A key and its conflicts survive", Failed, "already admitted"},
		{"is a wrapper", "^A repeat replays when the agent is gone", Failed, "already admitted"},
		{"forgets", "^A secret in the model's answer", Failed, "(-want +got)"},
		{"forgets", "^A secret is masked as hex", Failed, `lacks "[REDACTED]"`},
		{"calls twice", plainScenario, Failed, "has received 2 calls; want 1"},
		{"garbles the task", plainScenario, Failed, "no user message holds the task"},
		{"crashes", plainScenario, Failed, "got no HTTP reply"},
	} {
		t.Run(c.fault+" "+c.filter, func(t *testing.T) {
			t.Parallel()
			command, pidDir := fakeCommand(t, c.fault)
			r, err := Run(t.Context(), Options{Command: command, Filter: c.filter})
			if err != nil || len(r.Scenarios) != 1 {
				t.Fatalf("got %d scenarios and the error %v", len(r.Scenarios), err)
			}
			s := r.Scenarios[0]
			if s.Status != c.want || !strings.Contains(s.Message, c.message) {
				t.Errorf("got %s, %q; want %s, %q", s.Status, s.Message, c.want, c.message)
			}
			if want := map[Status]Verdict{Passed: VerdictPartial, Failed: VerdictFailed}[c.want]; r.Verdict != want {
				t.Errorf("the verdict is %s; want %s", r.Verdict, want)
			}
			if killed := strings.Contains(c.filter, "survive") || strings.Contains(c.filter, "is gone"); slices.Contains(r.FaultModes, "kill") != killed {
				t.Errorf("the fault modes are %v", r.FaultModes)
			}
			asked := slices.ContainsFunc(s.Timeline, func(e TimelineEntry) bool { return e.Kind == string(timeline.Request) })
			if !asked || c.fault != "is a wrapper" && !strings.Contains(s.Output, "the fake is starting") {
				t.Errorf("the result lacks the timeline or the output: %+v", s)
			}
			checkNoneLeft(t, pidDir)
		})
	}
}

// TestSentences runs scenarios that the suite does not have.
func TestSentences(t *testing.T) {
	const (
		start = `* the client has started run "A" of task "#greet" on agent "assistant"` + "\n"
		scan  = "* no secret is left behind"
	)
	for _, c := range []struct {
		name, fault, steps string
		want               Status
		message            string
	}{
		{"no form", "forgets", start + "* pigs fly", KitError, "undefined"},
		{"no such run", "forgets", `* run "B" becomes failed`, KitError, `named a run "B"`},
		{"no such placeholder", "forgets", `* the client sends GET /{nothing}`, KitError, "{nothing}"},
		{"no such action", "forgets", "* tool \"search\" answers with:\n|action|\n|dance|", KitError, "dance"},
		{"no store", "forgets", start + scan, Inconclusive, "cannot read the store"},
		{"no store, and a bad call", "garbles the task", start + scan, Failed, "no user message holds the task"},
		{"a state that comes back", "is running at first", start + `* run "A" becomes succeeded`, Passed, ""},
		{"a state that was left", "is running at first", start + `* run "A" is still succeeded`, Failed, `"running"`},
		{"output", "logs a secret", start + scan, Failed, "password, as hex, in the server's output"},
		{"file", "stores a token", start + scan, Failed, "client_token, as plain text, in the file store"},
		{"call", "forgets", strings.Replace(start, "#greet", "#greet {model_key}", 1) + scan, Failed, "model_key, as plain text, in a call to the model"},
		{"reply", "forgets", "* the model answers task \"#greet\" with:\n|action|value|\n|say|{tool_key}|\n" + start + scan, Failed, "tool_key, as plain text, in the reply"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s, err := loadSuite(fstest.MapFS{"a.feature": {Data: []byte("Feature: F\nScenario: S\n" + c.steps)}})
			if err != nil {
				t.Fatal(err)
			}
			command, _ := fakeCommand(t, c.fault)
			s.run(t.Context(), steps.Config{Command: Options{Command: command}.command, Patience: time.Minute}, 1, s.scenarios, func(Scenario) {})
			if got := s.scenarios[0]; got.Status != c.want || !strings.Contains(got.Message, c.message) {
				t.Errorf("got %s, %q; want %s, %q", got.Status, got.Message, c.want, c.message)
			}
		})
	}
}

func TestATargetThatCannotWork(t *testing.T) {
	for fault, message := range map[string]string{
		"exits":             "exited before it was ready (exit status 7)",
		"never listens":     "did not answer GET http://127.0.0.1:",
		"never answers":     "did not answer GET http://127.0.0.1:",
		"hangs once ready":  "could not serve one plain run",
		"speaks no HTTP":    "is not HTTP",
		"has no routes":     "with 404 Not Found",
		"says hello to all": "could not serve one plain run: want 201, but the probe's POST /v1/runs was answered 200 hello",
		"is missing":        "could not be started",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			command, pidDir := fakeCommand(t, fault)
			opts, printed := Options{Command: command}, "it printed:\nthe fake is starting"
			switch fault {
			case "hangs once ready":
				opts.Patience = 2 * time.Second
			case "never listens", "never answers":
				opts.Patience, printed = 100*time.Millisecond, "it printed" // perhaps nothing yet
			case "is missing":
				opts.Command, printed = []string{filepath.Join(pidDir, "missing")}, "it printed nothing"
			}
			r, err := Run(t.Context(), opts)
			if err == nil || !strings.Contains(err.Error(), message) || !strings.Contains(err.Error(), printed) {
				t.Errorf("got the error %v; want %q and %q", err, message, printed)
			}
			if r.Verdict != VerdictFailed || r.Count(Inconclusive) == 0 || r.Error == "" {
				t.Errorf("got the verdict %s, %d inconclusive, and the error %q", r.Verdict, r.Count(Inconclusive), r.Error)
			}
			checkNoneLeft(t, pidDir)
		})
	}
}

func TestAnInterruptionLeavesNothingBehind(t *testing.T) {
	command, pidDir := fakeCommand(t, "is a wrapper")
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := Run(ctx, Options{Command: command, Progress: func(Scenario, int, int) { cancel() }})
	if !errors.Is(err, context.Canceled) || r.Verdict == VerdictConformant || r.Count(Inconclusive) == 0 {
		t.Errorf("got the error %v, the verdict %s, and %d inconclusive", err, r.Verdict, r.Count(Inconclusive))
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
	checkNoneLeft(t, pidDir)
}

func TestAnEarlyInterruptionIsNoFailure(t *testing.T) {
	command, _ := fakeCommand(t, "forgets")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r, err := Run(ctx, Options{Command: command})
	if !errors.Is(err, context.Canceled) || r.Verdict != VerdictPartial || r.Check(true) == nil {
		t.Errorf("got the error %v and the verdict %s", err, r.Verdict)
	}
}

func TestNothingClaimedIsNoPass(t *testing.T) {
	command, _ := fakeCommand(t, "forgets")
	r, err := Run(t.Context(), Options{Command: command, Filter: "^SEAL-10$"})
	if err != nil || r.Count(NotClaimed) != len(r.Scenarios) || r.Verdict != VerdictPartial || r.Check(true) == nil {
		t.Errorf("got the error %v, the verdict %s, and %+v", err, r.Verdict, r.Scenarios)
	}
}

func TestLeavingOutRestarts(t *testing.T) {
	command, pidDir := fakeCommand(t, "forgets")
	r, err := Run(t.Context(), Options{Command: command, NoRestarts: true, Filter: plainScenario + "|^A key and its conflicts survive a kill$"})
	if err != nil || r.Count(Passed) != 1 || r.Count(Inconclusive) != 1 || r.Verdict != VerdictPartial || !strings.Contains(r.Summary(), "are left out") {
		t.Errorf("got the error %v and:\n%s", err, r.Summary())
	}
	checkNoneLeft(t, pidDir)
}

func TestOnlyTheCoreRunsUnasked(t *testing.T) {
	all := []Scenario{{Name: "core", Profile: "seal"}, {Name: "extra", Profile: "holdfast"}}
	for want, profiles := range map[string][]string{"core": nil, "extra": {"holdfast"}} {
		opts, err := Options{Command: []string{"never-run"}, Profiles: profiles}.complete()
		if err != nil {
			t.Fatal(err)
		}
		if chosen, err := opts.choose(all); err != nil || len(chosen) != 1 || chosen[0].Name != want {
			t.Errorf("the profiles %v gave %v, %v", profiles, chosen, err)
		}
	}
}

func TestWrongOptions(t *testing.T) {
	command := []string{"never-run"}
	for message, opts := range map[string]Options{
		"no command":                       {},
		`no profile "seals"; choose from`:  {Command: command, Profiles: []string{"seals"}},
		`no claim "spoons"; choose from`:   {Command: command, Claims: []string{"spoons"}},
		"missing closing )":                {Command: command, Filter: "("},
		`no scenario of seal matches "^A$`: {Command: command, Profiles: []string{"seal"}, Filter: "^A$"},
		"the kit picks the ports":          {Command: command, Advertise: "localhost:80"},
		"known.txt":                        {Command: command, KnownFailures: filepath.Join(t.TempDir(), "known.txt")},
		"negative":                         {Command: command, Parallel: -1},
	} {
		if _, err := Run(t.Context(), opts); !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), message) {
			t.Errorf("got the error %v; want %q", err, message)
		}
	}
}
