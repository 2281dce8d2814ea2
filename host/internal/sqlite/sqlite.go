// Package sqlite implements the sql capability on one SQLite file.
//
// The plugin chooses the schema and the statements. This package keeps for
// itself all that durability depends on: the connections, their settings,
// transactions and checkpoints.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ncruces/go-sqlite3"
)

// readerCount is how many reads can run at once.
const readerCount = 4

// A DB is an open database. It is safe for concurrent use.
//
// Once a write, a sync or a checkpoint has failed, the DB refuses to write. The
// way back is to close it and call [Open] again.
type DB struct {
	// A connection belongs to whoever has taken it from its channel.
	writer  chan *conn
	readers chan *conn

	closed    chan struct{}
	closeOnce sync.Once
}

// Open opens the database at path, creating it if need be. When it returns,
// everything that can be read is durable.
//
// Nothing else may be writing to the database, in this process or another.
func Open(ctx context.Context, path string) (*DB, error) {
	db, err := open(ctx, path)
	switch {
	case errors.Is(err, sqlite3.NOTADB):
		return nil, fmt.Errorf("%s is not a SQLite database; move it away, or restore it from a backup", path)
	case errors.Is(err, sqlite3.CORRUPT):
		return nil, fmt.Errorf("%s is damaged; restore it from a backup: %w", path, err)
	case errors.Is(err, sqlite3.BUSY):
		return nil, fmt.Errorf("another program has a transaction open on %s; close that program: %w", path, err)
	case err != nil:
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

func open(ctx context.Context, path string) (*DB, error) {
	path, err := prepareFiles(path)
	if err != nil {
		return nil, err
	}
	writer, err := connect(path, sqlite3.OPEN_READWRITE, writerSettings)
	if err != nil {
		return nil, err
	}
	db := &DB{writer: make(chan *conn, 1), readers: make(chan *conn, readerCount), closed: make(chan struct{})}
	db.writer <- writer

	err = writer.use(ctx, func() error { return writer.settle(path) })
	for err == nil && len(db.readers) < readerCount {
		var reader *conn
		if reader, err = connect(path, sqlite3.OPEN_READONLY, readerSettings); err == nil {
			db.readers <- reader
		}
	}
	if err != nil {
		for len(db.readers) > 0 {
			_ = (<-db.readers).close()
		}
		_ = writer.close()
		return nil, err
	}
	return db, nil
}

// Close waits for the connections that sessions hold, and closes the database.
// Unless a write has failed, it leaves all the data in the main file.
func (db *DB) Close() (err error) {
	db.closeOnce.Do(func() {
		close(db.closed)
		for range readerCount {
			err = errors.Join(err, (<-db.readers).close())
		}
		writer := <-db.writer
		if writer.failure == nil {
			_, configErr := writer.db.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, false)
			err = errors.Join(err, configErr)
		}
		err = errors.Join(err, writer.close())
	})
	return err
}

// take waits for a connection from db.writer or db.readers.
func (db *DB) take(ctx context.Context, from chan *conn) (*conn, error) {
	select {
	case c := <-from:
		return c, nil
	case <-db.closed:
		return nil, errors.New("the database is closed")
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
