package service

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

const day = 24 * time.Hour

// retaining is scripted with no judge, which cannot read chunks and forgets no run.
func retaining(t *testing.T, periods config.Retention, history func(*testing.T, *sim)) {
	scripted(t, func(t *testing.T, s *sim) {
		s.crash()
		s.disk.Observe, s.retention, s.judge.away = nil, periods, true
		s.start()
		synctest.Wait()
		history(t, s)
	})
}

func (s *sim) submitTo(agent, thread, task string) (api.Run, error) {
	defer synctest.Wait()
	key, _, _ := strings.Cut(task, " ")
	sub := api.Submission{Key: key, Agent: agent, Task: task, Thread: thread, ConfirmWrites: true}
	return s.host.Submit(context.Background(), operator, sub, SubmitOptions{Door: admit.Door{Tracked: true}})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *sim) play(answers ...answer) {
	for _, a := range answers {
		s.nextInOrder().answer <- a
		synctest.Wait()
	}
}

func (s *sim) finished(thread, task string) string {
	id := must(s.submitTo("a", thread, task)).ID
	s.play(answer{})
	return id
}

// bigTree has a child, a task that is chunked, and more events than one commit removes.
func (s *sim) bigTree() (root, child string) {
	root = must(s.submitTo("a", "", "root "+strings.Repeat("payload ", 10_000))).ID
	s.play(answer{kind: "tools", calls: []abi.Part{toolCall("delegate", "payload", "b")}})
	s.play(slices.Repeat([]answer{{kind: "text"}}, 520)...)
	s.play(answer{}, answer{})
	return root, must(s.host.List(context.Background(), operator, api.Filter{Parent: root})).Runs[0].ID
}

// traces returns the keys that name a run, but for its tombstone, or hold the word "payload".
func (s *sim) traces(ids ...string) (keys []string) {
	for scan, more := (abi.Scan{Limit: 100}), true; more; {
		page := must(s.disk.Connect().Scan(context.Background(), scan))
		for _, e := range page.Entries {
			key := string(e.Key)
			if bytes.Contains(e.Value, []byte("payload")) || slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(key, id) && key != "d/"+id }) {
				keys = append(keys, key)
			}
			scan.Start = append(slices.Clone(e.Key), 0)
		}
		more = page.More
	}
	return keys
}

func (s *sim) codeOfGet(id string) api.Code {
	_, err := s.host.Get(context.Background(), operator, id, 0)
	return api.CodeOf(err)
}

func (s *sim) want(code api.Code, ids ...string) {
	s.t.Helper()
	for i, id := range ids {
		if got := s.codeOfGet(id); got != code {
			s.t.Errorf("run %d gives %q, want %q", i, got, code)
		}
	}
}

func (s *sim) wantKept(id, because string) {
	s.t.Helper()
	if _, err := s.host.Delete(context.Background(), operator, id); api.CodeOf(err) != api.CodeWrongState || !strings.Contains(err.Error(), because) {
		s.t.Errorf("the deletion gave %v, want it refused for %q", err, because)
	}
	s.want("", id)
}

func TestADeletedRunKeepsItsKey(t *testing.T) {
	retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
		ctx, id := t.Context(), s.finished("", "key payload")
		view := must(s.host.Get(ctx, operator, id, 0))
		strangers := []api.Caller{{Tenant: "acme", Subject: "other", Role: api.RoleClient}, {Tenant: "other", Subject: operator.Subject, Role: api.RoleAdmin}}
		hidden := func() {
			for _, by := range strangers {
				_, getErr := s.host.Get(ctx, by, id, 0)
				if _, err := s.host.Delete(ctx, by, id); api.CodeOf(err) != api.CodeRunNotFound || api.CodeOf(getErr) != api.CodeRunNotFound {
					t.Errorf("%v was told %v and %v", by, err, getErr)
				}
			}
		}
		hidden()
		first := must(s.host.Delete(ctx, operator, id))
		hidden()
		if err := s.host.Collect(ctx, operator, view); err != nil {
			t.Error(err)
		}
		s.crash()
		s.start()
		time.Sleep(day)
		if again := must(s.host.Delete(ctx, operator, id)); again != first || first.By != operator.Subject {
			t.Errorf("the deletion was %+v, and its repeat %+v", first, again)
		}
		if _, err := s.submitTo("a", "", "key payload"); api.CodeOf(err) != api.CodeRunExpired || s.nextInOrder() != nil {
			t.Errorf("the same request gave %v", err)
		}
		if _, err := s.submitTo("a", "", "key other"); api.CodeOf(err) != api.CodeKeyConflict {
			t.Errorf("another request gave %v", err)
		}
		if left := s.traces(id); len(left) > 0 {
			t.Errorf("the ledger still has %q", left)
		}
	})
}

func TestTheHookCanRefuseADeletion(t *testing.T) {
	retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
		id := s.finished("", "task")
		s.crash()
		s.authorize = func(_ context.Context, a api.Access) error {
			if a.Action == api.ActionDelete && a.RunID == id && a.Agent == "a" {
				return context.Canceled
			}
			return nil
		}
		s.start()
		if _, err := s.host.Delete(t.Context(), operator, id); api.CodeOf(err) != api.CodeForbidden {
			t.Errorf("the deletion gave %v", err)
		}
		s.want("", id)
	})
}

func TestWhatIsInUseIsKept(t *testing.T) {
	retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
		ctx := t.Context()
		inFlight := func(task string) string {
			id := must(s.submitTo("a", "", task)).ID
			s.wantKept(id, "is running")
			s.play(answer{kind: "tools", calls: []abi.Part{toolCall("once", task, "")}})
			must(s.host.Cancel(ctx, operator, id))
			s.wantKept(id, "in flight")
			return id
		}
		answered := inFlight("answered")
		s.play(answer{kind: "finish"})
		must(s.host.Delete(ctx, operator, answered))
		lost := inFlight("lost")
		s.crash()
		s.start()
		must(s.host.Delete(ctx, operator, lost))

		owing := must(s.host.Submit(ctx, operator, api.Submission{Key: "owing", Agent: "a", Task: "owing", ConfirmWrites: true},
			SubmitOptions{Door: admit.Door{ReplyTo: "{}", Delivers: true}})).ID
		synctest.Wait()
		s.play(answer{})
		s.wantKept(owing, "owes")

		shared := s.finished("t", "shared")
		_, _, err := s.host.Fork(ctx, operator, "a", api.NewFork{Name: "copy", Thread: "t"})
		later := s.finished("t", "later")
		s.wantKept(later, "delete the thread")
		must(s.host.DeleteThread(ctx, operator, "t"))
		must(s.host.Delete(ctx, operator, later))
		s.wantKept(shared, `the fork "copy"`)
		must(s.submitTo("copy", "", "forked"))
		if call := s.nextInOrder(); err != nil || call == nil || call.turn.Messages[0].Parts[0].Text != "shared" {
			t.Fatalf("the fork's model got %+v, %v", call, err)
		}
		must(s.host.Seal(ctx, operator, "copy", ""))
		must(s.host.Delete(ctx, operator, shared))
		if left := s.traces(answered, lost, later, shared); len(left) > 0 {
			t.Errorf("the ledger still has %q", left)
		}
	})
}

func TestAForkCannotTakeAThreadThatWasDeletedMeanwhile(t *testing.T) {
	retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
		id := s.finished("t", "task")
		history := must(s.host.historyOf(t.Context(), operator, "a", "t"))
		must(s.host.DeleteThread(t.Context(), operator, "t"))
		must(s.host.Delete(t.Context(), operator, id))
		if _, err := s.host.roster.Fork(t.Context(), operator, "a", "copy", history); api.CodeOf(err) != api.CodeThreadNotFound {
			t.Errorf("the fork gave %v", err)
		}
	})
}

func TestALateWriteAndADeletionExcludeEachOther(t *testing.T) {
	retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
		ctx, st, id := t.Context(), s.host.store, s.finished("", "task")
		late := func() store.Write {
			head := *must(st.Head(ctx, "acme", id))
			head.Offset++
			version := must(s.disk.Connect().Get(ctx, [][]byte{[]byte("r/acme/" + id)}))[0].Version
			return store.Write{Commit: &store.Commit{Head: head, Events: []run.Event{{Offset: head.Offset, Text: strings.Repeat("payload ", 10_000)}}}, Version: version}
		}
		stale := must(st.Tree(ctx, "acme", id))
		must(st.SaveRuns([]store.Write{late()}, nil))
		if err := st.Bury(ctx, stale, ""); err == nil {
			t.Error("a tree was buried as it no longer was")
		}
		write := late()
		must(s.host.Delete(ctx, operator, id))
		if _, err := st.SaveRuns([]store.Write{write}, nil); err == nil || len(s.traces(id)) > 0 {
			t.Errorf("the late write gave %v, and left %q", err, s.traces(id))
		}
	})
}

func TestRemovalSurvivesAKillAtEveryCommit(t *testing.T) {
	for name, periods := range map[string]config.Retention{"deletion": {}, "expiry": {Runs: config.Duration(day), IdleThreads: config.Duration(day)}} {
		t.Run(name, func(t *testing.T) {
			retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
				root, child := s.bigTree()
				s.wantKept(child, "a tree goes as one")
				ids := []string{root, child}
				if name == "expiry" {
					ids = append(ids, s.finished("t", "payload"))
				}
				s.crash()
				time.Sleep(2 * day)
				before, kills := s.disk, 0
				for killed := true; killed; kills++ {
					s.disk, s.retention = before.Copy(), periods
					s.disk.Observe = func(txn abi.Txn) {
						if len(txn.Deletes) > 300 {
							t.Errorf("one commit removes %d keys", len(txn.Deletes))
						}
					}
					s.disk.InjectAfter(kills/2, []ledgertest.Fault{ledgertest.DieBefore, ledgertest.DieAfter}[kills%2])
					s.start()
					if name == "deletion" {
						_, _ = s.host.Delete(t.Context(), operator, root)
					}
					synctest.Wait()
					killed = s.host.ledger.Dead()
					s.crash()
					s.disk.Inject()
					s.start()
					synctest.Wait()
					// Only a deletion whose first commit never landed has to be asked for again.
					if name == "deletion" && kills == 0 {
						s.want("", ids...)
						must(s.host.Delete(t.Context(), operator, root))
					}
					s.want(api.CodeRunExpired, ids...)
					if left := s.traces(ids...); len(left) > 0 {
						t.Errorf("kill %d left %d keys, such as %q", kills, len(left), left[0])
					}
					s.crash()
				}
				if kills < 7 {
					t.Errorf("there were only %d kills", kills)
				}
			})
		})
	}
}

// The deletion comes after each read of the ledger in turn.
func TestAReaderThatRacesADeletionIsToldSo(t *testing.T) {
	retaining(t, config.Retention{}, func(t *testing.T, s *sim) {
		ctx := t.Context()
		root, child := s.bigTree()
		s.crash()
		before := s.disk
		for name, read := range map[string]func() error{
			"get":     func() error { _, err := s.host.Get(ctx, operator, root, 0); return err },
			"events":  func() error { _, err := s.host.Events(ctx, operator, root, 0); return err },
			"follow":  func() error { return s.host.Follow(ctx, operator, child, 0, func([]api.Event) error { return nil }) },
			"cancel":  func() error { _, err := s.host.Cancel(ctx, operator, root); return err },
			"by key":  func() error { _, err := s.host.List(ctx, operator, api.Filter{Agent: "a", Key: "root"}); return err },
			"replay":  func() error { _, err := s.submitTo("a", "", "root "+strings.Repeat("payload ", 10_000)); return err },
			"delete!": func() error { _, err := s.host.Delete(ctx, operator, root); return err },
			"list!":   func() error { _, err := s.host.List(ctx, operator, api.Filter{}); return err },
			"listed!": func() error { _, _, err := s.host.Pending(ctx, operator, "a", ""); return err },
		} {
			told := false
			for n, raced := int64(1), true; raced; n++ {
				var reads atomic.Int64
				s.disk = before.Copy()
				s.start()
				synctest.Wait()
				s.disk.AfterRead = func([]abi.Entry) {
					if reads.Add(1) == n {
						must(s.host.Delete(ctx, operator, root))
					}
				}
				err := read()
				// Those with a "!" have no cause to fail.
				if raced, told = reads.Load() >= n, told || err != nil; err != nil && (api.CodeOf(err) != api.CodeRunExpired || strings.HasSuffix(name, "!")) {
					t.Errorf("%s, overtaken at read %d, gave %v", name, n, err)
				}
				s.crash()
			}
			if !told && !strings.HasSuffix(name, "!") {
				t.Errorf("%s was never overtaken", name)
			}
		}
	})
}

func TestExpiryCountsFromTheEnd(t *testing.T) {
	retaining(t, config.Retention{Runs: config.Duration(day)}, func(t *testing.T, s *sim) {
		quick, threaded, slow := s.finished("", "quick"), s.finished("t", "threaded"), must(s.submitTo("a", "", "slow")).ID
		time.Sleep(day - time.Minute)
		s.want("", quick)
		time.Sleep(time.Hour)
		s.want(api.CodeRunExpired, quick)
		time.Sleep(36 * time.Hour)
		s.play(answer{})
		time.Sleep(day - time.Minute)
		s.want("", slow, threaded)
		time.Sleep(time.Hour)
		s.want(api.CodeRunExpired, slow)

		must(s.host.DeleteThread(t.Context(), operator, "t"))
		time.Sleep(time.Hour)
		s.want(api.CodeRunExpired, threaded)
		if left := s.traces(quick, slow, threaded, "dt/"); len(left) > 0 {
			t.Errorf("the ledger still has %q", left)
		}
	})
}

func TestAThreadsRunsExpireAfterThePeriodHasGrown(t *testing.T) {
	retaining(t, config.Retention{Runs: config.Duration(day)}, func(t *testing.T, s *sim) {
		passed := s.finished("t", "passed")
		time.Sleep(day + time.Hour)
		s.crash()
		s.retention.Runs = config.Duration(3 * day)
		s.start()
		must(s.host.DeleteThread(t.Context(), operator, "t"))
		time.Sleep(day)
		s.want("", passed)
		time.Sleep(day)
		s.want(api.CodeRunExpired, passed)
	})
}

func TestOnlyAnIdleThreadExpires(t *testing.T) {
	retaining(t, config.Retention{Runs: config.Duration(day), IdleThreads: config.Duration(2 * day)}, func(_ *testing.T, s *sim) {
		idle, used, busy := s.finished("idle", "1"), s.finished("used", "2"), s.finished("busy", "3")
		must(s.submitTo("a", "busy", "5"))
		time.Sleep(day)
		s.finished("used", "4")
		time.Sleep(day + time.Hour)
		s.want(api.CodeRunExpired, idle)
		s.want("", used, busy)
		time.Sleep(day)
		s.want(api.CodeRunExpired, used)
		s.play(answer{})
		time.Sleep(2*day - time.Minute)
		s.want("", busy)
		time.Sleep(time.Hour)
		s.want(api.CodeRunExpired, busy)
	})
}

func TestASweepDoesNotReadAgainWhatItHasPassed(t *testing.T) {
	retaining(t, config.Retention{Runs: config.Duration(day)}, func(t *testing.T, s *sim) {
		for i := range 40 {
			s.finished("", fmt.Sprint("gone", i))
			s.finished(fmt.Sprint("t", i), fmt.Sprint("kept", i))
		}
		time.Sleep(day + time.Hour)
		for i := range 40 {
			s.finished("", fmt.Sprint("young", i))
		}
		s.crash()
		var entries atomic.Int64
		s.disk.AfterRead = func(found []abi.Entry) { entries.Add(int64(len(found))) }
		commits := s.disk.Commits()
		s.start()
		synctest.Wait()
		if entries.Load() > 3 || s.disk.Commits() != commits {
			t.Errorf("a start and a sweep with nothing to do read %d entries, and made %d commits", entries.Load(), s.disk.Commits()-commits)
		}
		if left := must(s.host.List(t.Context(), operator, api.Filter{Limit: 500})).Runs; len(left) != 80 {
			t.Errorf("%d runs are left, want 80", len(left))
		}
	})
}
