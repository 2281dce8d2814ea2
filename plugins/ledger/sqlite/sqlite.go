// Package sqlite is the default ledger. It keeps its entries in the SQLite
// database that the host grants it, and leaves durability to that capability.
package sqlite

import (
	"strconv"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// Plugin returns the ledger.
func Plugin() guest.Plugin {
	return guest.Plugin{
		Name: "sqlite", Version: "1.0.0",
		Capabilities: []abi.Capability{abi.CapSQL},
		Ledger:       ledger{},
	}
}

type ledger struct{}

// Both numbers are kept in the database's header.
const (
	applicationID = 0x486f6c64 // "Hold"
	schemaVersion = 1
)

// createSchema makes entries a rowid table, so that values are appended in the
// order they arrive and a random key disturbs only the narrow index. The clock
// is the last version given out, which the entries forget when they are deleted.
func createSchema() []abi.Statement {
	return []abi.Statement{
		{Text: `CREATE TABLE entries (key BLOB NOT NULL UNIQUE, version INTEGER NOT NULL, value BLOB NOT NULL) STRICT`},
		{Text: `CREATE TABLE clock (version INTEGER NOT NULL) STRICT`},
		{Text: `INSERT INTO clock VALUES (0)`},
		{Text: `PRAGMA application_id = ` + strconv.Itoa(applicationID)},
		{Text: `PRAGMA user_version = ` + strconv.Itoa(schemaVersion)},
	}
}

func (ledger) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	rows, err := call.SQL(abi.SQL{Begin: true, Statements: []abi.Statement{
		{Text: `PRAGMA application_id`},
		{Text: `PRAGMA user_version`},
		{Text: `SELECT count(*) FROM sqlite_schema`},
	}})
	if err != nil {
		return nil, err
	}
	application, version, objects := rows[0].Values[0].Int, rows[1].Values[0].Int, rows[2].Values[0].Int

	switch {
	case application == 0 && version == 0 && objects == 0:
		if _, err := call.SQL(abi.SQL{Statements: createSchema(), Commit: true}); err != nil {
			return nil, err
		}
	case application != applicationID:
		return nil, abi.Errorf(abi.Invalid,
			"the database is not a Holdfast ledger; move it away, or choose another data directory")
	case version != schemaVersion:
		return nil, abi.Errorf(abi.Unsupported,
			"the database has schema version %d and this plugin reads version %d; use a newer Holdfast", version, schemaVersion)
	}
	return &abi.LedgerInfo{Durable: true, MaxKey: 1024, MaxValue: 256 << 10, MaxBatch: 8 << 20}, nil
}

func blob(b []byte) abi.Value   { return abi.Value{Type: abi.SQLBytes, Bytes: b} }
func integer(n int64) abi.Value { return abi.Value{Type: abi.SQLInt, Int: n} }
