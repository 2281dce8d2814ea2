package sqlite

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/abi"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copyFiles copies a database's files, as a kill would leave them, and returns the new path.
func copyFiles(t *testing.T, path string, suffixes ...string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "ledger.db")
	for _, suffix := range suffixes {
		check(t, os.WriteFile(to+suffix, must(os.ReadFile(path+suffix)), fileMode))
	}
	return to
}

// breakLog makes all further I/O on the writer's log fail.
func breakLog(t *testing.T, writer *conn) {
	t.Helper()
	check(t, must(writer.db.FileControl("main", sqlite3.FCNTL_JOURNAL_POINTER)).(io.Closer).Close())
}

func TestFilesArePrivateWhateverThePath(t *testing.T) {
	names := []string{"my data", "données #1", "100%25", "it's"}
	if runtime.GOOS != "windows" {
		names = append(names, "what?mode=ro", "file:x")
	}
	t.Chdir(t.TempDir())
	for _, dir := range names {
		check(t, os.Mkdir(dir, 0o755))
		write(t, openAt(t, filepath.Join(dir, "ledger.db")), `CREATE TABLE t (x)`)

		files := must(os.ReadDir(dir))
		if len(files) != 3 {
			t.Errorf("%s holds %v, want the database, its log and the log's index", dir, files)
		}
		for _, file := range files {
			if mode := must(file.Info()).Mode(); mode != fileMode && runtime.GOOS != "windows" {
				t.Errorf("%s has mode %v", file.Name(), mode)
			}
		}
	}
}

func TestOpenFollowsALink(t *testing.T) {
	db, path := newDB(t)
	check(t, db.Close())
	link := filepath.Join(t.TempDir(), "ledger.db")
	if err := os.Symlink(path, link); err != nil {
		t.Skip("cannot make a link:", err)
	}
	wantRows(t, openAt(t, link), 0)
}

func TestOpenRefusesAnotherKindOfFile(t *testing.T) {
	for _, content := range []string{"x", strings.Repeat("my notes\n", 1000)} {
		path := filepath.Join(t.TempDir(), "ledger.db")
		check(t, os.WriteFile(path, []byte(content), fileMode))
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), path+" is not a SQLite database") {
			t.Errorf("got %v", err)
		}
		if string(must(os.ReadFile(path))) != content {
			t.Error("the file was changed")
		}
	}
}

func TestOpenMovesTheLogIntoTheMainFile(t *testing.T) {
	db, path := newDB(t)
	write(t, db, `INSERT INTO t VALUES (1)`)
	killed := copyFiles(t, path, "", walSuffix)

	openAt(t, killed)
	if size := must(os.Stat(killed + walSuffix)).Size(); size != 0 {
		t.Errorf("the log still has %d bytes", size)
	}
	wantRows(t, openAt(t, copyFiles(t, killed, "")), 1)
}

func TestTheLogIsRewrittenBeforeItIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	log := bytes.Repeat([]byte("0123456"), 50_000)
	check(t, os.WriteFile(path+walSuffix, log, fileMode))
	old := time.Unix(1e9, 0)
	check(t, os.Chtimes(path+walSuffix, old, old))

	must(prepareFiles(path))
	if must(os.Stat(path + walSuffix)).ModTime().Equal(old) {
		t.Error("the log was not written")
	}
	if !bytes.Equal(must(os.ReadFile(path+walSuffix)), log) {
		t.Error("the log was changed")
	}
}

func TestCloseLeavesOneFile(t *testing.T) {
	db, path := newDB(t)
	write(t, db, `INSERT INTO t VALUES (1)`)
	wantRows(t, db, 1)
	check(t, db.Close())
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 {
		t.Errorf("the directory holds %v", files)
	}
	wantRows(t, openAt(t, path), 1)
}

// holdSnapshot starts a read as another program would, and returns its connection.
func holdSnapshot(t *testing.T, path string) *sqlite3.Conn {
	t.Helper()
	other := must(sqlite3.OpenFlags(path, sqlite3.OPEN_READONLY))
	t.Cleanup(func() { other.Close() })
	check(t, other.Exec(`BEGIN; SELECT * FROM t`))
	return other
}

func TestOpenFailsIfItsCheckpointCannotFinish(t *testing.T) {
	t.Parallel()
	db, path := newDB(t)
	other := holdSnapshot(t, path)
	write(t, db, `INSERT INTO t VALUES (1)`)
	check(t, db.Close())

	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Fatalf("got %v", err)
	}
	check(t, other.Close())
	wantRows(t, openAt(t, path), 1)
}

func TestTheLogIsCheckpointedOnceALongReadEnds(t *testing.T) {
	db, path := newDB(t)
	writer := writerOf(db)
	other := holdSnapshot(t, path)
	write(t, db, series+`INSERT INTO t SELECT i FROM n LIMIT 5000`)
	long := writer.walPages

	writer.walPagesStuck = -checkpointPages // a checkpoint is due
	write(t, db, `INSERT INTO t VALUES (NULL)`)
	if writer.walPages <= long || writer.walPagesStuck != long {
		t.Fatalf("the log has %d pages and was held up at %d, want more than %d and that", writer.walPages, writer.walPagesStuck, long)
	}

	check(t, other.Close())
	writer.walPagesStuck = -checkpointPages
	write(t, db, `INSERT INTO t VALUES (NULL)`)
	if writer.walPages >= long {
		t.Errorf("the log has %d pages, so it did not start again", writer.walPages)
	}
	wantRows(t, db, 5002)
}

func TestAFailedCommitStopsWritesUntilReopened(t *testing.T) {
	db, path := newDB(t)
	write(t, db, `INSERT INTO t VALUES (1)`)
	s := db.Begin(t.Context())
	ok(t, send(s, abi.SQL{Begin: true, Statements: statements(`INSERT INTO t VALUES (2)`)}))
	breakLog(t, s.writer)

	refused(t, send(s, abi.SQL{Commit: true}), abi.Unavailable, "I/O error")
	refused(t, once(t, db, abi.SQL{Begin: true}), abi.Unavailable, "must be reopened")
	wantRows(t, db, 1)

	check(t, db.Close())
	db = openAt(t, path)
	write(t, db, `INSERT INTO t VALUES (3)`)
	wantRows(t, db, 2)
}

func TestAFailedWriterDoesNotCheckpointAtClose(t *testing.T) {
	db, path := newDB(t)
	writerOf(db).failure = sqlite3.IOERR_FSYNC
	check(t, db.Close())
	if info, err := os.Stat(path + walSuffix); err != nil || info.Size() == 0 {
		t.Errorf("the log is gone: %v", err)
	}
}

func TestAFailedCheckpointIsReported(t *testing.T) {
	db, path := newDB(t)
	write(t, db, `INSERT INTO t VALUES (1)`)
	writerOf(db).walPagesStuck = -checkpointPages
	breakLog(t, writerOf(db))

	refused(t, once(t, db, abi.SQL{Begin: true}), abi.Unavailable, "I/O error")
	refused(t, once(t, db, abi.SQL{Begin: true}), abi.Unavailable, "must be reopened")
	check(t, db.Close())
	wantRows(t, openAt(t, path), 1)
}
