package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/run"
)

func fixedKey(bool) (Root, error) { return keyring.Of(bytes.Repeat([]byte{7}, 32)), nil }

func open(t *testing.T, ledger Ledger) *Store {
	t.Helper()
	s, err := Open(t.Context(), ledger, fixedKey, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close(context.Background()) })
	return s
}

// A testRun steps a run through the store as its owner would.
type testRun struct {
	store   *Store
	state   run.State
	version uint64
	claim   *Claim
}

// plainWorld has all that a run with no tools asks for.
type plainWorld struct{ run.World }

func (plainWorld) Now() int64                          { return 0 }
func (plainWorld) Closing() bool                       { return false }
func (plainWorld) Slot() bool                          { return true }
func (plainWorld) Metered(*run.Origin) bool            { return false }
func (plainWorld) Sealed(*run.Origin) bool             { return false }
func (plainWorld) Obstacle(*run.Origin, string) string { return "" }
func (plainWorld) Tools(*run.Origin) []run.Print       { return nil }
func (plainWorld) Workspace(*run.Origin) []run.Print   { return nil }

func newRun(s *Store, key string) *testRun {
	o := run.Origin{ID: run.NewID(time.Now()), Tenant: "acme", Subject: "app", Agent: "child", Lineage: []string{"parent"}, Budget: run.Budget{ModelCalls: 9}}
	return &testRun{store: s, state: run.State{Head: run.Head{Origin: o}}, claim: &Claim{Binding: Binding{ID: []byte(key), RunID: o.ID}}}
}

func (r *testRun) decide(in run.Input) (run.State, Write, error) {
	changes, err := run.Step([]run.State{r.state}, r.state.ID, in, plainWorld{})
	c := changes[0]
	return c.State, Write{Commit: &Commit{Head: c.State.Head, Events: c.Events}, Version: r.version, Unsealed: true, Policy: &run.Policy{}}, err
}

func (r *testRun) step(in run.Input) error {
	state, write, err := r.decide(in)
	if err != nil {
		return err
	}
	version, err := r.store.SaveRuns([]Write{write}, r.claim)
	if err == nil {
		r.state, r.version, r.claim = state, version, nil
	}
	return err
}

func (r *testRun) must(t *testing.T, inputs ...run.Input) *testRun {
	t.Helper()
	for _, in := range inputs {
		if err := r.step(in); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

var admit, text = run.Admit{Task: "hello"}, run.ModelText{Attempt: 1, Text: "x"}

func TestCommitChecksKeyFenceAndSeal(t *testing.T) {
	s := open(t, ledgertest.New().Connect())
	owner := newRun(s, "k").must(t, admit)
	if err := newRun(s, "k").step(admit); !errors.Is(err, ErrConflict) {
		t.Errorf("a second run under one key: %v", err)
	}
	stale := *owner
	owner.must(t, text)
	if err := stale.step(run.Cancel{}); !errors.Is(err, ErrConflict) {
		t.Errorf("a stale owner's commit: %v", err)
	}

	if err := s.SaveSeal(Seal{Tenant: "acme", Agent: "parent"}); err != nil {
		t.Fatal(err)
	}
	delegated := newRun(s, "m")
	delegated.state.Lineage, delegated.state.Above = nil, []string{"parent"}
	for what, err := range map[string]error{
		"delegation": delegated.step(admit),
		"step":       owner.step(text), "admission": newRun(s, "l").step(admit),
		"fork": s.SaveFork(Fork{Tenant: "acme", Name: "f", Lineage: []string{"child", "parent"}}, nil),
	} {
		if !errors.Is(err, ErrConflict) {
			t.Errorf("%s after a seal on the lineage: %v", what, err)
		}
	}
}

func TestUnknownCommitIsSettled(t *testing.T) {
	for _, fault := range []ledgertest.Fault{ledgertest.Refuse, ledgertest.LoseReply, ledgertest.Delay} {
		synctest.Test(t, func(t *testing.T) {
			disk := ledgertest.New()
			s := open(t, disk.Connect())
			disk.Inject(fault, fault)
			// The next step commits only if the version that settling found is right.
			owner := newRun(s, "k").must(t, admit)
			stale := *owner
			owner.must(t, text)
			disk.Inject(fault)
			if err := stale.step(run.Cancel{}); !errors.Is(err, ErrConflict) {
				t.Errorf("%s: another's write was taken for the sender's own: %v", fault, err)
			}
		})
	}
}

func TestFullDiskRefusesWritesAndServesReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := ledgertest.New()
		s := open(t, disk.Connect())
		r := newRun(s, "k").must(t, admit)
		id := r.state.ID
		disk.SetFull(true)
		for _, write := range []func() error{
			func() error { return r.step(text) },
			func() error { t.Error("a write was begun while storage was failing"); return nil },
		} {
			if err := s.Do(t.Context(), write); api.CodeOf(err) != api.CodeStorageFailed {
				t.Errorf("got %v", err)
			}
		}
		offset := func() int64 {
			synctest.Wait()
			head, err := s.Head(t.Context(), "acme", id)
			if err != nil {
				t.Fatal(err)
			}
			return head.Offset
		}
		before := offset()

		disk.SetFull(false)
		time.Sleep(2 * maxSettlePause)
		if got := offset(); got != before+1 || s.Err() != nil {
			t.Errorf("the offset went from %d to %d, and the store's error is %v", before, got, s.Err())
		}
	})
}

func TestAWaitForALockEndsWhenStorageFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := ledgertest.New()
		s, locks := open(t, disk.Connect()), new(keylock.Locks)
		r := newRun(s, "k").must(t, admit)
		outcomes := make(chan error, 1)
		lock := func(key string) {
			_, err := s.Lock(t.Context(), locks, key)
			outcomes <- err
		}
		lock("held")
		go lock("held")
		if synctest.Wait(); <-outcomes != nil || len(outcomes) > 0 {
			t.Fatal("with working storage, the first must get the lock and the second wait")
		}

		disk.SetFull(true)
		_ = s.Do(t.Context(), func() error { return r.step(text) })
		if synctest.Wait(); len(outcomes) == 0 || api.CodeOf(<-outcomes) != api.CodeStorageFailed {
			t.Fatal("the wait did not end with the failure")
		}
		if lock("free"); <-outcomes != nil {
			t.Error("a free lock was refused")
		}
	})
}

// A gatedLedger holds each commit or open until the test lets it through.
type gatedLedger struct {
	*ledgertest.Ledger
	commits, opens chan struct{}
}

func (l *gatedLedger) Commit(ctx context.Context, txns []abi.Txn) ([]abi.TxnResult, error) {
	if l.commits != nil {
		<-l.commits
	}
	return l.Ledger.Commit(ctx, txns)
}

func (l *gatedLedger) Open(ctx context.Context) (abi.LedgerInfo, error) {
	if l.opens != nil {
		<-l.opens
	}
	return l.Ledger.Open(ctx)
}

func TestWritesThatWaitShareOneCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := ledgertest.New()
		ledger := &gatedLedger{Ledger: disk.Connect()}
		s := open(t, ledger)
		before := disk.Commits()
		ledger.commits = make(chan struct{})
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				if err := newRun(s, fmt.Sprint(i)).step(admit); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		close(ledger.commits)
		wg.Wait()
		if n := disk.Commits() - before; n != 2 {
			t.Errorf("100 writes took %d commits, want one for the first and one for the rest", n)
		}
	})
}

func TestNothingIsReadBetweenAnErrorAndReopening(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := ledgertest.New()
		ledger := &gatedLedger{Ledger: disk.Connect()}
		s := open(t, ledger)
		ledger.opens = make(chan struct{})
		disk.Inject(ledgertest.LoseReply)
		go func() { _ = newRun(s, "k").step(admit) }()
		synctest.Wait()
		if b, err := s.Binding(t.Context(), []byte("k")); api.CodeOf(err) != api.CodeStorageFailed {
			t.Errorf("read %+v, %v, which may not be durable", b, err)
		}
		close(ledger.opens)
		synctest.Wait()
	})
}

func TestLongRecordsFitTheSmallestLedger(t *testing.T) {
	disk := ledgertest.New()
	disk.Limits.MaxValue, disk.Limits.MaxBatch = 1024, 16*(512+1024)
	s := open(t, disk.Connect())
	tasks := map[string]string{}
	for _, size := range []int{800, 900, 1000, 1024, 2048, 100_000} {
		task := strings.Repeat("0123456789", size/10+1)[:size]
		tasks[newRun(s, task[:size%400+1]+fmt.Sprint(size)).must(t, run.Admit{Task: task}).state.ID] = task
	}
	found, err := s.Unfinished(t.Context())
	if err != nil || len(found) != len(tasks) {
		t.Fatalf("found %d runs, %v", len(found), err)
	}
	for _, u := range found {
		state, err := s.Replay(t.Context(), u.Head)
		if want := tasks[u.Head.ID]; err != nil || state.History[0].Parts[0].Text != want {
			t.Errorf("a task of %d bytes did not come back: %v", len(want), err)
		}
	}
}

func TestRefusedTransactionLeavesNothing(t *testing.T) {
	disk := ledgertest.New()
	s := open(t, disk.Connect())
	newRun(s, "taken").must(t, admit)
	everything := func() int {
		page, _ := disk.Connect().Scan(t.Context(), abi.Scan{Limit: 100})
		return len(page.Entries)
	}
	before := everything()

	if _, err := s.SaveRuns(admissions(s, 2, 3*disk.Limits.MaxValue), newRun(s, "taken").claim); !errors.Is(err, ErrConflict) || everything() != before {
		t.Errorf("got %v, and the ledger went from %d keys to %d", err, before, everything())
	}
}

func admissions(s *Store, n, size int) (writes []Write) {
	for range n {
		_, write, _ := newRun(s, "").decide(run.Admit{Task: strings.Repeat("x", size)})
		writes = append(writes, write)
	}
	return writes
}

func TestATreeFitsTheSmallestLedger(t *testing.T) {
	disk := ledgertest.New()
	disk.Limits.MaxValue, disk.Limits.MaxBatch = 1024, 16*(512+1024)
	s := open(t, disk.Connect())
	if _, err := s.SaveRuns(admissions(s, 32, 600), nil); err != nil {
		t.Fatal(err)
	}
	found, err := s.Unfinished(t.Context())
	if err != nil || len(found) != 32 {
		t.Fatalf("got %d runs, %v", len(found), err)
	}
	for _, u := range found {
		if _, err := s.Replay(t.Context(), u.Head); err != nil {
			t.Error(err)
		}
	}
	if _, err := s.SaveRuns(admissions(s, 200, 1), nil); api.CodeOf(err) != api.CodeTooLarge {
		t.Errorf("a step that can never fit gave %v", err)
	}
}

func TestAHistoryWithAHoleIsRefused(t *testing.T) {
	s := open(t, ledgertest.New().Connect())
	for _, seq := range []int{1, 2, 4} {
		r := newRun(s, fmt.Sprint(seq))
		r.state.Thread, r.state.Seq = "thr_1", seq
		r.must(t, admit, run.Cancel{})
	}
	for runs, whole := range map[int]bool{1: true, 2: true, 3: false, 4: false} {
		var last error
		got := 0
		for _, last = range s.Past(t.Context(), "acme", run.Span{Thread: "thr_1", Runs: runs}) {
			got++
		}
		if whole && (last != nil || got != runs) || !whole && !isDamage(last) {
			t.Errorf("the first %d runs gave %d, and %v", runs, got, last)
		}
	}
}

// A scarredLedger cannot read one key.
type scarredLedger struct {
	*ledgertest.Ledger
	key []byte
}

func (l scarredLedger) Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error) {
	if bytes.Equal(keys[0], l.key) {
		return nil, errors.New("bad page")
	}
	return l.Ledger.Get(ctx, keys)
}

func (l scarredLedger) Open(ctx context.Context) (abi.LedgerInfo, error) {
	time.Sleep(time.Millisecond)
	return l.Ledger.Open(ctx)
}

func TestUnreadableRecordFailsOnlyItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, scarredLedger{ledgertest.New().Connect(), bindingKey([]byte("bad"))})
		if _, err := s.Binding(t.Context(), []byte("bad")); api.CodeOf(err) != api.CodeStorageFailed {
			t.Errorf("got %v", err)
		}
		if _, err := s.Binding(t.Context(), []byte("good")); err != nil {
			t.Error(err)
		}
	})
}

// A countingLedger counts the entries that are read.
type countingLedger struct {
	*ledgertest.Ledger
	read int
}

func (l *countingLedger) Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error) {
	l.read += len(keys)
	return l.Ledger.Get(ctx, keys)
}

func (l *countingLedger) Scan(ctx context.Context, scan abi.Scan) (abi.Page, error) {
	page, err := l.Ledger.Scan(ctx, scan)
	l.read += len(page.Entries)
	return page, err
}

func TestStartReadsNoFinishedRun(t *testing.T) {
	ledger := &countingLedger{Ledger: ledgertest.New().Connect()}
	s := open(t, ledger)
	for i := range 50 {
		newRun(s, fmt.Sprint(i)).must(t, admit, run.Cancel{})
	}
	ledger.read = 0
	if found, err := s.Unfinished(t.Context()); err != nil || len(found) != 0 || ledger.read != 0 {
		t.Errorf("found %d runs by reading %d entries, %v", len(found), ledger.read, err)
	}
}

func TestModulesAreDroppedWholeOrKept(t *testing.T) {
	disk := ledgertest.New()
	s := open(t, disk.Connect())
	for _, digest := range []string{"sha256:a", "sha256:b", "sha256:c"} {
		if err := s.SaveModule(t.Context(), digest, &Module{Wasm: make([]byte, 2*disk.Limits.MaxValue)}); err != nil {
			t.Fatal(err)
		}
	}
	// As if a crash had come between the chunks of c and its record.
	vandal{t, disk.Connect()}.set(moduleKey("sha256:c"), nil)
	keysAfterDrop := func(s *Store) int {
		if err := s.DropModules(t.Context(), func(digest string) bool { return digest == "sha256:b" }); err != nil {
			t.Fatal(err)
		}
		page, _ := disk.Connect().Scan(t.Context(), abi.Scan{Limit: 100})
		return len(page.Entries)
	}

	s.SetAside("acme", "run", errors.New("it may need any of them"))
	if n := keysAfterDrop(s); n != 1+4+4+3 {
		t.Errorf("with a run set aside, %d keys are left", n)
	}
	s = open(t, disk.Connect())
	if _, err := s.Module(t.Context(), "sha256:b"); keysAfterDrop(s) != 1+4 || err != nil {
		t.Errorf("%d keys are left, want meta and one module (%v)", keysAfterDrop(s), err)
	}
}
