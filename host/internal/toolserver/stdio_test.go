package toolserver

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheChildGetsOnlyItsOwnEnvironment(t *testing.T) {
	for want, env := range map[string][]string{"[]": nil, "[PATH=/nowhere]": {"PATH=/nowhere"}} {
		r := newRig(t, "stdio")
		directory, program := filepath.Split(r.opts.Command[0])
		t.Setenv("PATH", directory)
		r.opts.Command[0], r.opts.Env, r.opts.Dir = program, env, string(r.desk)
		r.start()
		r.expect(r.call("env", "{}"), result, want+" "+filepath.Base(r.opts.Dir))
	}
}

func TestStandardErrorIsLoggedRedactedAndBounded(t *testing.T) {
	t.Parallel()
	const twoLines = "first-half-of-it\nsecond-half-of-it"
	r := newRig(t, "stdio")
	r.opts.Secrets.Add(twoLines)
	r.start()
	r.opts.Secrets.Add("learned-after-the-start")
	for _, text := range []string{
		`one\r\nkey ` + secret[:9], secret[9:] + ` end\nfirst-half-of-it\n`, `second-half-of-it\n`,
		strings.Repeat(".", maxReason-10) + `learned-after-the-start\n`,
	} {
		r.call("log", `{"text":"`+text+`"}`)
	}
	r.call("log", `{"text":"long ","size":100000}`)
	r.call("log", `{"text":"\nflood","size":20000}`)
	r.Close(t.Context())
	log := r.logged()
	for _, want := range []string{"line=one\n", `line="key [REDACTED] end"`, "line=[REDACTED]\n", `lon…"`, "dropped_lines="} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %q", want)
		}
	}
	if strings.Contains(log, "half-of") || strings.Contains(log, "learned") || strings.Contains(log, secret[:9]) || len(log) > 500_000 {
		t.Errorf("the log has a secret, or is too long at %d bytes:\n%.3000s", len(log), log)
	}
}

func TestACallWaitsForARestartUnlessItsToolChanges(t *testing.T) {
	each(t, stdioKinds, func(t *testing.T, r *rig) {
		r.start()
		r.add("held", "")
		r.add("reshaped", "")
		other := r.waiting()
		r.expect(r.call("die", "{}"), lost, "exit status 7")
		r.expect(<-other, lost, "exit status 7")
		same, reshaped, removed := r.launch("echo"), r.launch("shifty"), r.launch("fleeting")
		if !r.offers("fleeting") {
			t.Error("the last list was not kept")
		}
		r.remove("held")
		r.expect(<-same, result, "{}")
		r.expect(<-reshaped, notSent, "changed")
		r.expect(<-removed, notSent, "changed")
		r.until("Changed is called", func() bool { return r.changes.Load() == 1 })

		r.call("die", "{}")
		r.expect(r.call("shifty", "{}"), result, "{}")
		if got := strings.Join(r.lines("calls"), " "); got != "wait die echo die shifty" || r.changes.Load() != 1 {
			t.Errorf("the server saw %q, and Changed was called %d times", got, r.changes.Load())
		}
	})
}

func TestAServerThatStaysDownIsNotSentTo(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.startQuick()
	r.add("broken", "")
	r.call("die", "{}")
	r.expect(r.call("echo", "{}"), notSent, "is down")
}

func TestAFailedStartIsExplainedAndRetriedWithBackoff(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.add("broken", "")
	began := time.Now()
	r.start()
	if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), "exit status 3); check its command") {
		t.Errorf("got %v", err)
	}
	r.until("the fourth attempt", func() bool { return len(r.pids()) >= 4 })
	if least := (1 + 2 + 4) * firstPause * 3 / 4; time.Since(began) < least || r.changes.Load() != 0 {
		t.Errorf("four attempts took %v, with %d calls of Changed", time.Since(began), r.changes.Load())
	}
	r.remove("broken")
	r.until("Changed is called", func() bool { return r.changes.Load() == 1 })
	if !r.offers("echo") || !strings.Contains(r.logged(), "cannot start") {
		t.Errorf("no tools, or no last words in the log:\n%s", r.logged())
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.opts.Command = []string{"no-such-program-" + secret}
	r.start()
	if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), `"no-such-program-[REDACTED]"`) {
		t.Errorf("got %v", err)
	}
}

func TestASilentStartTimesOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.add("held", "")
	r.opts.Timeout = 50 * time.Millisecond
	r.start()
	if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), "raise its timeout") {
		t.Errorf("got %v", err)
	}
}

func TestTheServerOutlivesTheContextOfStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.add("held", "")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	closed := make(chan struct{})
	r.opts.Changed = func() {
		r.Close(t.Context())
		close(closed)
	}
	r.Server = Start(ended, r.opts)
	if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), "still starting") {
		t.Errorf("got %v", err)
	}
	r.remove("held")
	<-closed
	if !r.offers("echo") {
		t.Error("Changed came with no tools")
	}
}

func TestALargeResultIsRecognisedByATrailingID(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.add("silent", "")
	r.add("list", `{"tools":[]}`)
	r.start()
	outcome := r.waiting() // the third request, after server/discover and tools/list
	r.call("print", `{"size":9000000,"text":"{\"result\":{\"id\":1,\"x\":\"PAD\"},\"jsonrpc\":\"2.0\",\"id\":3}\n"}`)
	r.add("go", "")
	r.expect(<-outcome, refused, "limits.tool_result")
}

func TestAnEndlessLineRestartsTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.start()
	r.expect(r.call("babble", "{}"), lost, "without an end")
	r.expect(r.call("echo", "{}"), result, "{}")
}

func TestOptionsHaveDefaults(t *testing.T) {
	t.Parallel()
	s := Start(t.Context(), Options{Command: desk(t.TempDir()).command("stdio")})
	defer s.Close(t.Context())
	if got := s.Call(t.Context(), "echo", toolCall("{}")); got.Text != "{}" {
		t.Errorf("got %+v", got)
	}
}
