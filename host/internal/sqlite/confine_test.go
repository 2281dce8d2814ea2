package sqlite

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/abi"
)

func TestForbiddenStatements(t *testing.T) {
	db, _ := newDB(t)
	outside := t.TempDir()
	other := sqlite3.Quote(filepath.Join(outside, "other.db"))

	denied := []string{
		`ATTACH ` + other + ` AS other`, `ATTACH ':memory:' AS other`, `DETACH main`,
		`BEGIN`, `BEGIN IMMEDIATE`, `COMMIT`, `END`, `ROLLBACK`, `SAVEPOINT s`, `RELEASE s`,
		`PRAGMA synchronous = OFF`, `pragma main.SYNCHRONOUS(0)`, `PRAGMA journal_mode = MEMORY`,
		`PRAGMA fullfsync = OFF`, `PRAGMA checkpoint_fullfsync = OFF`, `PRAGMA wal_autocheckpoint = 1`,
		`PRAGMA wal_checkpoint`, `PRAGMA locking_mode = EXCLUSIVE`, `PRAGMA writable_schema = ON`,
		`PRAGMA temp_store = FILE`, `PRAGMA database_list`, `SELECT file FROM pragma_database_list`,
		`CREATE TEMP TABLE u (x)`, `CREATE TABLE temp.u (x)`,
		`CREATE TRIGGER temp.u AFTER INSERT ON main.t BEGIN SELECT 1; END`,
		`CREATE VIRTUAL TABLE u USING anything`,
	}
	// SQLite has reasons of its own to refuse these.
	failing := []string{
		`VACUUM`, `VACUUM INTO ` + other,
		`SELECT load_extension(` + other + `)`,
		`UPDATE sqlite_schema SET sql = ''`,
		`SELECT 1; PRAGMA synchronous = OFF`,
	}
	for _, text := range slices.Concat(denied, failing) {
		for _, begin := range []bool{false, true} {
			got := once(t, db, abi.SQL{Begin: begin, Statements: statements(text), Commit: begin}).Error
			if got == nil || got.Code != abi.Denied && slices.Contains(denied, text) {
				t.Errorf("%s (begin %t): got %#v", text, begin, got)
			}
		}
	}

	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("a statement made %s", made[0].Name())
	}
	if err := writerOf(db).db.SetAuthorizer(nil); err != nil {
		t.Fatal(err)
	}
	for pragma, want := range map[string]string{
		"synchronous": "2", "journal_mode": "wal", "fullfsync": "1", "checkpoint_fullfsync": "1",
		"wal_autocheckpoint": "0", "temp_store": "2",
	} {
		query := `PRAGMA ` + pragma
		got := ok(t, once(t, db, abi.SQL{Begin: true, Statements: statements(query)}))[0].Values[0]
		if string(got.Bytes) != want && strconv.FormatInt(got.Int, 10) != want {
			t.Errorf("%s is %+v, want %s", pragma, got, want)
		}
	}
}

func TestAPluginCanMigrateItsSchema(t *testing.T) {
	db, _ := newDB(t)
	write(t, db,
		`ALTER TABLE t ADD COLUMN y`, `ALTER TABLE t RENAME TO u`, `CREATE INDEX by_y ON u (y)`,
		`CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT)`,
		`CREATE TRIGGER copy AFTER INSERT ON u BEGIN INSERT INTO t VALUES (NULL); END`,
		`CREATE VIEW v AS SELECT * FROM u`, `INSERT INTO u VALUES (1, 2)`,
		`DROP VIEW v`, `DROP TRIGGER copy`, `DROP INDEX by_y`, `DROP TABLE u`, `PRAGMA user_version = 2`)
	wantRows(t, db, 1)
}

func TestBadBatches(t *testing.T) {
	db, _ := newDB(t)
	one := abi.Value{Type: abi.SQLInt, Int: 1}
	for name, tt := range map[string]struct {
		statement abi.Statement
		code      abi.Code
		mention   string
	}{
		"no statement":     {abi.Statement{Text: ` -- nothing`}, abi.Invalid, "exactly one"},
		"two statements":   {abi.Statement{Text: `SELECT 1; SELECT 2`}, abi.Invalid, "exactly one"},
		"text after a NUL": {abi.Statement{Text: "SELECT 1\x00 + 1"}, abi.Invalid, "exactly one"},
		"bad syntax":       {abi.Statement{Text: `SELEKT`}, abi.Invalid, "SELEKT"},
		"half a row":       {abi.Statement{Text: `SELECT ?, ?`, Args: []abi.Value{one}}, abi.Invalid, "whole rows"},
		"spare arguments":  {abi.Statement{Text: `SELECT 1`, Args: []abi.Value{one}}, abi.Invalid, "whole rows"},
		"unknown type":     {abi.Statement{Text: `SELECT ?`, Args: []abi.Value{{Type: 9}}}, abi.Unsupported, "type 9"},
		"a float":          {abi.Statement{Text: `SELECT 1.5`}, abi.Unsupported, "cast"},
		"long text":        {abi.Statement{Text: `SELECT 1` + strings.Repeat(" ", 64<<10)}, abi.TooLarge, "64 KiB"},
		"deep expression":  {abi.Statement{Text: `SELECT x` + strings.Repeat("+x", 200) + ` FROM t`}, abi.Invalid, "depth"},
		"a huge value":     {abi.Statement{Text: `SELECT length(randomblob(20e6))`}, abi.TooLarge, "16 MiB"},
		"endless rows":     {abi.Statement{Text: series + `SELECT NULL, NULL, NULL, NULL FROM n`}, abi.TooLarge, "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			refused(t, once(t, db, abi.SQL{Statements: []abi.Statement{tt.statement}}), tt.code, tt.mention)
		})
	}
	const half = `SELECT zeroblob(9000000)`
	refused(t, once(t, db, abi.SQL{Statements: statements(half, half)}), abi.TooLarge, "a batch may return")
	refused(t, db.Begin(t.Context()).Handle(&abi.HostRequest{Capability: abi.CapSQL}), abi.Invalid, `"sql"`)
	wantRows(t, db, 0)
}

func TestRunningOutOfMemoryIsAnError(t *testing.T) {
	db, path := newDB(t)
	writerOf(db).db.HardHeapLimit(4 << 20)

	hungry := statements(`INSERT INTO t VALUES (1)`, `SELECT length(randomblob(8e6))`)
	refused(t, once(t, db, abi.SQL{Begin: true, Statements: hungry, Commit: true}), abi.Unavailable, "out of memory")
	refused(t, once(t, db, abi.SQL{Begin: true}), abi.Unavailable, "must be reopened")
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	wantRows(t, openAt(t, path), 0)
}

func TestTheStatementCacheIsBounded(t *testing.T) {
	db, _ := newDB(t)
	var inserts []string
	for i := range 3 * maxStatements {
		inserts = append(inserts, `INSERT INTO t VALUES (`+strconv.Itoa(i)+`)`)
	}
	write(t, db, inserts...)
	wantRows(t, db, 3*maxStatements)

	writer := writerOf(db)
	if got := len(slices.Collect(writer.db.Stmts())) - len(writer.controls); got > maxStatements {
		t.Errorf("%d statements are prepared, want at most %d", got, maxStatements)
	}
}
