package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A conn is one connection. One goroutine uses it at a time.
type conn struct {
	target    *Target
	pg        *pgconn.PgConn
	backend   string // the server's process id
	hasSchema bool

	statements map[string]*pgconn.StatementDescription
	prepared   int // how many there have been, to name the next

	// heard is set by each row that arrives.
	heard atomic.Bool
	// unreplicated is set when the server gives up waiting for a synchronous
	// standby. It only warns of that, and then reports success.
	unreplicated bool
}

// settings outrank those of the server, the database and the role. A ledger's
// reads go by key, and a plan that was made for an empty table must not outlast it.
const settings = `
	SET statement_timeout = '10s'; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = '2s';
	SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
	SET client_min_messages = warning;
	SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
	SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);`

const (
	writerSettings = `SET default_transaction_isolation = 'read committed';`
	readerSettings = `SET default_transaction_isolation = 'repeatable read'; SET default_transaction_read_only = on;`

	selectCondition = `SELECT pg_backend_pid(), current_schema() IS NOT NULL,
		pg_is_in_recovery(), current_setting('transaction_read_only')::bool, current_setting('fsync')::bool`
)

// These are SQLSTATE codes.
const (
	wrongPassword  = "28P01"
	noSuchDatabase = "3D000"
)

func (t *Target) connect(ctx context.Context, reader bool) (*conn, error) {
	c := &conn{target: t, statements: map[string]*pgconn.StatementDescription{}}
	config := t.config.Copy()
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		c.unreplicated = c.unreplicated || notice.Routine == "SyncRepWaitForLSN"
	}
	// Of the hosts in a URL, the first that passes is used.
	config.ValidateConnect = func(ctx context.Context, pg *pgconn.PgConn) error { return c.setUp(ctx, pg, reader) }

	ctx, cancel := context.WithTimeout(ctx, exchangeLimit)
	defer cancel()
	var err error
	c.pg, err = pgconn.ConnectConfig(ctx, config)
	// pgconn would lead with its attempt at TLS, which is not the cause.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (refusal.Code == wrongPassword || refusal.Code == noSuchDatabase) {
		return nil, fmt.Errorf("PostgreSQL: %w; check the user, the password and the database in the URL", refusal)
	}
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL: %w", oneLine{err})
	}
	return c, nil
}

// oneLine is an error of pgconn's, which has a line for each attempt.
type oneLine struct{ error }

func (e oneLine) Unwrap() error { return e.error }
func (e oneLine) Error() string {
	return strings.NewReplacer(":\n\t", ": ", "\n\t", "; ", "ValidateConnect failed: ", "").Replace(e.error.Error())
}

func (c *conn) setUp(ctx context.Context, pg *pgconn.PgConn, reader bool) error {
	own := writerSettings
	if reader {
		own = readerSettings
	}
	results, err := pg.Exec(ctx, settings+own+`SET search_path = `+pgx.Identifier{c.target.schema}.Sanitize()+`;`+selectCondition).ReadAll()
	if err != nil {
		return err
	}
	row, err := lastRow(results, 5)
	if err != nil {
		return err
	}
	c.backend, c.hasSchema = string(row[0]), isTrue(row[1])
	switch {
	case isTrue(row[2]):
		return errors.New("the server is a read-only standby; give the URL of the primary")
	case isTrue(row[3]):
		return errors.New("the database is read-only; turn default_transaction_read_only off")
	case !isTrue(row[4]):
		return errors.New("the server has fsync off, so a power cut would lose runs; set fsync = on")
	}
	return nil
}

func lastRow(results []*pgconn.Result, columns int) ([][]byte, error) {
	if len(results) > 0 {
		if rows := results[len(results)-1].Rows; len(rows) == 1 && len(rows[0]) == columns {
			return rows[0], nil
		}
	}
	return nil, errors.New("the server does not answer as PostgreSQL does")
}

func isTrue(text []byte) bool { return string(text) == "t" }

// exec sends the host's own statements in one message, which the server runs whole or not at all.
func (c *conn) exec(ctx context.Context, text string) error {
	return c.exchange(ctx, 0, func(ctx context.Context) error { return c.pg.Exec(ctx, text).Close() })
}

// rollback leaves the connection outside any transaction, or closed.
func (c *conn) rollback(ctx context.Context) {
	if !c.pg.IsClosed() && c.pg.TxStatus() != 'I' && c.exec(ctx, `ROLLBACK`) != nil {
		c.close()
	}
}

func (c *conn) close() { hangUp(c.pg) }

func hangUp(pg *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), silenceLimit)
	defer cancel()
	_ = pg.Close(ctx) // The socket is closed in any case.
}
