package ledger

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/abi"
)

func TestMounting(t *testing.T) {
	module := stock(t)
	onDisk := func(t *testing.T, dir string) *Ledger {
		return mount(t, Options{Module: module, Name: "sqlite", DataDir: dir})
	}

	t.Run("a volatile ledger needs consent and gets no file", func(t *testing.T) {
		dir := t.TempDir()
		_, err := mount(t, Options{Module: module, Name: "memory", DataDir: dir}).Open(t.Context())
		wantError(t, err, "ledger memory", "ledger.allow_volatile")
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("the data directory holds %v", files)
		}
	})

	t.Run("an unknown name", func(t *testing.T) {
		_, err := Mount(Options{Module: module, Name: "sqlight"})
		wantError(t, err, "sqlight")
	})

	t.Run("a second mount finds the data and goes on counting", func(t *testing.T) {
		dir := t.TempDir()
		first := onDisk(t, dir)
		open(t, first)
		old := commit(t, first, abi.Txn{Puts: puts("kept", "1")}, abi.Txn{Puts: puts("gone", "1")}, abi.Txn{Deletes: keys("gone")})
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}
		_, err := first.Open(t.Context())
		wantError(t, err, "closed")

		second := onDisk(t, dir)
		open(t, second)
		wantEntries(t, get(t, second, "kept", "gone"), entry("kept", "1", old[0].Version))
		if v := commit(t, second, abi.Txn{})[0].Version; v <= old[2].Version {
			t.Errorf("version %d follows %v", v, old)
		}
	})

	t.Run("reopening closes the old connections", func(t *testing.T) {
		l := onDisk(t, t.TempDir())
		open(t, l)
		old := l.storage.db
		open(t, l)
		if old.Begin(t.Context()).Handle(&abi.HostRequest{SQL: &abi.SQL{}}).Error == nil {
			t.Error("the old connections still work")
		}
	})

	t.Run("reads pass a commit that is waiting for the writer", func(t *testing.T) {
		l := onDisk(t, t.TempDir())
		open(t, l)
		v := commit(t, l, abi.Txn{Puts: puts("k", "old")})[0].Version

		writing := l.storage.db.Begin(t.Context())
		defer writing.End()
		if reply := writing.Handle(&abi.HostRequest{SQL: &abi.SQL{Begin: true, Statements: []abi.Statement{{Text: `DELETE FROM entries`}}}}); reply.Error != nil {
			t.Fatal(reply.Error)
		}
		committed := make(chan error)
		go func() {
			_, err := l.Commit(t.Context(), []abi.Txn{{Puts: puts("k", "new")}})
			committed <- err
		}()
		for range 20 {
			wantEntries(t, get(t, l, "k"), entry("k", "old", v))
			got, _ := scanAll(t, l, abi.Scan{Limit: 9})
			wantEntries(t, got, entry("k", "old", v))
		}
		writing.End()
		if err := <-committed; err != nil {
			t.Fatal(err)
		}
	})

	t.Run("closing interrupts a statement", func(t *testing.T) {
		dir := t.TempDir()
		l := onDisk(t, dir)
		open(t, l)
		execute(t, dir, `CREATE TRIGGER endless AFTER INSERT ON entries WHEN new.key = x'00' BEGIN
			SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END`)

		time.AfterFunc(200*time.Millisecond, func() { _ = l.Close() })
		_, err := l.Commit(t.Context(), []abi.Txn{{Puts: puts("k", "lost", "\x00", "")}})
		wantError(t, err, "ledger sqlite", "commit", "the ledger is closed")
		if err := l.Close(); err != nil {
			t.Fatal(err)
		}

		l = onDisk(t, dir)
		open(t, l)
		wantEntries(t, get(t, l, "k"))
	})

	for name, tt := range map[string]struct{ sql, mention string }{
		"another program's database": {`CREATE TABLE notes (text)`, "not a Holdfast ledger"},
		"a newer schema":             {`PRAGMA application_id = 0x486f6c64; PRAGMA user_version = 2`, "schema version 2"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			execute(t, dir, tt.sql)
			_, err := onDisk(t, dir).Open(t.Context())
			wantError(t, err, "sqlite", "open", tt.mention)
		})
	}

	t.Run("a file that is not a database, and then none", func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "ledger.db")
		if err := os.WriteFile(path, []byte("my notes\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		l := onDisk(t, dir)
		_, err := l.Open(t.Context())
		wantError(t, err, path+" is not a SQLite database")
		_, err = l.Get(t.Context(), nil)
		wantError(t, err, "not open")

		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		open(t, l)
		wantEntries(t, get(t, l, "k"))
	})
}

// execute changes the database in dir as another program would.
func execute(t *testing.T, dir, sql string) {
	t.Helper()
	db, err := sqlite3.Open(filepath.Join(dir, "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.Exec(sql); err != nil {
		t.Fatal(err)
	}
}

func TestAStuckCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		unstick := make(chan struct{})
		defer close(unstick)
		l := scripted(t, func() *abi.Reply {
			calls.Add(1)
			<-unstick
			return &abi.Reply{Commit: new(abi.CommitResult)}
		})
		soon := func() context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			t.Cleanup(cancel)
			return ctx
		}
		go func(ctx context.Context) { _, _ = l.Commit(ctx, nil) }(soon())
		synctest.Wait()

		_, err := l.Commit(soon(), nil)
		wantError(t, err, "commit", "deadline exceeded")
		_, err = l.Open(soon())
		wantError(t, err, "open", "deadline exceeded")
		if n := calls.Load(); n != 1 {
			t.Fatalf("%d commits began, want one at a time", n)
		}

		wantError(t, l.Close(), "still busy")
		_, err = l.Get(t.Context(), nil)
		wantError(t, err, "closed")
	})
}
