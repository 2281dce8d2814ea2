package host_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestFinalRefusalIsStoredAndReplays(t *testing.T) {
	f := newFixture(t)
	var asked []string
	f.opts.Admit = func(_ context.Context, _ api.Caller, sub api.Submission) error {
		asked = append(asked, sub.Task+" "+string(sub.Context))
		return api.Errorf(api.CodeAdmissionRefused, "not with %s", secret)
	}
	sub := api.Submission{Key: "k", Agent: "echo", Task: "use " + secret, Context: []byte(`{"a":"` + secret + `"}`)}
	_, err := f.open().Submit(t.Context(), sub)
	refused(t, err, api.CodeAdmissionRefused, "not with [REDACTED]")
	if want := `use [REDACTED] {"a":"[REDACTED]"}`; len(asked) != 1 || asked[0] != want {
		t.Errorf("the hook saw %q, want %q", asked, want)
	}

	f.opts.Admit = nil
	c := f.open()
	_, err = c.Submit(t.Context(), sub)
	refused(t, err, api.CodeAdmissionRefused, "not with [REDACTED]")
	sub.Task = "another"
	_, err = c.Submit(t.Context(), sub)
	refused(t, err, api.CodeKeyConflict)
}

func TestDeferredKeyIsBoundAndReclaimedOnce(t *testing.T) {
	f := newFixture(t)
	var asked atomic.Int32
	f.opts.Admit = func(context.Context, api.Caller, api.Submission) error {
		if asked.Add(1) <= 2 {
			return errors.New("the quota service is away")
		}
		return nil
	}
	c := f.open()
	sub := api.Submission{Key: "k", Agent: "echo", Task: "hello"}
	for range 2 {
		_, err := c.Submit(t.Context(), sub)
		refused(t, err, api.CodeAdmissionDeferred, "quota service")
	}
	_, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: "another"})
	refused(t, err, api.CodeKeyConflict)

	var admitted atomic.Int32
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			if run, err := c.Submit(t.Context(), sub); err != nil {
				t.Error(err)
			} else if !run.Replayed {
				admitted.Add(1)
			}
		})
	}
	wg.Wait()
	if admitted.Load() != 1 || asked.Load() != 3 {
		t.Errorf("admitted %d times with %d questions to the hook, want 1 and 3", admitted.Load(), asked.Load())
	}
}

func TestOverloadBindsNothingAndSparesReplays(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.UnfinishedRuns = 1
	c := f.open()
	release := f.hold(modelPath)
	first := f.submit(c, "helper", "first")

	_, err := c.Submit(t.Context(), api.Submission{Key: "second", Agent: "echo", Task: "anything"})
	refused(t, err, api.CodeOverloaded, "limits.unfinished_runs")
	if again := f.submit(c, "helper", "first"); again.ID != first.ID {
		t.Errorf("the replay is %s, want %s", again.ID, first.ID)
	}
	other := f.host.As(api.Caller{Tenant: "globex", Subject: "ops", Role: api.RoleClient})
	f.wait(other, f.submit(other, "echo", "elsewhere").ID, api.Succeeded)

	release()
	f.wait(c, first.ID, api.Succeeded)
	// The count falls just after the commit that a waiter hears of; a cancel waits its turn behind that.
	if _, err := c.Cancel(t.Context(), first.ID); err != nil {
		t.Fatal(err)
	}
	f.submit(c, "echo", "second")
}

func TestReplayOutlivesChangesOfConfig(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	first := f.wait(c, f.submit(c, "echo", "a task of some length").ID, api.Succeeded)

	delete(f.cfg.Agents, "echo")
	f.cfg.Limits.Task, f.cfg.Limits.KeyLength = 4, 4
	if again := f.submit(f.open(), "echo", "a task of some length"); !again.Replayed || again.Output != first.Output {
		t.Errorf("got %+v, want a replay of %+v", again, first)
	}
}

func TestInvalidSubmissionsBindNothing(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits = config.Limits{Task: 10, Context: 40, ContextKeys: 2, JSONDepth: 3, KeyLength: 8}
	f.agent("echo", func(a *config.Agent) { a.RequiredContext = []string{"id"} })
	c := f.open()
	good := api.Submission{Key: "k", Agent: "echo", Task: "0123456789", Context: []byte(`{"id":[[1]],"b":2}`)}
	for _, tc := range []struct {
		change func(*api.Submission)
		code   api.Code
		word   string
	}{
		{func(s *api.Submission) { s.Key = "" }, api.CodeKeyRequired, "Idempotency-Key"},
		{func(s *api.Submission) { s.Key = "é" }, api.CodeInvalidRequest, "ASCII"},
		{func(s *api.Submission) { s.Key = "123456789" }, api.CodeInvalidRequest, "limits.key_length"},
		{func(s *api.Submission) { s.Task += "!" }, api.CodeTooLarge, "limits.task"},
		{func(s *api.Submission) { s.Task = "\xff" }, api.CodeInvalidRequest, "UTF-8"},
		{func(s *api.Submission) { s.Agent = "echo " }, api.CodeInvalidRequest, "not valid"},
		{func(s *api.Submission) { s.Agent = secret }, api.CodeAgentUnknown, "[REDACTED]"},
		{func(s *api.Submission) { s.Agent = "helper" }, api.CodeConfirmationRequired, "confirm_writes"},
		{func(s *api.Submission) { s.Thread = "thr_1" }, api.CodeThreadNotFound, "thread"},
		{func(s *api.Submission) { s.Budget.Tokens = -1 }, api.CodeInvalidRequest, "negative"},
		{func(s *api.Submission) { s.Context = nil }, api.CodeInvalidRequest, `"id"`},
		{func(s *api.Submission) { s.Context = []byte(`[]`) }, api.CodeInvalidRequest, "object"},
		{func(s *api.Submission) { s.Context = []byte(`{"id":1,"id":1}`) }, api.CodeInvalidRequest, "twice"},
		{func(s *api.Submission) { s.Context = []byte(`{"id":[[[1]]]}`) }, api.CodeTooLarge, "limits.json_depth"},
		{func(s *api.Submission) { s.Context = []byte(`{"id":1,"b":2,"c":3}`) }, api.CodeTooLarge, "limits.context_keys"},
		{func(s *api.Submission) { s.Context = []byte(`{"id":"` + strings.Repeat("x", 40) + `"}`) }, api.CodeTooLarge, "limits.context"},
	} {
		sub := good
		tc.change(&sub)
		_, err := c.Submit(t.Context(), sub)
		refused(t, err, tc.code, tc.word)
	}
	if run, err := c.Submit(t.Context(), good); err != nil || run.Replayed {
		t.Errorf("got %+v, %v; want a new run", run, err)
	}
}

func TestPartsOfAKeyCannotRunTogether(t *testing.T) {
	f := newFixture(t)
	f.open()
	for _, caller := range []api.Caller{{Tenant: "ab", Subject: "c"}, {Tenant: "a", Subject: "bc"}} {
		caller.Role = api.RoleClient
		if f.submit(f.host.As(caller), "echo", "hello").Replayed {
			t.Errorf("%+v got another caller's run", caller)
		}
	}
}
