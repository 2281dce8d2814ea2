package service

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// scripted runs one history by hand, under the same judge as the seeded ones.
func scripted(t *testing.T, history func(*testing.T, *sim)) {
	synctest.Test(t, func(t *testing.T) { history(t, newSim(t, 0, coverage{})) })
}

func (s *sim) begin(ctx context.Context, task string) (api.Run, error) {
	key, _, _ := strings.Cut(task, " ")
	run, err := s.host.Submit(ctx, operator, api.Submission{Key: key, Agent: "a", Task: task, ConfirmWrites: true}, SubmitOptions{})
	synctest.Wait()
	return run, err
}

func (s *sim) mustBegin(task string) api.Run {
	run, err := s.begin(context.Background(), task)
	if err != nil {
		s.t.Fatal(err)
	}
	return run
}

func TestIntentThatOutwaitsASealIsNotSent(t *testing.T) {
	for _, a := range []answer{{kind: "tools", calls: []abi.Part{toolCall("once", "1", "")}}, {kind: "resend"}, {kind: "admission"}} {
		scripted(t, func(t *testing.T, s *sim) {
			s.mustBegin("first")
			call := s.takeWaiting()
			s.disk.SetFull(true)
			if a.kind == "admission" {
				_, _ = s.begin(t.Context(), "second")
			} else {
				call.answer <- a
			}
			time.Sleep(time.Minute)
			if _, err := s.host.Seal(t.Context(), operator, "a", ""); api.CodeOf(err) != api.CodeStorageFailed {
				t.Fatalf("the seal gave %v", err)
			}
			s.disk.SetFull(false)
			time.Sleep(time.Minute)

			s.with(func(j *judge) {
				sends := len(j.sends)
				for _, r := range j.runs {
					if sends += r.modelSends; r.head.State != api.Cancelled || len(r.head.Unknown) > 0 {
						t.Errorf("%s: a run ended as %+v", a.kind, r.head.Progress)
					}
				}
				if sends != 1 {
					t.Errorf("%s: %d calls were sent, want only the one before the seal", a.kind, sends)
				}
			})
		})
	}
}

func TestSealInTheLedgerAloneStopsEveryCommit(t *testing.T) {
	scripted(t, func(t *testing.T, s *sim) {
		s.mustBegin("first")
		if err := s.host.store.SaveSeal(store.Seal{Tenant: "acme", Agent: "a"}); err != nil {
			t.Fatal(err)
		}
		// The judge objects if this commits.
		s.takeWaiting().answer <- answer{kind: "tools", calls: []abi.Part{toolCall("once", "1", "")}}
		if _, err := s.begin(t.Context(), "second"); api.CodeOf(err) != api.CodeAgentSealed {
			t.Errorf("got %v", err)
		}
	})
}

func TestStuckHookHoldsUpNoCancel(t *testing.T) {
	scripted(t, func(t *testing.T, s *sim) {
		s.crash()
		s.authorize = func(ctx context.Context, a api.Access) error {
			if a.Tool != "" {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		s.start()
		id := s.mustBegin("first").ID
		s.takeWaiting().answer <- answer{kind: "tools", calls: []abi.Part{toolCall("once", "1", "")}}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if run, err := s.host.Cancel(ctx, operator, id); err != nil || run.State != api.Cancelled {
			t.Errorf("got %+v, %v", run, err)
		}
	})
}

func TestImpatientCallerDoesNotAskTheHookTwice(t *testing.T) {
	scripted(t, func(t *testing.T, s *sim) {
		s.crash()
		ctx, hangUp := context.WithCancel(t.Context())
		asked := 0
		s.admit = func(context.Context, api.Caller, api.Submission) error { asked++; hangUp(); return nil }
		s.start()
		s.disk.Latency = time.Second
		_, _ = s.begin(ctx, "first")
		if run := s.mustBegin("first"); !run.Replayed || asked != 1 {
			t.Errorf("got %+v, after %d questions", run, asked)
		}
	})
}

func TestRunsAtRestHoldNoPayload(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	scripted(t, func(t *testing.T, s *sim) {
		const runs, size = 8, 1 << 20
		s.disk.Observe, s.disk.Limits = nil, abi.LedgerInfo{MaxKey: 512, MaxValue: 2 * size, MaxBatch: 64 * size}
		s.crash()
		s.authorize = func(_ context.Context, a api.Access) error {
			if a.Action == api.ActionEffect {
				return errors.New("not now")
			}
			return nil
		}
		s.start()
		before := heap()
		for i := range runs {
			s.mustBegin(fmt.Sprint(i, " ", strings.Repeat("x", size-10)))
		}
		// The disk has one copy of each task, and is in this process too.
		for _, when := range []string{"paused", "restarted"} {
			if grown := heap() - before; grown > runs*size*3/2 {
				t.Errorf("%s: the heap grew by %d bytes for %d of tasks", when, grown, runs*size)
			}
			s.crash()
			s.start()
		}
	})
}

// A wait on a sync.Mutex stops the simulated clock, so that the outage, and the test, would never end.
func TestForksWaitOutAnOutageTogether(t *testing.T) {
	scripted(t, func(t *testing.T, s *sim) {
		s.disk.SetFull(true)
		errs := make(chan error, 2)
		for _, name := range []string{"one", "two"} {
			go func() {
				_, _, err := s.host.Fork(t.Context(), operator, "a", api.NewFork{Name: name})
				errs <- err
			}()
		}
		for range 2 {
			if err := <-errs; api.CodeOf(err) != api.CodeStorageFailed {
				t.Errorf("a fork gave %v", err)
			}
		}
		s.disk.SetFull(false)
		time.Sleep(time.Minute)
		if _, _, err := s.host.Fork(t.Context(), operator, "a", api.NewFork{Name: "two"}); err != nil {
			t.Errorf("a repeat gave %v", err)
		}
	})
}
