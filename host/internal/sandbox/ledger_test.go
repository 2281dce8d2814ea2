package sandbox

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast/holdfast/abi"
)

// A database answers each statement with what its function returns.
type database struct {
	answer       func(ctx context.Context, text string) string
	begun, ended atomic.Int32
}

type session struct {
	*database
	ctx context.Context
}

func (d *database) bind(t *testing.T, m *Module, name string) *Plugin {
	return bind(t, m, Binding{Kind: abi.KindLedger, Name: name, Grant: &Grant{
		Capability: abi.CapSQL,
		Begin: func(ctx context.Context) Session {
			d.begun.Add(1)
			return session{d, ctx}
		},
	}})
}

func (s session) End() { s.ended.Add(1) }

func (s session) Handle(req *abi.HostRequest) *abi.HostReply {
	value := abi.Value{Type: abi.SQLText, Bytes: []byte(s.answer(s.ctx, req.SQL.Statements[0].Text))}
	return &abi.HostReply{SQL: &abi.SQLResult{Results: []abi.Rows{{Columns: 1, Values: []abi.Value{value}}}}}
}

func TestSessionLastsOneCall(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		var handled int
		db := &database{answer: func(_ context.Context, text string) string {
			handled++
			n, _ := strconv.Atoi(text)
			return strings.Repeat("r", n)
		}}
		p := db.bind(t, load(t, wasm, Options{}), "rogue-sql")
		wantSessions := func(n int32) {
			t.Helper()
			if db.begun.Load() != n || db.ended.Load() != n {
				t.Fatalf("%d sessions begun and %d ended, want %d", db.begun.Load(), db.ended.Load(), n)
			}
		}

		_, err := get(t.Context(), p, "log no use of the database")
		must(t, err)
		wantSessions(0)

		// The second answer is too big for the guest's buffer, yet is made once.
		answer, err := get(t.Context(), p, "sql 1", "sql 100000")
		if err != nil || answer != strings.Repeat("r", 100_000) || handled != 2 {
			t.Fatalf("got %d bytes from %d requests, and %v", len(answer), handled, err)
		}
		wantSessions(1)

		_, err = get(t.Context(), p, "sql 1", "trap")
		wantError(t, err, "ledger rogue-sql (test.wasm): get: ")
		wantSessions(2)
		_, err = get(t.Context(), p, "sql 1")
		must(t, err)
	})
}

func TestClockStopsInsideACapability(t *testing.T) {
	const limit = 400 * time.Millisecond
	db := &database{answer: func(context.Context, string) string {
		time.Sleep(limit + 50*time.Millisecond)
		return "synced"
	}}
	p := db.bind(t, load(t, build(t, directGuestPath), Options{CallTimeout: limit}), "rogue-sql")
	_, err := get(t.Context(), p, "sql commit")
	must(t, err)
	_, err = get(t.Context(), p, "sql commit", "loop")
	wantError(t, err, "limits.plugin_call")
}

func TestClockRunsWhileLogging(t *testing.T) {
	p := provider(t, load(t, build(t, directGuestPath), Options{CallTimeout: 200 * time.Millisecond}))
	_, err := do(t.Context(), p, "a", "flood 2000000000 x")
	wantError(t, err, "limits.plugin_call")
}

// heldDatabase holds each statement until release is closed or its context ends.
func heldDatabase() (db *database, entered, release chan struct{}) {
	entered, release = make(chan struct{}), make(chan struct{})
	return &database{answer: func(ctx context.Context, _ string) string {
		entered <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ""
	}}, entered, release
}

func TestLedgerReadsDoNotQueue(t *testing.T) {
	m := load(t, build(t, directGuestPath), Options{MaxInstances: 1})
	db, entered, release := heldDatabase()
	p := db.bind(t, m, "rogue-sql")
	done := make(chan error)
	go func() {
		_, err := get(t.Context(), p, "sql commit")
		done <- err
	}()
	<-entered
	_, err := get(t.Context(), p, "a read")
	must(t, err)
	wantAnswer(t, provider(t, m), "a", "outside the cap", "outside the cap")
	close(release)
	must(t, <-done)
}

func TestCancellingACallKeepsItsInstance(t *testing.T) {
	db, entered, _ := heldDatabase()
	p := db.bind(t, load(t, build(t, directGuestPath), Options{}), "rogue-sql")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-entered
		cancel()
	}()
	_, err := get(ctx, p, "sql commit")
	must(t, err)
	if _, err := get(ctx, p, "count"); !errors.Is(err, context.Canceled) {
		t.Errorf("a call with an ended context gave %v", err)
	}
	if count, err := get(t.Context(), p, "count"); count != "2" {
		t.Errorf("the instance has seen %q calls; %v", count, err)
	}
}

func TestCloseDoesNotWaitForAStuckCapability(t *testing.T) {
	entered, told, release := make(chan struct{}), make(chan struct{}), make(chan struct{})
	db := &database{answer: func(ctx context.Context, _ string) string {
		close(entered)
		<-ctx.Done()
		close(told)
		<-release
		return ""
	}}
	m := load(t, build(t, directGuestPath), Options{})
	p := db.bind(t, m, "rogue-sql")
	done := make(chan error)
	go func() {
		_, err := get(t.Context(), p, "sql commit")
		done <- err
	}()
	<-entered
	must(t, m.sandbox.Close(t.Context()))
	<-told
	close(release)
	wantError(t, <-done, "shutting down")
	if db.ended.Load() != 1 {
		t.Error("the session was not ended")
	}
}

func TestVolatileLedgerIsOneInstanceForLife(t *testing.T) {
	m := load(t, build(t, directGuestPath), Options{MaxInstances: 1})
	// A grant that the plugin does not ask for changes nothing.
	p := new(database).bind(t, m, "rogue")

	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			req := &abi.Request{Op: abi.OpGet, Get: &abi.Get{Keys: [][]byte{[]byte("litter")}}}
			if _, err := p.Call(t.Context(), strconv.Itoa(i), req); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantAnswer(t, provider(t, m), "a", "fills the cap", "fills the cap")
	if count, err := get(t.Context(), p, "count"); count != "21" || p.pool.reaper != nil {
		t.Fatalf("the instance has seen %q calls; %v", count, err)
	}
	_, err := get(t.Context(), p, "sql select")
	wantCode(t, err, abi.Denied)

	_, err = get(t.Context(), p, "exit")
	wantError(t, err, "exited")
	for range 2 {
		_, err = get(t.Context(), p, "count")
		wantError(t, err, "all that it stored was lost", "exited with status 0")
		wantCode(t, err, "")
	}
}
