package ledger

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	module := stock(t)
	for title, test := range map[string]func(pgTest){
		"write skew":            pgTest.writeSkew,
		"first start":           pgTest.firstStart,
		"reads pass the writer": pgTest.readsPassTheWriter,
		"delayed commit":        pgTest.delayedCommit,
		"cut off in a commit":   pgTest.cutOff,
		"black hole":            pgTest.blackHole,
		"crash":                 pgTest.crash,
		"unfit schemas":         pgTest.unfitSchemas,
		"unfit servers":         pgTest.unfitServers,
		"unreplicated commit":   pgTest.unreplicatedCommit,
		"changing to and from":  pgTest.changing,
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			test(pgTest{t, module})
		})
	}
}

type pgTest struct {
	testing.TB
	module *sandbox.Module
}

func target(t testing.TB, url string) *postgres.Target {
	t.Helper()
	target, err := postgres.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func (t pgTest) mount(url string) *Ledger {
	return mount(t, Options{Module: t.module, Name: "postgres", DataDir: t.TempDir(), Database: target(t, url)})
}

func (t pgTest) open(url string) *Ledger {
	t.Helper()
	l := t.mount(url)
	open(t, l)
	return l
}

func (t pgTest) wantRefusal(url string, mentions ...string) {
	t.Helper()
	l := t.mount(url)
	defer l.Close()
	_, err := l.Open(t.Context())
	wantError(t, err, mentions...)
}

// slow skips what costs a server of its own, except in CI.
func (t pgTest) slow() {
	if os.Getenv("CI") != "true" {
		t.Skip("starts a server of its own; set CI=true to run it")
	}
}

// connect returns a connection of the test's own, on which it has run a statement.
func (t pgTest) connect(url, statement string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(t.Context()) })
		_, err = conn.Exec(t.Context(), statement)
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// await waits until a query gives true.
func (t pgTest) await(url, query string) {
	t.Helper()
	conn := t.connect(url, "")
	for deadline, done := time.Now().Add(time.Minute), false; !done; time.Sleep(5 * time.Millisecond) {
		if err := conn.QueryRow(t.Context(), query).Scan(&done); err != nil || time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", query, err)
		}
	}
}

// waiting is a query for whether n of the database's connections wait for something of this type or name.
func waiting(n int, event string) string {
	return fmt.Sprintf(`SELECT count(*) = %d FROM pg_stat_activity WHERE datname = current_database() AND '%s' IN (wait_event_type, wait_event)`, n, event)
}

// start commits in the background. Its function waits for the outcome.
func (t pgTest) start(l *Ledger, txn abi.Txn) func() ([]abi.TxnResult, error) {
	var results []abi.TxnResult
	var group errgroup.Group
	group.Go(func() (err error) {
		results, err = l.Commit(t.Context(), []abi.Txn{txn})
		return err
	})
	return func() ([]abi.TxnResult, error) {
		err := group.Wait()
		return results, err
	}
}

// holdWrites lets commits check their keys, and stops them at their first write until the function is called.
func (t pgTest) holdWrites(url string) (release func()) {
	conn := t.connect(url, `BEGIN; LOCK holdfast.entries IN SHARE MODE`)
	return func() { _ = conn.Close(t.Context()) }
}

func (t pgTest) writeSkew() {
	url := pgtest.URL(t)
	// The lock would come too late for a snapshot that lasts.
	pgtest.Exec(t, url, `ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'repeatable read'`)
	one, other := t.open(url), t.open(url)
	release := t.holdWrites(url)
	first := t.start(one, abi.Txn{Checks: at("seal", 0), Puts: puts("run", "1")})
	t.await(url, waiting(1, "Lock"))
	second := t.start(other, abi.Txn{Checks: at("run", 0), Puts: puts("seal", "1")})
	t.await(url, waiting(2, "Lock"))
	release()

	won, err := first()
	lost, otherErr := second()
	if err := errors.Join(err, otherErr); err != nil {
		t.Fatal(err)
	}
	wantOutcomes(t, append(won, lost...), abi.Committed, abi.Conflict)
	wantEntries(t, get(t, other, "run", "seal"), entry("run", "1", won[0].Version))
}

func (t pgTest) firstStart() {
	url := pgtest.URL(t)
	var group errgroup.Group
	outcomes := make([]abi.Outcome, 6)
	for i := range outcomes {
		l := t.mount(url)
		group.Go(func() error {
			if info, err := l.Open(t.Context()); err != nil || !info.Shared {
				return fmt.Errorf("it declares %+v: %w", info, err)
			}
			results, err := l.Commit(t.Context(), []abi.Txn{{Checks: at("meta", 0), Puts: puts("meta", "1")}})
			if err == nil {
				outcomes[i] = results[0].Outcome
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || strings.Count(fmt.Sprint(outcomes), string(abi.Committed)) != 1 {
		t.Fatalf("got %v and %v", outcomes, err)
	}
}

func (t pgTest) readsPassTheWriter() {
	url := pgtest.URL(t)
	l := t.open(url)
	v := commit(t, l, abi.Txn{Puts: puts("a", "1")})[0].Version
	release := t.holdWrites(url)
	held := t.start(l, abi.Txn{Puts: puts("a", "2")})
	t.await(url, waiting(1, "Lock"))

	wantEntries(t, get(t, l, "a"), entry("a", "1", v))
	all, _ := scanAll(t, l, abi.Scan{Limit: 10})
	wantEntries(t, all, entry("a", "1", v))

	// A server that is slow is not taken for one that is gone.
	t.await(url, `SELECT bool_or(now() - query_start > '4s') FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	release()
	results, err := held()
	if err != nil {
		t.Fatal(err)
	}
	wantEntries(t, get(t, l, "a"), entry("a", "2", results[0].Version))
}

// With no checks, nothing in the transaction itself keeps its first sending from landing last.
func (t pgTest) delayedCommit() {
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	l := t.open(proxy.URL)
	txn := abi.Txn{Deletes: keys("the-key")}
	trap := proxy.Delay("the-key")
	_, err := t.start(l, txn)()
	wantError(t, err, "commit")
	_, err = t.start(l, txn)()
	wantError(t, err, "commit") // until it is opened again

	open(t, l)
	v := commit(t, l, txn, abi.Txn{Puts: puts("the-key", "newer")})[1].Version
	trap.Release()
	wantEntries(t, get(t, l, "the-key"), entry("the-key", "newer", v))
}

// A host that stops at any byte of a commit, and never comes back, holds up no other.
func (t pgTest) cutOff() {
	const syncSize, executeSize = 5, 10 // the last two messages
	url := pgtest.URL(t)
	other := t.open(url)
	for _, unsent := range []int{1, syncSize, syncSize + 1, syncSize + executeSize, 40} {
		proxy := pgtest.NewProxy(t, url)
		l, key := t.open(proxy.URL), fmt.Sprint("cut-", unsent)
		proxy.Stall(key, func(request []byte) int {
			proxy.BlackHole() // or pgx's request to cancel, on a new connection, would race with the commit
			return len(request) - unsent
		})
		_, err := t.start(l, abi.Txn{Puts: puts(key, "cut")})()
		wantError(t, err, "commit")

		want := abi.Committed
		if unsent <= syncSize {
			want = abi.Conflict
			t.await(url, `SELECT EXISTS (SELECT FROM holdfast.entries WHERE key = '`+key+`')`)
		}
		wantOutcomes(t, commit(t, other, abi.Txn{Checks: at(key, 0), Puts: puts(key, "other")}), want)
	}
}

func (t pgTest) blackHole() {
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	l := t.open(proxy.URL)
	v := commit(t, l, abi.Txn{Puts: puts("a", "1")})[0].Version
	for _, fault := range []func(){proxy.BlackHole, proxy.Refuse} {
		get(t, l, "a")
		fault()
		failures := make([]error, 20) // more than there are connections
		var calls sync.WaitGroup
		calls.Go(func() { _, failures[0] = l.Commit(t.Context(), []abi.Txn{{Puts: puts("b", "1")}}) })
		for i := 1; i < len(failures); i++ {
			calls.Go(func() { _, failures[i] = l.Get(t.Context(), keys("a")) })
		}
		calls.Wait()
		for _, err := range failures {
			// The long limits, which are for a server at work, would say so.
			if err == nil || strings.Contains(err.Error(), "has taken") || strings.Contains(err.Error(), "at most") {
				t.Fatalf("got %v", err)
			}
		}
		_, err := l.Open(t.Context())
		wantError(t, err, "failed to connect")

		proxy.Pass()
		open(t, l)
		wantEntries(t, get(t, l, "a"), entry("a", "1", v))
		wantOutcomes(t, commit(t, l, abi.Txn{Puts: puts("b", "2")}), abi.Committed)
	}
}

func (t pgTest) crash() {
	t.slow()
	// With these, a commit that did not ask for better would not be in the log for a long time.
	server := pgtest.New(t, "synchronous_commit=off", "wal_writer_delay=10s")
	url := server.Database(t)
	l := t.open(url)
	// As if the server's time had gone back.
	pgtest.Exec(t, url, `SELECT setval('holdfast.clock', 1::bigint << 60)`)
	for range 2 {
		kept := commit(t, l, abi.Txn{Puts: puts("a", "1")})[0].Version
		get(t, l, "a")
		last := commit(t, l, make([]abi.Txn, 100)...)[99].Version // which write no row
		server.Crash(t)
		server.Start(t)

		wantEntries(t, get(t, l, "a"), entry("a", "1", kept)) // A reader's stale connection is no error.
		_, err := t.start(l, abi.Txn{})()
		wantError(t, err, "commit")
		open(t, l)
		if next := commit(t, l, abi.Txn{})[0].Version; next <= last {
			t.Fatalf("version %d came after %d", next, last)
		}
	}
}

func (t pgTest) unfitSchemas() {
	own := pgtest.URL(t)
	t.open(own)
	pgtest.Exec(t, own, `CREATE SCHEMA shop`, `CREATE TABLE shop.entries (price int)`)
	t.wantRefusal(own+"&search_path=shop", `"shop"`, "not a Holdfast ledger")

	for _, tt := range []struct{ change, undo, mention string }{
		{`UPDATE holdfast.holdfast_format SET version = 2`, `UPDATE holdfast.holdfast_format SET version = 1`, "newer Holdfast"},
		{`DELETE FROM holdfast.holdfast_format`, `INSERT INTO holdfast.holdfast_format VALUES (1)`, "damaged"},
		{`REVOKE DELETE ON holdfast.entries FROM CURRENT_USER`, `GRANT ALL ON holdfast.entries TO CURRENT_USER`, "role that owns"},
		{`ALTER ROLE CURRENT_USER SET default_transaction_read_only = on`, `ALTER ROLE CURRENT_USER RESET ALL`, "is read-only"},
	} {
		conn := t.connect(own, tt.change)
		t.wantRefusal(own, tt.mention)
		if _, err := conn.Exec(t.Context(), tt.undo); err != nil {
			t.Fatal(err)
		}
	}
	t.open(own)

	stranger, _ := url.Parse(pgtest.URL(t))
	owner, _ := url.Parse(own)
	stranger.Path = owner.Path
	t.wantRefusal(stranger.String(), `can neither use nor create the schema "holdfast"`)
	t.wantRefusal(stranger.String()+"&search_path=other", `can neither use nor create the schema "other"`)
	// A schema of its own is all that a role needs.
	pgtest.Exec(t, pgtest.Shared(t).AdminURL(owner.Path[1:]), `CREATE SCHEMA other AUTHORIZATION `+stranger.User.Username())
	l := t.open(stranger.String() + "&search_path=other")

	pgtest.Exec(t, stranger.String(), `DROP SCHEMA other CASCADE`)
	_, err := l.Open(t.Context())
	wantError(t, err, `has no schema "other"`)
}

func (t pgTest) unfitServers() {
	t.slow()
	server := pgtest.New(t)
	url, admin := server.Database(t), server.AdminURL("postgres")
	pgtest.Exec(t, admin, `ALTER SYSTEM SET fsync = off`, `SELECT pg_reload_conf()`)
	t.await(admin, `SELECT current_setting('fsync') = 'off'`)
	t.wantRefusal(url, "fsync off")

	pgtest.Exec(t, admin, `ALTER SYSTEM RESET fsync`, `COPY (SELECT) TO '`+filepath.Join(server.DataDir(), "standby.signal")+`'`)
	server.Stop(t)
	server.Start(t)
	t.wantRefusal(url, "read-only standby")

	// Of several hosts the primary is used, by readers too. The standby lets the same role in.
	primary := pgtest.Shared(t)
	role := strings.TrimSuffix(path.Base(url), "?sslmode=disable")
	pgtest.Exec(t, primary.AdminURL("postgres"),
		fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s'`, role, server.Password), fmt.Sprintf(`CREATE DATABASE %s OWNER %[1]s`, role))
	l := t.open(strings.Replace(url, server.Addr, server.Addr+","+primary.Addr, 1))
	v := commit(t, l, abi.Txn{Puts: puts("a", "1")})[0].Version
	wantEntries(t, get(t, l, "a"), entry("a", "1", v))
}

// A server that is told to stop waiting for its standby reports success.
func (t pgTest) unreplicatedCommit() {
	t.slow()
	server := pgtest.New(t)
	url, admin := server.Database(t), server.AdminURL("postgres")
	l := t.open(url)
	pgtest.Exec(t, admin, `ALTER SYSTEM SET synchronous_standby_names = 'absent'`)
	server.Stop(t)
	server.Start(t)

	// Opening waits for the standby too, and so vouches for what is left of an earlier commit.
	var opening errgroup.Group
	opening.Go(func() error {
		_, err := l.Open(t.Context())
		return err
	})
	t.await(url, waiting(1, "SyncRep"))
	pgtest.Exec(t, admin, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	wantError(t, opening.Wait(), "synchronous standby")
}

func (t pgTest) changing() {
	url := pgtest.URL(t)
	database := target(t, url)
	use := func(dir, name string, database *postgres.Target) error {
		l, err := Mount(Options{Module: t.module, Name: name, DataDir: dir, Database: database, AllowVolatile: true})
		if err == nil {
			defer l.Close()
			_, err = l.Open(t.Context())
		}
		return err
	}
	wantUse := func(dir, name string, database *postgres.Target) {
		t.Helper()
		if err := use(dir, name, database); err != nil {
			t.Fatal(err)
		}
	}
	embedded, shared := t.TempDir(), t.TempDir()
	wantError(t, use(embedded, "sqlite", database), "does not use PostgreSQL")
	wantError(t, use(embedded, "postgres", nil), "set ledger.url_env")

	// A database that was never reached binds the directory to nothing.
	away := pgtest.NewProxy(t, pgtest.Shared(t).AdminURL("postgres"))
	away.Refuse()
	wantError(t, use(embedded, "postgres", target(t, away.URL)), "failed to connect")
	wantUse(embedded, "sqlite", nil)
	wantError(t, use(embedded, "postgres", database), "ledger.db", "holdfast ledger copy")

	wantUse(shared, "postgres", database)
	for _, other := range []string{"sqlite", "journal", "memory"} {
		wantError(t, use(shared, other, nil), "used with a ledger in PostgreSQL", "delete "+filepath.Join(shared, "ledger.shared"))
	}
	wantError(t, use(shared, "postgres", target(t, url+"&search_path=slip")), "check the URL", "delete "+filepath.Join(shared, "ledger.shared"))
	wantUse(shared, "postgres", database)
	if err := os.Remove(filepath.Join(shared, "ledger.shared")); err != nil {
		t.Fatal(err)
	}
	wantUse(shared, "sqlite", nil)
}
