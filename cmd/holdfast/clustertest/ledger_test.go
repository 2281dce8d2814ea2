//go:build linux

package clustertest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/host/api"
)

// A ledger is the test's own view of the database, which passes no host and no proxy.
type ledger struct {
	t    testing.TB
	url  string
	conn *pgx.Conn
}

// The trigger is deferred, so it fires as a transaction commits, after the
// ledger's own checks. Its lock is held until the commit is done. So the rows
// are numbered in the order of commits, and a check that locks too little is not hidden.
const auditSchema = `
CREATE TABLE audit (n bigserial PRIMARY KEY, txn xid8 NOT NULL DEFAULT pg_current_xact_id(), action text, key bytea, value bytea);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
	written bytea := coalesce(NEW.key, OLD.key);
BEGIN
	IF substr(written, 1, 2) IN ('r/', 'e/', 'x/') OR substr(written, 1, 3) = 'hm/' THEN
		PERFORM pg_advisory_xact_lock(hashtext('audit'), 0);
		INSERT INTO public.audit (action, key, value) VALUES (TG_OP, written, NEW.value);
	END IF;
	RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON holdfast.entries
	DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit();
INSERT INTO audit (action, key) SELECT 'INSERT', key FROM holdfast.entries WHERE substr(key, 1, 3) = 'hm/';
`

// startAudit must come before the first run.
func (l *ledger) startAudit() {
	l.connect()
	l.t.Cleanup(func() { _ = l.conn.Close(context.Background()) })
	_, err := l.conn.Exec(l.t.Context(), auditSchema)
	check(l.t, err)
}

// connect keeps its connection, unless a restart of the database has broken that.
func (l *ledger) connect() {
	if l.conn == nil || l.conn.Ping(l.t.Context()) != nil {
		conn, err := pgx.Connect(l.t.Context(), l.url)
		check(l.t, err)
		l.conn = conn
	}
}

func (l *ledger) scan(into any, query, key string) {
	l.connect()
	check(l.t, l.conn.QueryRow(l.t.Context(), query, []byte(key)).Scan(into))
}

func (l *ledger) isMember(host string) (is bool) {
	l.scan(&is, "SELECT EXISTS (SELECT FROM holdfast.entries WHERE key = $1)", "hm/"+host)
	return is
}

// firstOwner returns the host that admitted a recent run.
func (l *ledger) firstOwner(run string) string {
	var value []byte
	l.scan(&value, "SELECT value FROM audit WHERE key = $1 AND action = 'INSERT' ORDER BY n DESC LIMIT 1", "r/"+tenant+"/"+run)
	var h head
	check(l.t, decodeRecord(value, &h))
	return h.Owner
}

// A commit is one transaction of the database. It holds a batch of one host's
// transactions, whose order within it is lost.
type commit struct {
	joined, left []string
	sealed       []string
	heads        []head
	logs         []eventLog
}

type head struct {
	Origin struct {
		ID, Agent, Thread string
		Seq               int
	}
	Progress struct {
		State  api.State
		Offset int64
	}
	Owner string
	Fence uint64
}

// An eventLog is the record of one step's events.
type eventLog struct {
	run string
	// overwrites: its key held a record already.
	overwrites bool
	Events     []storedEvent
}

type storedEvent struct {
	Offset int64
	Type   api.EventType
}

func (l *ledger) audit() (commits []commit) {
	l.connect()
	rows, err := l.conn.Query(l.t.Context(), "SELECT txn::text, action, key, value FROM audit ORDER BY n")
	check(l.t, err)
	var txn, last, action string
	var key, value []byte
	seen := map[string]bool{}
	_, err = pgx.ForEachRow(rows, []any{&txn, &action, &key, &value}, func() error {
		if txn != last {
			if seen[txn] {
				return fmt.Errorf("the audit is not in the order of commits: transaction %s comes twice", txn)
			}
			commits, last, seen[txn] = append(commits, commit{}), txn, true
		}
		return commits[len(commits)-1].add(action, string(key), value)
	})
	check(l.t, err)
	return commits
}

func (c *commit) add(action, key string, value []byte) error {
	switch parts := strings.SplitN(key, "/", 3); {
	case parts[0] == "hm" && action == "DELETE":
		c.left = append(c.left, parts[1])
	case action == "DELETE":
		return fmt.Errorf("%q was deleted", key)
	case parts[0] == "hm":
		c.joined = append(c.joined, parts[1])
	case parts[0] == "x":
		c.sealed = append(c.sealed, parts[2])
	case parts[0] == "r":
		c.heads = append(c.heads, head{})
		return decodeRecord(value, &c.heads[len(c.heads)-1])
	default:
		c.logs = append(c.logs, eventLog{run: parts[1], overwrites: action == "UPDATE"})
		return decodeRecord(value, &c.logs[len(c.logs)-1])
	}
	return nil
}

// decodeRecord reads the MessagePack between a record's header and its tag.
func decodeRecord(value []byte, v any) error {
	const header, tag = 2, 16
	if len(value) < header+tag {
		return fmt.Errorf("a record has only %d bytes", len(value))
	}
	var text bytes.Buffer
	if _, err := msgp.UnmarshalAsJSON(&text, value[header:len(value)-tag]); err != nil {
		return err
	}
	return json.Unmarshal(text.Bytes(), v)
}
