package sqlite

import (
	"context"
	"errors"

	"github.com/ncruces/go-sqlite3"
)

// Snapshot writes the database at path, as it is at one moment, to a new file, which it
// does not sync. Writes go on meanwhile. The copy has nothing of what was deleted.
func Snapshot(ctx context.Context, path, to string) error {
	c, err := connect(path, sqlite3.OPEN_READONLY, `PRAGMA synchronous = OFF;`)
	if err != nil {
		return err
	}
	// No plugin ever has this connection, and SQLite attaches the copy to it.
	c.trusted = true
	c.db.Limit(sqlite3.LIMIT_ATTACHED, 1)
	err = c.use(ctx, func() error { return c.db.Exec(`VACUUM INTO ` + sqlite3.Quote(to)) })
	return errors.Join(err, c.close())
}
