package outbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

func withBooks(t *testing.T, name string, test func(*testing.T, *books)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newBooks(t)) }) })
}

// on has the meter do something before each call of one of the verbs.
func (b *books) on(do func(context.Context) error, verbs ...string) {
	b.set(func() {
		b.hook = func(ctx context.Context, verb string) error {
			if slices.Contains(verbs, verb) {
				return do(ctx)
			}
			return nil
		}
	})
}

func (b *books) mend() { b.on(nil) }

// hang ignores its context, until it is let go.
func (b *books) hang(verbs ...string) (letGo func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	b.on(func(context.Context) error { <-ctx.Done(); return nil }, verbs...)
	return func() { b.mend(); cancel() }
}

// meteredStory has retries of each kind, a child that fails with tokens, and a cancel.
func meteredStory(b *books) (killed bool) {
	b.set(func() {
		b.script["lead"], b.script["child"] = []string{"unreachable", "broken", "delegate", "hang", "hang"}, []string{"busy", "cut"}
	})
	for range 3 {
		run, err := b.submit(api.Submission{Agent: "lead", Task: "task"})
		for range 2 {
			time.Sleep(30 * time.Second)
			killed = b.revive() || killed
		}
		if err == nil {
			_, _ = b.host.Cancel(b.t.Context(), caller, run.ID) // the next round makes up for a kill
		}
		killed = b.revive() || killed
	}
	if repeats := b.audit(); repeats > 0 && !killed || repeats > 2 {
		b.t.Errorf("%d verdicts were repeated; killed: %v", repeats, killed)
	}
	return killed
}

func TestEachReservationEndsOnceWhicheverCommitIsCut(t *testing.T) {
	sweep(t, 18, func(t *testing.T, arm func(*node)) bool {
		b := newBooks(t)
		arm(b.node)
		killed := meteredStory(b)
		if !killed {
			equal(t, "the ends", b.ends(), "release unknown settle unknown settle unknown")
		}
		return killed
	})
}

func TestEachReservationEndsOnceWhicheverCallOfTheMeterIsCut(t *testing.T) {
	// Six keys have two calls each, and each call a before and an after.
	for point := range int64(6 * 2 * 2) {
		withBooks(t, fmt.Sprint(point), func(t *testing.T, b *books) {
			var passed atomic.Int64
			victim := b.host.ledger
			pass := func() {
				if passed.Add(1) == point+1 {
					victim.Kill()
				}
			}
			b.set(func() { b.hook, b.written = func(context.Context, string) error { pass(); return nil }, pass })
			equal(t, "killed", meteredStory(b), true)
		})
	}
}

func TestTheMeterIsToldWhoCallsAndWithWhoseKey(t *testing.T) {
	withBooks(t, "in a tree", func(t *testing.T, b *books) {
		root := b.begin("delegate")
		b.audit()
		child := b.entries[1].Origin.RunID
		equal(t, "the parent", b.get(child).Parent, root)
		equal(t, "the call", b.entries[1].ModelCall, api.ModelCall{
			Key: b.entries[1].Key, Provider: "gpt", Credential: api.FromConfig, Origin: api.Origin{Caller: caller, Agent: "child", RunID: child, RootID: root},
		})
	})
	withBooks(t, "when the key changes during Reserve", func(t *testing.T, b *books) {
		b.on(func(context.Context) error { b.set(func() { b.own = "key-of-the-tenant" }); return nil }, "reserve")
		b.begin()
		b.audit()
		equal(t, "the ends", b.ends(), "release settle")
		equal(t, "the source", b.entries[1].Credential, api.FromVault)
	})
}

func TestACallThatIsNotReservedIsNotSent(t *testing.T) {
	withBooks(t, "a refusal fails", func(t *testing.T, b *books) {
		b.on(func(context.Context) error { return api.Errorf(api.CodeUsageRefused, "no credit for %s", token) }, "reserve")
		run := b.after(time.Minute, b.begin())
		equal(t, "the failure", failure(run), api.Error{Code: api.CodeUsageRefused, Message: "the model call was refused: no credit for [REDACTED]"})
		equal(t, "the ends", b.ends(), "release")
		b.audit()
	})
	for note, fault := range map[string]func(context.Context) error{
		"top up [REDACTED]":      func(context.Context) error { return errors.New("top up " + token) },
		"the usage hook crashed": func(context.Context) error { panic("oh") },
		"did not answer in time": func(context.Context) error { time.Sleep(10 * time.Second); return nil },
	} {
		withBooks(t, note, func(t *testing.T, b *books) {
			b.on(fault, "reserve")
			run := b.after(time.Minute, b.begin())
			equal(t, "the state", run.State, api.Paused)
			mentions(t, run.Note, note)
			b.mend()
			must(b.host.Resume(t.Context(), caller, run.ID))
			equal(t, "the model calls", b.after(time.Minute, run.ID).Usage.ModelCalls, 1)
			equal(t, "the ends", b.ends(), "release settle")
			b.audit()
		})
	}
}

func TestAVerdictIsToldUntilItIsAcknowledged(t *testing.T) {
	withBooks(t, "errors and panics", func(t *testing.T, b *books) {
		var calls atomic.Int64
		b.on(func(ctx context.Context) error {
			switch calls.Add(1) {
			case 1:
				return errors.New("down")
			case 2:
				panic("oh")
			case 3:
				<-ctx.Done()
				return ctx.Err()
			}
			return nil
		}, "settle")
		id := b.begin()
		equal(t, "the state", b.after(0, id).State, api.Succeeded)
		equal(t, "repeats", b.audit(), 0)
		b.restart()
		b.audit()
		equal(t, "the calls", calls.Load(), 4)
		equal(t, "the last event", slices.Index(b.events(id), api.EventUsageSettled), int(b.get(id).Events)-1)
	})
}

func TestAMeterThatHangsHoldsNothingUp(t *testing.T) {
	for name, stop := range map[string]func(*books, string){
		"cancel": func(b *books, id string) { must(b.host.Cancel(b.t.Context(), caller, id)) },
		"seal":   func(b *books, _ string) { must(b.host.Seal(b.t.Context(), caller, "lead", "done")) },
	} {
		for verb, want := range map[string]string{"reserve": "release", "settle": "unknown"} {
			withBooks(t, name+" at "+verb, func(t *testing.T, b *books) {
				letGo := b.hang(verb)
				id, began := b.after(0, b.begin("hang")).ID, time.Now()
				stop(b, id)
				equal(t, "the state", b.after(0, id).State, api.Cancelled)
				equal(t, "the wait", time.Since(began), 0)
				time.Sleep(time.Hour)
				letGo()
				equal(t, "repeats", b.audit(), 0)
				equal(t, "the ends", b.ends(), want)
			})
			withBooks(t, name+" and shutdown at "+verb, func(t *testing.T, b *books) {
				letGo := b.hang(verb)
				id, began := b.after(0, b.begin("hang")).ID, time.Now()
				stop(b, id)
				b.stop(time.Hour)
				equal(t, "the wait", time.Since(began), time.Second)
				letGo()
				b.start()
				b.audit()
				equal(t, "the ends", b.ends(), want)
			})
		}
	}
	withBooks(t, "delegation", func(t *testing.T, b *books) {
		b.limits.TreeRuns = 2
		b.restart()
		letGo := b.hang("settle")
		equal(t, "the model calls", b.after(time.Minute, b.begin("delegate", "delegate")).Usage.ModelCalls, 5)
		b.kill()
		letGo()
		b.start()
		equal(t, "repeats", b.audit(), 0)
	})
}

func TestAShutdownSettlesWhatItCutsOff(t *testing.T) {
	withBooks(t, "a call in flight", func(t *testing.T, b *books) {
		b.on(func(context.Context) error { time.Sleep(100 * time.Millisecond); return nil }, "settle")
		b.after(time.Second, b.begin("hang"))
		b.stop(time.Hour)
		equal(t, "the ends", b.ends(), "unknown")
		b.start()
		equal(t, "repeats", b.audit(), 0)
	})
}

func TestAHostWithoutAMeter(t *testing.T) {
	withBooks(t, "writes nothing for one", func(t *testing.T, b *books) {
		b.useMeter(false)
		before := b.disk.Commits()
		id := b.after(time.Minute, b.begin("cut")).ID
		equal(t, "the commits", b.disk.Commits()-before, 2)
		equal(t, "the events", fmt.Sprint(b.events(id)), "[admitted started model_called failed]")
		equal(t, "the code", failure(b.get(id)).Code, api.CodeTruncated)
		equal(t, "the usage", b.get(id).Usage, api.Usage{ModelCalls: 1, InputTokens: 100, OutputTokens: 3})
	})
	withBooks(t, "finishes a metered run, and keeps what is owed", func(t *testing.T, b *books) {
		id := b.after(time.Second, b.begin("hang")).ID
		b.useMeter(false)
		equal(t, "the state", b.after(time.Second, id).State, api.Succeeded)
		began := time.Now()
		b.stop(time.Hour)
		equal(t, "the wait", time.Since(began), 0)
		equal(t, "the ends", b.ends(), "open")
		b.useMeter(true)
		b.after(time.Second, id)
		equal(t, "the ends", b.ends(), "unknown")
	})
}

func TestAReplyThatIsDroppedForANewSecretIsStillBilled(t *testing.T) {
	withBooks(t, "it", func(t *testing.T, b *books) {
		id := b.after(time.Second, b.begin(slowAnswer)).ID
		b.host.live.Current().Secrets.Add(slowAnswer)
		equal(t, "the output", b.after(time.Hour, id).Output, "done")
		equal(t, "the ends", b.ends(), "settle settle")
		b.audit()
	})
}

func TestARemoteAgentIsMeteredWhereItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, overRemote())
		here, there := &books{node: p.a}, &books{node: p.b}
		here.useMeter(true)
		there.useMeter(true)
		equal(t, "the state", p.a.after(time.Minute, p.begin("far", "task").ID).State, api.Succeeded)
		equal(t, "here", here.ends(), "")
		equal(t, "there", there.ends(), "settle")
	})
}
