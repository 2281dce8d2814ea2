package postgres

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

// A fixture is an open database with one table, t(x).
type fixture struct {
	*testing.T
	db  *DB
	url string
}

func newFixture(t *testing.T, url string) fixture {
	t.Helper()
	t.Parallel()
	target, err := Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	db, err := NewClient(target).Open(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	f := fixture{t, db, url}
	f.want(f.once(abi.SQL{Begin: true, Statements: say(`CREATE TABLE t (x int UNIQUE)`), Commit: true}))
	return f
}

func say(text string, args ...abi.Value) []abi.Statement {
	return []abi.Statement{{Text: text, Args: args}}
}
func number(n int64) abi.Value { return abi.Value{Type: abi.SQLInt, Int: n} }
func text(s string) abi.Value  { return abi.Value{Type: abi.SQLText, Bytes: []byte(s)} }

func (f fixture) begin() func(abi.SQL) *abi.HostReply {
	s := f.db.Begin(f.Context())
	f.Cleanup(s.End)
	return func(batch abi.SQL) *abi.HostReply { return s.Handle(&abi.HostRequest{SQL: &batch}) }
}

func (f fixture) once(batch abi.SQL) *abi.HostReply {
	s := f.db.Begin(f.Context())
	defer s.End()
	return s.Handle(&abi.HostRequest{SQL: &batch})
}

func (f fixture) read(query string, args ...abi.Value) *abi.HostReply {
	return f.once(abi.SQL{Statements: say(query, args...)})
}

// want checks the values that the last statement returned.
func (f fixture) want(reply *abi.HostReply, values ...abi.Value) {
	f.Helper()
	if reply.Error != nil {
		f.Fatal(reply.Error)
	}
	var got []abi.Value
	for _, rows := range reply.SQL.Results {
		got = rows.Values
	}
	if diff := cmp.Diff(values, got); diff != "" {
		f.Fatalf("values (-want +got):\n%s", diff)
	}
}

func (f fixture) wantError(reply *abi.HostReply, code abi.Code, mention string) {
	f.Helper()
	if e := reply.Error; e == nil || e.Code != code || !strings.Contains(e.Message, mention) {
		f.Fatalf("got %#v, want %s with %q", e, code, mention)
	}
}

func TestValuesAndLimits(t *testing.T) {
	f := newFixture(t, pgtest.URL(t))
	raw, empty := abi.Value{Type: abi.SQLBytes, Bytes: []byte("\x00\xff'")}, abi.Value{Type: abi.SQLBytes, Bytes: []byte{}}
	f.want(f.read(`SELECT $1::int2, $2::int4, $3::int8, $4::text, $5::bytea, $6::bytea, $7::int, true`,
		number(-1), number(-2), number(-1<<63), text("é'"), raw, abi.Value{Type: abi.SQLBytes}, abi.Value{}),
		number(-1), number(-2), number(-1<<63), text("é'"), raw, empty, abi.Value{}, number(1))
	f.want(f.read(`SELECT $1::int WHERE $1 > 1`, number(2), number(1), number(3)), number(2), number(3))
	f.want(f.read(`SELECT $1::int`))

	cut := f.once(abi.SQL{Statements: []abi.Statement{{Text: `SELECT generate_series(1, 9)`, MaxBytes: 41}}})
	if f.want(cut, number(1), number(2)); !cut.SQL.Results[0].Truncated {
		t.Error("the result is not marked as truncated")
	}
	f.wantError(f.read(`SELECT repeat('x', 1 << 20) FROM generate_series(1, 17)`), abi.TooLarge, "16 MiB")
	f.wantError(f.read(`SELECT 1`+strings.Repeat(" ", 64<<10)), abi.TooLarge, "64 KiB")
	f.wantError(f.read(`SELECT $1::int, $2::int`, number(1)), abi.Invalid, "whole rows")
	f.wantError(f.read(`SELECT $1::int`, abi.Value{Type: 9}), abi.Unsupported, "type 9")
	f.wantError(f.read(`SELECT 1; SELECT 2`), abi.Invalid, "multiple commands")

	for n := range int64(2 * maxStatements) {
		f.want(f.read(fmt.Sprint(`SELECT `, n)), number(n))
	}
	f.want(f.read(`SELECT count(*) <= $1 FROM pg_prepared_statements`, number(maxStatements+1)), number(1))
}

func TestTransactions(t *testing.T) {
	f := newFixture(t, pgtest.URL(t))
	const insert, all = `INSERT INTO t VALUES ($1)`, `SELECT x FROM t ORDER BY x`
	f.wantError(f.read(insert, number(1)), abi.Denied, "read-only")
	f.want(f.once(abi.SQL{Begin: true, Statements: say(insert, number(1))})) // and never committed
	f.wantError(f.once(abi.SQL{Begin: true, Statements: say(insert, number(2), number(2)), Commit: true}), abi.Invalid, "duplicate key")

	send := f.begin()
	f.want(send(abi.SQL{Begin: true, Statements: say(insert, number(3))}))
	f.wantError(send(abi.SQL{Statements: say(`SELECT 1 / 0`)}), abi.Invalid, "division by zero")
	f.wantError(send(abi.SQL{Commit: true}), abi.Invalid, "no transaction is open")

	f.want(send(abi.SQL{Begin: true, Statements: say(insert, number(4))}))
	f.want(f.read(all))
	f.want(send(abi.SQL{Statements: say(all), Commit: true}), number(4))
	f.want(f.read(all), number(4))

	// A plugin's own BEGIN does not leave a reader with an old snapshot.
	f.want(f.once(abi.SQL{Statements: append(say(`BEGIN`), say(all)...)}), number(4))
	pgtest.Exec(t, f.url, `DELETE FROM holdfast.t`)
	f.want(f.read(all))
}

func TestAnIdleTransactionLosesItsLocks(t *testing.T) {
	f := newFixture(t, pgtest.URL(t))
	send := f.begin()
	f.want(send(abi.SQL{Begin: true, Statements: say(`INSERT INTO t VALUES (1)`)}))
	pgtest.Exec(t, f.url, `SET lock_timeout = '20s'`, `INSERT INTO holdfast.t VALUES (1)`)
	f.wantError(send(abi.SQL{Commit: true}), abi.Unavailable, "")
}

func TestARequestThatNeverArrivesIsGivenUp(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	f := newFixture(t, proxy.URL)
	proxy.Swallow("lost-on-the-way")
	f.wantError(f.read(`SELECT $1::text`, text("lost-on-the-way")), abi.Unavailable, "was lost on the way")
}

func TestCommitsAreSynchronous(t *testing.T) {
	url := pgtest.URL(t)
	for given, want := range map[string]string{"off": "on", "local": "on", "remote_write": "on", "remote_apply": "remote_apply"} {
		t.Run(given, func(t *testing.T) {
			f := newFixture(t, url+"&synchronous_commit="+given+"&search_path=with_"+given)
			f.want(f.once(abi.SQL{Begin: true, Statements: say(`SHOW synchronous_commit`), Commit: true}), text(want))
		})
	}
}

func TestThePluginIsNotToldThePassword(t *testing.T) {
	password := pgtest.Shared(t).Password
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	f := newFixture(t, proxy.URL)
	replies := []*abi.HostReply{
		f.read(`SELECT string_agg(setting, ' ') FROM pg_settings`),
		f.read(`SELECT string_agg(a::text, ' ') FROM pg_stat_activity a`),
		f.read(`SELECT $1::int`, text(password)), // which the server's error quotes
	}
	f.wantError(f.read(`SELECT rolpassword FROM pg_authid`), abi.Denied, "permission denied")
	proxy.Refuse()
	replies = append(replies, f.read(`SELECT 1`), f.once(abi.SQL{Begin: true, Commit: true}))
	for i, reply := range replies {
		if told := fmt.Sprintf("%v %s", reply.Error, fmt.Sprint(valuesOf(reply))); len(told) < 40 || strings.Contains(told, password) {
			t.Errorf("reply %d is %s", i, told)
		}
	}
}

func valuesOf(reply *abi.HostReply) (texts []string) {
	if reply.SQL != nil {
		for _, value := range reply.SQL.Results[0].Values {
			texts = append(texts, string(value.Bytes))
		}
	}
	return texts
}

func TestParse(t *testing.T) {
	for given, want := range map[string]string{
		"host=db password=hunter2":                                            "does not start with postgres://",
		"mysql://u:hunter2@db/runs":                                           "does not start with postgres://",
		"postgres://u:x@hunter2@db/runs":                                      "ambiguous",
		"postgres://u:12/hunter2@db/runs":                                     "ambiguous",
		"postgres://u:12?hunter2@db/runs":                                     "ambiguous",
		"postgres://u:hunter2%zz@db/runs":                                     "malformed",
		"postgres://u:hunter2/runs":                                           "malformed",
		"postgres://db/runs?password=hunter2&sslmode=hunter2":                 "malformed",
		"postgres://db/runs?sslmode=verify-full&sslrootcert=/missing/hunter2": "cannot be read",
		"postgres://db/runs?search_path=hunter2,public":                       "one schema",
	} {
		if _, err := Parse(given); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(fmt.Sprintf("%+v", err), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", given, err, want)
		}
	}

	const odd = "p@ss/w+rd?#%"
	for _, given := range []string{
		"postgres://" + url.UserPassword("u", odd).String() + "@db/runs",
		"postgresql://db/runs?password=" + url.QueryEscape(odd),
		"postgres://db/runs?passfile=/missing&sslpassword=" + url.QueryEscape(odd),
	} {
		if target, err := Parse(given); err != nil || !slices.Contains(target.Passwords(), odd) {
			t.Errorf("%s: its password was not found (%v)", given, err)
		}
	}
}

func TestReadsShareTheConnectionsThatAFullServerAllows(t *testing.T) {
	f := newFixture(t, pgtest.URL(t))
	f.want(f.read(`SELECT 1`), number(1))
	pgtest.Exec(t, pgtest.Shared(t).AdminURL("postgres"), `ALTER ROLE `+f.db.target.config.User+` CONNECTION LIMIT 2`)

	replies := make([]*abi.HostReply, 2*readerCount)
	var reads sync.WaitGroup
	for i := range replies {
		reads.Go(func() { replies[i] = f.read(`SELECT 1 FROM pg_sleep(0.05)`) })
	}
	reads.Wait()
	for _, reply := range replies {
		f.want(reply, number(1))
	}
	f.want(f.once(abi.SQL{Begin: true, Statements: say(`INSERT INTO t VALUES (1)`), Commit: true}))

	f.db.dropIdle()
	pgtest.Exec(t, pgtest.Shared(t).AdminURL("postgres"), `ALTER ROLE `+f.db.target.config.User+` CONNECTION LIMIT 1`)
	f.wantError(f.read(`SELECT 1`), abi.Unavailable, "too many connections")
}
