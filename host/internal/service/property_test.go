package service

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
)

var seeds = flag.Uint64("seeds", 100, "how many seeded histories TestPromisesHoldUnderFaults runs")

var operator = api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleOperator}

// The seed fixes what the test does; the scheduler is still free to order what
// happens at once. Time is simulated, so back-off costs nothing.
func TestPromisesHoldUnderFaults(t *testing.T) {
	seen, ran := coverage{}, uint64(0)
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ran++
			synctest.Test(t, func(t *testing.T) {
				s := newSim(t, seed, seen)
				for i := 0; i < 200 && !t.Failed(); i++ {
					s.step()
				}
				s.finish()
			})
		})
	}
	t.Log(seen)
	for _, wanted := range []string{
		"succeeded", "failed", "cancelled", "unknown", "resolved", "paused", "text_voided", "crash", "shutdown", "late result",
		"resent keyed", "resent repeatable", "resent once", "replay", "key_conflict", "agent_sealed", "storage_failed", "overloaded",
		"delegated", "grandchild", "parent-cancel", "waiting", "answered", "findings", "follow-up", "thread_busy",
	} {
		if ran >= 100 && seen[wanted] == 0 {
			t.Errorf("no history came across %q", wanted)
		}
	}
}

// step disturbs the host, or sends it up to three requests and answers at once.
func (s *sim) step() {
	switch n := s.rand.IntN(100); {
	case n < 3:
		s.logf("crash")
		s.crash()
	case n < 5:
		s.logf("shut down")
		s.stop(time.Second)
	case n < 14:
		faults := make([]ledgertest.Fault, 1+s.rand.IntN(3))
		for i := range faults {
			faults[i] = pick(s, ledgertest.Refuse, ledgertest.LoseReply, ledgertest.LoseReply, ledgertest.Delay, ledgertest.DieBefore, ledgertest.DieAfter)
		}
		s.logf("inject %q", faults)
		s.disk.Inject(faults...)
	case n < 19:
		full := s.rand.IntN(3) == 0
		s.dir.broken = s.rand.IntN(3) == 0
		s.logf("ledger full: %v, seal file broken: %v", full, s.dir.broken)
		s.disk.SetFull(full)
	case n < 27:
		s.logf("a second passes")
		time.Sleep(time.Second)
	default:
		var moves []func()
		for range 1 + s.rand.IntN(3) {
			moves = append(moves, s.move())
		}
		s.together(moves)
	}
	synctest.Wait()
	for s.host == nil || s.host.ledger.Dead() {
		s.crash()
		s.start()
		synctest.Wait()
	}
	s.checkSlots()
}

// together makes moves at once. Whatever the faults, each must be answered.
func (s *sim) together(moves []func()) {
	s.logf("--")
	done := make(chan struct{}, len(moves))
	for _, move := range moves {
		go func() {
			move()
			done <- struct{}{}
		}()
	}
	for range moves {
		select {
		case <-done:
		case <-time.After(10 * time.Minute):
			s.t.Fatal("a request has had no answer for ten minutes")
		}
	}
}

func (s *sim) move() func() {
	ctx, h := context.Background(), s.host
	agent, id := pick(s, "a", "a", "b", "b", "fork"), s.pickRun()
	switch n := s.rand.IntN(260); {
	case n < 50:
		// Half the keys are likely to be in use, and a few of those get another task.
		key := fmt.Sprint(agent, ":", max(0, len(s.trace)/8-s.rand.IntN(3)))
		sub := api.Submission{Key: key, Agent: agent, ConfirmWrites: true, Task: key + " " + pick(s, simSecret, simSecret, simSecret, "other")}
		if n := max(0, len(s.trace)/8-s.rand.IntN(3)); s.rand.IntN(3) == 0 {
			key = fmt.Sprint(agent, ":t", n)
			sub.Key, sub.Task, sub.Thread, sub.RequireIdle = key, key+" "+simSecret, agent, n%4 == 0
		}
		s.logf("submit %q", sub.Task)
		return func() { s.submit(h, sub) }
	case n < 58:
		s.logf("cancel %s", id)
		return func() {
			if view, ok := s.reply(h.Cancel(ctx, operator, id)); ok && (!view.State.Final() || view.CancelTooLate == (view.State == api.Cancelled)) {
				s.t.Errorf("a cancel was answered with %+v", view)
			}
		}
	case n < 63:
		s.logf("pause %s", id)
		return func() { s.reply(h.Pause(ctx, operator, id)) }
	case n < 75:
		s.logf("resume %s", id)
		return func() { s.reply(h.Resume(ctx, operator, id)) }
	case n < 90:
		decision := pick(s, api.DecideResult, api.DecideRetry, api.DecideRetry, api.DecideFail)
		s.logf("resolve %s: %s", id, decision)
		return func() { s.resolve(h, id, decision) }
	case n < 93:
		s.logf("fork")
		return func() { s.fork(h) }
	case n < 94:
		s.logf("seal %s", agent)
		return func() { s.seal(h, agent) }
	case n < 104:
		s.logf("answer the question of %s", id)
		return func() { s.answer(h, id) }
	case n < 107:
		interrupt := func(ctx context.Context, by api.Caller, id string) (api.Thread, error) {
			return h.InterruptThread(ctx, by, id, "")
		}
		command := pick(s, interrupt, h.StopThread, h.ClearThreadQueue)
		s.logf("a command on thread %s", agent)
		return func() { _, err := command(ctx, operator, agent); s.reply(api.Run{}, err) }
	}
	call := s.takeWaiting()
	if call == nil {
		return func() { s.reply(h.Get(ctx, operator, id, 0)) }
	}
	a := s.randomAnswer(call)
	s.logf("answer (tool: %v) %+v", call.tool != nil, a)
	return func() { call.answer <- a }
}

// pickRun mostly picks a run that is not final.
func (s *sim) pickRun() (id string) {
	all := s.rand.IntN(5) == 0
	s.with(func(j *judge) {
		ids := []string{"none"}
		for _, key := range slices.Sorted(maps.Keys(j.byTask)) {
			if all || !j.runs[j.byTask[key]].head.State.Final() {
				ids = append(ids, j.byTask[key])
			}
		}
		id = pick(s, ids...)
	})
	return id
}

// reply checks what any request got, and reports whether that was a run.
func (s *sim) reply(view api.Run, err error) (api.Run, bool) {
	code := api.CodeOf(err)
	s.with(func(j *judge) {
		j.seen[string(code)]++
		switch {
		case err == nil && view.ID != "":
			j.shown(view)
		case err != nil && (code == "" || code == api.CodeInternal || code == api.CodeRecordDamaged):
			s.t.Errorf("unexpected error: %v", err)
		}
	})
	return view, err == nil
}

func (s *sim) submit(h *simHost, sub api.Submission) {
	var before string
	s.with(func(j *judge) { before = j.byTask[sub.Key] })
	view, err := h.Submit(context.Background(), operator, sub, SubmitOptions{})
	s.reply(view, err)
	s.with(func(j *judge) {
		id, code := j.byTask[sub.Key], api.CodeOf(err)
		if err == nil && view.Replayed {
			j.seen["replay"]++
		}
		if err == nil && (view.ID != id || before != "" && !view.Replayed) {
			s.t.Errorf("key %s is run %s, and was answered with %+v", sub.Key, id, view)
		}
		if id == "" || code == api.CodeStorageFailed {
			return
		}
		admitted, _ := h.opts.Secrets.Redactor().Text(sub.Task)
		switch same := j.runs[id].events[0].Text == admitted; {
		case err == nil && !same, code == api.CodeKeyConflict && same, before != "" && err != nil && code != api.CodeKeyConflict:
			s.t.Errorf("key %s holds %q, and %q was answered with %v", sub.Key, j.runs[id].events[0].Text, admitted, err)
		}
	})
}

func (s *sim) resolve(h *simHost, id string, decision api.Decision) {
	view, _ := s.reply(h.Get(context.Background(), operator, id, 0))
	r := api.Resolution{Decision: decision}
	if decision == api.DecideResult {
		r.Output = "resolved"
	}
	if len(view.UnknownEffects) > 0 {
		r.Effect, r.Attempt = view.UnknownEffects[0].Key, view.UnknownEffects[0].Attempt
	}
	s.reply(h.Resolve(context.Background(), operator, id, r))
}

// answer repeats the question, so that a result shows which call it belongs to.
func (s *sim) answer(h *simHost, id string) {
	if view, _ := s.reply(h.Get(context.Background(), operator, id, 0)); view.Question != nil {
		s.reply(h.Answer(context.Background(), operator, id, api.Answer{Question: view.Question.ID, Text: view.Question.Text}))
	}
}

func (s *sim) fork(h *simHost) {
	var sealed bool
	s.with(func(j *judge) { sealed = j.sealed["a"] })
	_, _, err := h.Fork(context.Background(), operator, "a", api.NewFork{Name: "fork"})
	if s.reply(api.Run{}, err); sealed && err == nil {
		s.t.Error("a sealed agent was forked")
	}
}

func (s *sim) seal(h *simHost, agent string) {
	info, err := h.Seal(context.Background(), operator, agent, simSecret)
	if _, ok := s.reply(api.Run{}, err); !ok {
		return
	}
	s.with(func(j *judge) {
		if !j.closed(info.Name, info.Lineage) {
			s.t.Errorf("the seal of %s was acknowledged before it was in the ledger", agent)
		}
		for _, r := range j.runs {
			if (r.head.Agent == agent || slices.Contains(r.head.Ancestry(), agent)) && !r.head.State.Final() {
				s.t.Errorf("the seal of %s was acknowledged while %s was %s", agent, r.head.ID, r.head.State)
			}
		}
	})
}

func (s *sim) checkSlots() {
	s.with(func(j *judge) {
		running := 0
		for _, r := range j.runs {
			if r.head.State == api.Running && r.head.Parent == "" {
				running++
			}
		}
		// A run that was running at a crash stays so in the ledger until its recovery commits.
		if running > simSlots && s.host.Ready() == nil {
			s.t.Errorf("%d runs are running, with %d slots", running, simSlots)
		}
	})
}

// finish ends the faults, and checks that every run then comes to an end with
// no restart, and no help but answers, resumes and resolutions.
func (s *sim) finish() {
	s.disk.Inject()
	s.disk.SetFull(false)
	var unfinished []string
	for range 100 {
		time.Sleep(5 * time.Second)
		for call := s.takeWaiting(); call != nil; call = s.takeWaiting() {
			call.answer <- answer{kind: "finish"}
			synctest.Wait()
		}
		unfinished = nil
		s.with(func(j *judge) {
			for id, r := range j.runs {
				if !r.head.State.Final() {
					unfinished = append(unfinished, id)
				}
			}
		})
		if len(unfinished) == 0 {
			synctest.Wait()
			if n := s.host.plugin.holders.Load(); n != 0 {
				s.t.Errorf("every run has ended, and the plugin has %d holders", n)
			}
			s.checkHistories()
			return
		}
		for _, id := range unfinished {
			s.reply(s.host.Resume(context.Background(), operator, id))
			s.resolve(s.host, id, api.DecideResult)
			s.answer(s.host, id)
		}
	}
	s.t.Errorf("these runs never ended: %v", unfinished)
}

// checkHistories reads back all that the disk saw committed.
func (s *sim) checkHistories() {
	page, err := s.host.List(context.Background(), operator, api.Filter{Limit: 500})
	if err != nil || len(page.Runs) != len(s.judge.runs) {
		s.t.Fatalf("the list has %d of %d runs (%v)", len(page.Runs), len(s.judge.runs), err)
	}
	for _, view := range page.Runs {
		s.reply(view, nil)
		want := s.judge.runs[view.ID].events
		after := s.rand.IntN(len(want) + 1)
		got, err := s.host.Events(context.Background(), operator, view.ID, int64(after))
		same := func(i int) bool {
			return got.Events[i].Type == want[after+i].Type && got.Events[i].Text == want[after+i].Text
		}
		for i := range want[after:] {
			if err != nil || len(got.Events) != len(want)-after || !same(i) {
				s.t.Fatalf("%s after %d has the events %+v (%v); want %+v", view.ID, after, got.Events, err, want[after:])
			}
		}
	}
}
