package sqlite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

func openAt(t *testing.T, path string) *DB {
	t.Helper()
	db, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

// newDB returns a database with one empty table, t(x), and its path.
func newDB(t *testing.T) (*DB, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ledger.db")
	db := openAt(t, path)
	write(t, db, `CREATE TABLE t (x UNIQUE)`)
	return db, path
}

func statements(texts ...string) (list []abi.Statement) {
	for _, text := range texts {
		list = append(list, abi.Statement{Text: text})
	}
	return list
}

func send(s *Session, batch abi.SQL) *abi.HostReply {
	return s.Handle(&abi.HostRequest{Capability: abi.CapSQL, SQL: &batch})
}

// once sends a batch in a session of its own.
func once(t *testing.T, db *DB, batch abi.SQL) *abi.HostReply {
	s := db.Begin(t.Context())
	defer s.End()
	return send(s, batch)
}

func ok(t *testing.T, reply *abi.HostReply) []abi.Rows {
	t.Helper()
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	return reply.SQL.Results
}

func refused(t *testing.T, reply *abi.HostReply, code abi.Code, mention string) {
	t.Helper()
	if reply.Error == nil || reply.Error.Code != code || !strings.Contains(reply.Error.Message, mention) {
		t.Fatalf("got %#v, want %s with %q", reply.Error, code, mention)
	}
}

func write(t *testing.T, db *DB, texts ...string) {
	t.Helper()
	ok(t, once(t, db, abi.SQL{Begin: true, Statements: statements(texts...), Commit: true}))
}

func wantRows(t *testing.T, db *DB, want int64) {
	t.Helper()
	rows := ok(t, once(t, db, abi.SQL{Statements: statements(`SELECT count(*) FROM t`)}))
	if got := rows[0].Values[0].Int; got != want {
		t.Fatalf("the table has %d rows, want %d", got, want)
	}
}

// series is a prefix that defines n(i), counting from 1 for ever.
const series = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) `

// writerOf returns the writer, for use while no session is running.
func writerOf(db *DB) *conn {
	writer := <-db.writer
	db.writer <- writer
	return writer
}
