package sqlite

import (
	"context"

	"github.com/ncruces/go-sqlite3"
)

// Scrub cuts off the write-ahead log, whose old pages still show the rows that
// have been deleted. It gives way to a long read, such as a backup.
func (db *DB) Scrub(ctx context.Context) error {
	c, err := db.take(ctx, db.writer)
	if err != nil {
		return err
	}
	defer func() { db.writer <- c }()
	return c.use(ctx, func() error { return c.emptyLog(sqlite3.CHECKPOINT_TRUNCATE) })
}
