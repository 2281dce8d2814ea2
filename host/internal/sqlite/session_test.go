package sqlite

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/abi"
)

func TestValuesRoundTrip(t *testing.T) {
	db, _ := newDB(t)
	values := []abi.Value{
		{Type: abi.SQLNull},
		{Type: abi.SQLInt},
		{Type: abi.SQLInt, Int: -1 << 63},
		{Type: abi.SQLBytes},
		{Type: abi.SQLBytes, Bytes: []byte{0, 0xff, 0}},
		{Type: abi.SQLText},
		{Type: abi.SQLText, Bytes: []byte("é\x00'; --")},
		{Type: abi.SQLNull},
	}
	got := ok(t, once(t, db, abi.SQL{Statements: []abi.Statement{
		{Text: "SELECT ?, ?;\n", Args: values},
		{Text: `SELECT ?`},
	}}))
	if diff := cmp.Diff([]abi.Rows{{Columns: 2, Values: values}, {}}, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestMaxBytesEndsTheResult(t *testing.T) {
	db, _ := newDB(t)
	for _, tt := range []struct {
		available, maxBytes, rows int
		truncated                 bool
	}{{9, 1, 1, true}, {9, 2500, 3, true}, {3, 2500, 3, false}, {9, 0, 9, false}} {
		query := series + `SELECT zeroblob(1000) FROM n LIMIT ` + strconv.Itoa(tt.available)
		got := ok(t, once(t, db, abi.SQL{Statements: []abi.Statement{{Text: query, MaxBytes: tt.maxBytes}}}))[0]
		if len(got.Values) != tt.rows || got.Truncated != tt.truncated {
			t.Errorf("%+v: got %d rows, truncated %t", tt, len(got.Values), got.Truncated)
		}
	}
}

func TestReadsNeitherWaitForNorSeeAnOpenWrite(t *testing.T) {
	db, _ := newDB(t)
	s := db.Begin(t.Context())
	defer s.End()
	ok(t, send(s, abi.SQL{Begin: true, Statements: statements(`INSERT INTO t VALUES (1)`)}))
	wantRows(t, db, 0)

	if rows := ok(t, send(s, abi.SQL{Statements: statements(`SELECT x FROM t`)})); len(rows[0].Values) != 1 {
		t.Error("the transaction does not see its own write")
	}
	ok(t, send(s, abi.SQL{Commit: true}))
	wantRows(t, db, 1)
}

func TestAReadBatchSeesOneSnapshot(t *testing.T) {
	db, _ := newDB(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 50 {
			once(t, db, abi.SQL{Begin: true, Statements: statements(`INSERT INTO t VALUES (NULL)`), Commit: true})
		}
	}()
	const count = `SELECT count(*) FROM t`
	for writing := true; writing; {
		select {
		case <-done:
			writing = false
		default:
		}
		rows := ok(t, once(t, db, abi.SQL{Statements: statements(count, series+`SELECT max(i) FROM (SELECT i FROM n LIMIT 1000)`, count)}))
		if before, after := rows[0].Values[0].Int, rows[2].Values[0].Int; before != after {
			t.Errorf("one batch counted %d rows and then %d", before, after)
		}
	}
	wantRows(t, db, 50)
}

func TestAnUnfinishedTransactionIsRolledBack(t *testing.T) {
	for name, next := range map[string]*abi.SQL{
		"the call ends":     nil,
		"a statement fails": {Statements: statements(`INSERT INTO t VALUES (1)`), Commit: true},
		"SQLite rolls back": {Statements: statements(`INSERT OR ROLLBACK INTO t VALUES (1)`)},
		"it begins again":   {Begin: true},
	} {
		t.Run(name, func(t *testing.T) {
			db, _ := newDB(t)
			s := db.Begin(t.Context())
			defer s.End()
			ok(t, send(s, abi.SQL{Begin: true, Statements: statements(`INSERT INTO t VALUES (1)`)}))
			if next != nil {
				refused(t, send(s, *next), abi.Invalid, "")
				refused(t, send(s, abi.SQL{Statements: statements(`INSERT INTO t VALUES (2)`)}), abi.Denied, "set begin")
				refused(t, send(s, abi.SQL{Commit: true}), abi.Invalid, "no transaction is open")
			}
			s.End()
			write(t, db, `INSERT INTO t VALUES (3)`)
			wantRows(t, db, 1)
		})
	}
}

func TestAnEndlessStatementIsInterrupted(t *testing.T) {
	db, _ := newDB(t)
	const endless = series + `SELECT count(*) FROM n`
	for _, batch := range []abi.SQL{
		{Statements: statements(endless)},
		{Begin: true, Statements: statements(`INSERT INTO t VALUES (1)`, endless), Commit: true},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		refused(t, send(db.Begin(ctx), batch), abi.Unavailable, "deadline exceeded")
		cancel()
	}
	write(t, db, `INSERT INTO t VALUES (2)`)
	for range readerCount {
		wantRows(t, db, 1)
	}
}

func TestASessionHasATimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := newDB(t)
		s := db.Begin(t.Context())
		defer s.End()
		ok(t, send(s, abi.SQL{Begin: true, Statements: statements(`INSERT INTO t VALUES (1)`)}))
		time.Sleep(sessionLimit + time.Second)
		refused(t, send(s, abi.SQL{Commit: true}), abi.Unavailable, "at most 30s")
		wantRows(t, db, 0)
	})
}

func TestASecondWriterWaitsOnlyAsLongAsItsContext(t *testing.T) {
	db, _ := newDB(t)
	first := db.Begin(t.Context())
	defer first.End()
	ok(t, send(first, abi.SQL{Begin: true}))

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	refused(t, send(db.Begin(ctx), abi.SQL{Begin: true}), abi.Unavailable, "deadline exceeded")
}

func TestAClosedDatabaseRefuses(t *testing.T) {
	db, _ := newDB(t)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	refused(t, once(t, db, abi.SQL{}), abi.Unavailable, "closed")
	refused(t, once(t, db, abi.SQL{Begin: true}), abi.Unavailable, "closed")
}
