// Package postgres implements the sql capability on a PostgreSQL schema.
//
// The plugin chooses the tables and the statements. This package keeps the
// password, the connections and their settings, and never sends a write twice.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"
)

const (
	// readerCount is how many reads can run at once.
	readerCount = 8
	// fullPause is how long one fewer can, after the server has had no room for a connection.
	fullPause = time.Minute
)

// ErrNoSchema is the error of [Client.Open] for a schema that it may not create.
var ErrNoSchema = errors.New("the database has no schema")

var errClosed = errors.New("the database is closed")

// A Client is one host's use of a target, through all its reconnections.
type Client struct {
	target *Target
	// id is the advisory lock that its writer's connection holds.
	id int64
}

// NewClient connects to nothing yet.
func NewClient(target *Target) *Client {
	return &Client{target: target, id: rand.Int64()} //nolint:gosec // It need only differ from the others.
}

// A DB is a set of connections. It is safe for concurrent use.
//
// Once the server is lost, every call fails at once. The way back is to close
// the DB and call [Client.Open] again.
type DB struct {
	target *Target
	alive  context.Context
	lose   context.CancelCauseFunc

	writer  *conn
	writing *semaphore.Weighted
	reading *semaphore.Weighted

	mu       sync.Mutex
	idle     []*conn // readers, with the last used on top
	withheld int     // turns of reading
}

// Open connects, and with create makes the schema if there is none. When it returns,
// nothing that an earlier DB of this client sent can still take effect.
func (c *Client) Open(ctx context.Context, create bool) (*DB, error) {
	writer, err := c.target.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	switch err = c.succeed(ctx, writer); {
	case err != nil || writer.hasSchema:
	case !create:
		err = fmt.Errorf("%w %q that this role can use", ErrNoSchema, c.target.schema)
	default:
		err = c.target.makeSchema(ctx, writer)
	}
	if err != nil {
		writer.close()
		return nil, err
	}
	db := &DB{target: c.target, writer: writer, writing: semaphore.NewWeighted(1), reading: semaphore.NewWeighted(readerCount)}
	db.alive, db.lose = context.WithCancelCause(context.Background())
	return db, nil
}

// succeed ends the server process of the client's last writer, to which a commit may
// still be on its way, and waits for the lock that it gives up only as it exits.
func (c *Client) succeed(ctx context.Context, writer *conn) error {
	err := writer.exec(ctx, fmt.Sprintf(`
		SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND classid = %d AND objid = %d AND objsubid = 1;
		SELECT pg_advisory_lock(%d)`, c.id>>32, c.id&(1<<32-1), c.id))
	if err != nil {
		return fmt.Errorf("cannot end this host's last connection to PostgreSQL: %w", err)
	}
	return nil
}

func (t *Target) makeSchema(ctx context.Context, writer *conn) error {
	err := writer.exec(ctx, `CREATE SCHEMA `+pgx.Identifier{t.schema}.Sanitize())
	if code := sqlState(err); code == duplicateSchema || code == uniqueViolation {
		err = nil // Another host was first, or it is another role's.
	}
	if err == nil {
		err = writer.exec(ctx, `DO $$ BEGIN IF current_schema() IS NULL THEN RAISE insufficient_privilege; END IF; END $$`)
	}
	if sqlState(err) == insufficientPrivilege {
		return fmt.Errorf("the role %q can neither use nor create the schema %q; make it the owner of the database, or of that schema",
			t.config.User, t.schema)
	}
	return err
}

// Close closes the connections. No session may be in use.
func (db *DB) Close() {
	db.lose(errClosed)
	db.writer.close()
	db.dropIdle()
}

// reader returns a connection to read on, and whether it has been used before.
func (db *DB) reader(ctx context.Context) (c *conn, used bool, err error) {
	db.mu.Lock()
	if last := len(db.idle) - 1; last >= 0 {
		c, db.idle = db.idle[last], db.idle[:last]
	}
	db.mu.Unlock()
	if c != nil {
		return c, true, nil
	}
	c, err = db.target.connect(ctx, true)
	return c, false, err
}

// withholdTurn keeps the caller's turn of reading out of use for a while, so that reads wait
// for the connections that there are. It reports false if that would leave no turn.
func (db *DB) withholdTurn() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.withheld == readerCount-1 {
		return false
	}
	db.withheld++
	time.AfterFunc(fullPause, func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.withheld--
		db.reading.Release(1)
	})
	return true
}

func (db *DB) putBack(c *conn) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.idle = append(db.idle, c)
}

func (db *DB) dropIdle() {
	db.mu.Lock()
	idle := db.idle
	db.idle = nil
	db.mu.Unlock()
	for _, c := range idle {
		c.close()
	}
}

// The SQLSTATE codes that are told apart.
const (
	uniqueViolation       = "23505"
	readOnlyTransaction   = "25006"
	insufficientPrivilege = "42501"
	duplicateSchema       = "42P06"
	tooManyConnections    = "53300"
)

// sqlState returns the code of an error from the server, or "".
func sqlState(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}
