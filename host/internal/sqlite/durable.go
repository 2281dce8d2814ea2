package sqlite

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/ncruces/go-sqlite3"
)

const (
	fileMode  = 0o600
	walSuffix = "-wal"
	shmSuffix = "-shm"

	// checkpointPages is how far the write-ahead log grows between checkpoints.
	checkpointPages = 4096
	// checkpointWait is how long a checkpoint waits for reads in flight.
	checkpointWait = 100 * time.Millisecond
)

// prepareFiles makes durable whatever an earlier process left, before SQLite
// reads it. It returns the database's real path, beside which SQLite keeps its
// other files.
func prepareFiles(path string) (string, error) {
	if err := syncFile(path, os.O_RDWR|os.O_CREATE); err != nil {
		return "", err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	return path, rewrite(path + walSuffix)
}

// rewrite writes a file over itself and syncs it, if it exists.
//
// After a failed sync, Linux may keep pages readable that it will never write,
// and the next sync succeeds without them. SQLite would recover a transaction
// from those pages and start to copy it into the main file, where a power cut
// would leave half of it and no log to finish from.
func rewrite(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := io.Copy(io.NewOffsetWriter(f, 0), f); err != nil {
		return err
	}
	return f.Sync()
}

// settle moves the whole log into the main file, which writes again any page of
// it that a failed sync lost, and makes the files' names durable.
func (c *conn) settle(path string) error {
	// The first read opens the log, and recovers it.
	if err := c.db.Exec(`SELECT count(*) FROM sqlite_schema`); err != nil {
		return err
	}
	left, _, err := c.db.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
	switch {
	case err != nil:
		return err
	case left < 0: // SQLite has kept its old journal mode, with no error
		return errors.New("SQLite cannot use a write-ahead log here; choose a data directory on a local disk")
	case left > 0:
		return fmt.Errorf("the checkpoint left %d pages in the write-ahead log", left)
	}
	c.db.WALHook(func(_ *sqlite3.Conn, _ string, pages int) error {
		c.walPages = pages
		return nil
	})

	// The library creates its files with the default mode.
	for _, suffix := range []string{"", walSuffix, shmSuffix} {
		if err := os.Chmod(path+suffix, fileMode); err != nil {
			return err
		}
	}
	// SQLite does not sync the truncation.
	if err := syncFile(path+walSuffix, os.O_RDWR); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		return nil // it has no way to sync a directory
	}
	// The library syncs the directory with the log's first sync, but says
	// nothing if it cannot open it.
	return syncFile(filepath.Dir(path), os.O_RDONLY)
}

// checkpoint empties the log if it has grown long.
//
// SQLite's automatic checkpoint would ignore a failed sync. The next one might
// then succeed, and discard the only good copy of the pages that were lost.
func (c *conn) checkpoint() error {
	if c.walPages < c.walPagesStuck+checkpointPages {
		return nil
	}
	return c.emptyLog(sqlite3.CHECKPOINT_RESTART)
}

func (c *conn) emptyLog(mode sqlite3.CheckpointMode) error {
	_ = c.db.BusyTimeout(checkpointWait) // neither call can fail
	_, _, err := c.db.WALCheckpoint("main", mode)
	_ = c.db.BusyTimeout(lockWait)
	switch {
	case errors.Is(err, sqlite3.BUSY):
		// A long read, such as a backup. Do not make every commit wait for it.
		c.walPagesStuck = c.walPages
	case err != nil:
		return err
	default:
		c.walPages, c.walPagesStuck = 0, 0
	}
	return nil
}

func syncFile(path string, flag int) error {
	f, err := os.OpenFile(path, flag, fileMode)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
