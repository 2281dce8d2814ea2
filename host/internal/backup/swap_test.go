package backup

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/host/internal/datadir"
)

func dirWith(t *testing.T, files map[string]string) *datadir.Dir {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	path := t.TempDir()
	if err := os.CopyFS(path, tree); err != nil {
		t.Fatal(err)
	}
	dir, err := datadir.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Close() })
	return dir
}

func wantRecovered(t *testing.T, dir *datadir.Dir, want map[string]string) {
	t.Helper()
	if err := Recover(dir); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir.Path("")), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == "lock" {
			return err
		}
		text, err := os.ReadFile(dir.Path(path))
		got[path] = string(text)
		return err
	})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
}

func TestASwapCutAtAnyRenameIsFinishedByTheNextStart(t *testing.T) {
	errCut := errors.New("cut")
	for cut, finished := 0, false; !finished; cut++ {
		dir := dirWith(t, map[string]string{
			"ledger.db": "old", "ledger.db-wal": "old log", "ledger.plugin": "old owner", "seals.jsonl": "old seals", "host.key": "key",
			vacating + "/ledger.db": "new", vacating + "/ledger.plugin": "new owner", vacating + "/seals.jsonl": "all seals", vacating + "/replaced-1/mark": "",
		})
		left := cut
		err := swap{dir, func(from, to string) error {
			if left--; left < 0 {
				return errCut
			}
			return os.Rename(from, to)
		}}.finish()
		if finished = err == nil; !finished && !errors.Is(err, errCut) || finished && cut == 0 {
			t.Fatalf("cut at %d: %v", cut, err)
		}
		wantRecovered(t, dir, map[string]string{
			"ledger.db": "new", "ledger.plugin": "new owner", "seals.jsonl": "all seals", "host.key": "key", "replaced-1/mark": "",
			"replaced-1/ledger.db": "old", "replaced-1/ledger.db-wal": "old log", "replaced-1/ledger.plugin": "old owner",
		})
	}
}

func TestWhatHadNotTakenEffectIsDeleted(t *testing.T) {
	kept := map[string]string{"ledger.db": "old", "backup-1": "the operator's", "backup-20260101.tmp": "theirs too", "backup-monday.tmp/saved": "and this"}
	all := map[string]string{staging + "/ledger.db": "new", "backup-1.tmp/ledger.db": "copy"}
	maps.Copy(all, kept)
	wantRecovered(t, dirWith(t, all), kept)
}
