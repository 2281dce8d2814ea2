package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/ledger"
)

// A restore makes the new ledger ready in a directory of its own, whose name says how
// far the restore has got. The rename to vacating is the moment that it takes effect.
// What follows is only renames, which whoever has the data directory next can finish.
const (
	staging  = "restore.staging"  // unfinished, and means nothing
	vacating = "restore.vacating" // whole and durable; the old ledger is moving into it
	placing  = "restore.placing"  // all of the old ledger has; the contents are moving out

	// replacedPattern names the directory that keeps the old ledger.
	replacedPattern = "replaced-*"
)

// Recover finishes a restore that had taken effect, and deletes what any other, or a
// backup, left behind. It must come before the directory's ledger is opened.
func Recover(dir *datadir.Dir) error {
	if err := (swap{dir, os.Rename}).finish(); err != nil {
		return fmt.Errorf("the restore in %s is unfinished, and the next start goes on with it: %w", dir.Path(""), err)
	}
	entries, err := os.ReadDir(dir.Path(""))
	for _, entry := range entries {
		if entry.Name() == staging || isSnapshot(entry) {
			err = errors.Join(err, os.RemoveAll(dir.Path(entry.Name())))
		}
	}
	return err
}

// isSnapshot spares what an operator has given a like name, which may be a backup.
func isSnapshot(entry fs.DirEntry) bool {
	prefix, suffix, _ := strings.Cut(snapshotPattern, "*")
	number, prefixed := strings.CutPrefix(entry.Name(), prefix)
	number, suffixed := strings.CutSuffix(number, suffix)
	_, err := strconv.ParseUint(number, 10, 64)
	return entry.IsDir() && prefixed && suffixed && err == nil
}

// A swap's rename is [os.Rename], or in tests one that fails.
type swap struct {
	dir    *datadir.Dir
	rename func(from, to string) error
}

func (s swap) finish() error {
	for _, phase := range []struct {
		name string
		do   func() error
	}{{vacating, s.vacate}, {placing, s.place}} {
		_, err := os.Lstat(s.dir.Path(phase.name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// The phase's name must be durable before anything is done on the strength of it.
		if err == nil {
			err = datadir.SyncDir(s.dir.Path(""))
		}
		if err == nil {
			err = phase.do()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s swap) vacate() error {
	stage := s.dir.Path(vacating)
	replaced, err := fs.Glob(os.DirFS(stage), replacedPattern)
	if err != nil {
		return err
	}
	// There is none if there was nothing to keep.
	if len(replaced) > 0 {
		if err := s.move(s.dir.Path(""), filepath.Join(stage, replaced[0]), ledger.Names()); err != nil {
			return err
		}
	}
	return s.rename(stage, s.dir.Path(placing))
}

func (s swap) place() error {
	stage := s.dir.Path(placing)
	replaced, err := fs.Glob(os.DirFS(stage), replacedPattern)
	if err == nil {
		err = s.move(stage, s.dir.Path(""), slices.Concat(replaced, anchors(), ledger.Names()))
	}
	if err == nil {
		err = os.RemoveAll(stage)
	}
	if err != nil {
		return err
	}
	return datadir.SyncDir(s.dir.Path(""))
}

// move moves those of the names that are still there, durably.
func (s swap) move(from, to string, names []string) error {
	for _, name := range names {
		if err := s.rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := datadir.SyncDir(to); err != nil {
		return err
	}
	return datadir.SyncDir(from)
}
