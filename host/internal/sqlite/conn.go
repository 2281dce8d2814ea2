package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// lockWait is how long to wait for a lock that another program holds.
const lockWait = 2 * time.Second

const (
	// The page size applies to a new database only. fullfsync matters on macOS,
	// where a plain fsync stops at the drive's cache. secure_delete leaves no
	// deleted run in the free pages.
	writerSettings = `
		PRAGMA page_size = 4096;
		PRAGMA synchronous = FULL;
		PRAGMA fullfsync = ON;
		PRAGMA checkpoint_fullfsync = ON;
		PRAGMA journal_mode = WAL;
		PRAGMA wal_autocheckpoint = 0;
		PRAGMA journal_size_limit = 67108864;
		PRAGMA secure_delete = ON;
		PRAGMA cache_size = -16384;
		PRAGMA temp_store = MEMORY;`

	// Every commit empties a reader's cache, so the small default is enough.
	readerSettings = `PRAGMA temp_store = MEMORY;`
)

// A conn is one connection, used by one goroutine at a time.
type conn struct {
	db       *sqlite3.Conn
	readOnly bool

	// The plugin's statements and the host's are cached apart, because a
	// statement is authorized only when it is prepared.
	statements map[string]*sqlite3.Stmt
	controls   map[string]*sqlite3.Stmt
	trusted    bool // the statement being prepared is the host's

	// failure, once set, is the answer to every use.
	failure error

	walPages      int // the length of the log after the last commit
	walPagesStuck int // its length when a reader last held up a checkpoint
}

func connect(path string, flags sqlite3.OpenFlag, settings string) (*conn, error) {
	db, err := sqlite3.OpenFlags(path, flags)
	if err != nil {
		return nil, err
	}
	c := &conn{
		db: db, readOnly: flags == sqlite3.OPEN_READONLY,
		statements: map[string]*sqlite3.Stmt{}, controls: map[string]*sqlite3.Stmt{},
	}
	if err := unpanicked(func() error { return c.configure(settings) }); err != nil {
		_ = c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) configure(settings string) error {
	for _, option := range []sqlite3.DBConfig{
		// After a failed sync, closing must not delete the log. See DB.Close.
		sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE,
		// Otherwise SQLite prepares a range query anew for each set of arguments.
		sqlite3.DBCONFIG_ENABLE_QPSG,
	} {
		if _, err := c.db.Config(option, true); err != nil {
			return err
		}
	}
	if err := c.db.BusyTimeout(lockWait); err != nil {
		return err
	}
	if err := c.db.Exec(settings); err != nil {
		return err
	}
	return c.confine()
}

// use runs work on the connection, and interrupts its statements when ctx ends.
func (c *conn) use(ctx context.Context, work func() error) error {
	if c.failure != nil {
		return fmt.Errorf("the database must be reopened after an earlier failure: %w", c.failure)
	}
	defer c.db.SetInterrupt(c.db.SetInterrupt(ctx))

	err := unpanicked(work)
	switch {
	case errors.Is(err, errStopped):
		c.failure = err
		return errors.Join(err, c.close())
	case errors.Is(err, sqlite3.INTERRUPT):
		return fmt.Errorf("the statement was interrupted: %w", context.Cause(ctx))
	case !c.readOnly && (errors.Is(err, sqlite3.IOERR) || errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.CORRUPT)):
		c.failure = err
	}
	return err
}

var errStopped = errors.New("SQLite stopped")

// unpanicked turns a panic into errStopped. That is how the library reports
// that SQLite has run out of memory.
func unpanicked(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errStopped, cause)
		}
	}()
	return work()
}

// control runs a statement of the host's own, such as BEGIN.
func (c *conn) control(text string) (err error) {
	c.trusted = true
	defer func() { c.trusted = false }()
	stmt := c.controls[text]
	if stmt == nil {
		if stmt, _, err = c.db.PrepareFlags(text, sqlite3.PREPARE_PERSISTENT); err != nil {
			return err
		}
		c.controls[text] = stmt
	}
	return stmt.Exec()
}

// rollback ends the transaction, if there is one.
func (c *conn) rollback() {
	err := c.use(context.Background(), func() error {
		if c.db.GetAutocommit() {
			return nil
		}
		return c.control(`ROLLBACK`)
	})
	if c.failure == nil {
		c.failure = err
	}
}

func (c *conn) close() error {
	// Close first: if a panic cut SQLite short, the library frees the
	// connection without entering SQLite again, and so must we.
	if err := c.db.Close(); !errors.Is(err, sqlite3.BUSY) {
		return err
	}
	for _, cache := range []map[string]*sqlite3.Stmt{c.statements, c.controls} {
		for _, stmt := range cache {
			_ = unpanicked(stmt.Close) // it only repeats the statement's last error
		}
	}
	return c.db.Close()
}
