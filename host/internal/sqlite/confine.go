package sqlite

import (
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/host/internal/sqlbatch"
)

// What a plugin may ask for.
const (
	maxValue      = 16 << 20 // one value or row
	maxStatements = 64       // kept prepared on each connection
)

// confine keeps the plugin's statements inside the one database, and away from
// its settings.
func (c *conn) confine() error {
	c.db.Limit(sqlite3.LIMIT_ATTACHED, 0)
	c.db.Limit(sqlite3.LIMIT_SQL_LENGTH, sqlbatch.MaxText)
	c.db.Limit(sqlite3.LIMIT_LENGTH, maxValue)
	c.db.Limit(sqlite3.LIMIT_EXPR_DEPTH, 100)
	c.db.Limit(sqlite3.LIMIT_COMPOUND_SELECT, 50)
	c.db.Limit(sqlite3.LIMIT_TRIGGER_DEPTH, 10)
	c.db.Limit(sqlite3.LIMIT_VDBE_OP, 25_000)
	c.db.Limit(sqlite3.LIMIT_LIKE_PATTERN_LENGTH, 100)
	if _, err := c.db.Config(sqlite3.DBCONFIG_DEFENSIVE, true); err != nil {
		return err
	}
	return c.db.SetAuthorizer(func(action sqlite3.AuthorizerActionCode, name, detail, schema, _ string) sqlite3.AuthorizerReturnCode {
		if c.trusted || allowed(action, name, detail, schema) {
			return sqlite3.AUTH_OK
		}
		return sqlite3.AUTH_DENY
	})
}

// allowed lists what a plugin may do, so that whatever a later SQLite adds is refused.
func allowed(action sqlite3.AuthorizerActionCode, name, detail, schema string) bool {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_READ, sqlite3.AUTH_RECURSIVE,
		sqlite3.AUTH_UPDATE, sqlite3.AUTH_DELETE,
		sqlite3.AUTH_CREATE_TABLE, sqlite3.AUTH_ALTER_TABLE, sqlite3.AUTH_DROP_TABLE,
		sqlite3.AUTH_CREATE_INDEX, sqlite3.AUTH_REINDEX, sqlite3.AUTH_DROP_INDEX,
		sqlite3.AUTH_CREATE_VIEW, sqlite3.AUTH_DROP_VIEW,
		sqlite3.AUTH_CREATE_TRIGGER, sqlite3.AUTH_DROP_TRIGGER:
		return true
	case sqlite3.AUTH_INSERT:
		// Nothing temporary can be created: it would be neither durable nor
		// seen by the other connections.
		return schema == "main"
	case sqlite3.AUTH_FUNCTION:
		return !strings.EqualFold(detail, "load_extension")
	case sqlite3.AUTH_PRAGMA:
		// These two are plain data, written inside the transaction.
		return strings.EqualFold(name, "user_version") || strings.EqualFold(name, "application_id")
	}
	return false
}
