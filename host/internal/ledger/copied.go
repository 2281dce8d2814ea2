package ledger

import (
	"errors"
	"io/fs"
	"os"

	"github.com/holdfast/holdfast/host/internal/datadir"
)

// copiedFile marks a data directory whose store has moved between an embedded ledger
// and PostgreSQL. Either may then be mounted on it, since the retired one refuses by itself.
const copiedFile = "ledger.copied"

// Embedded reports whether the ledger keeps its data in the data directory.
func (l *Ledger) Embedded() bool { return l.storage.capability != "" && l.storage.client == nil }

// Visit lets the ledger be opened on a directory that another ledger
// uses, without binding the directory to it. Call it before [Ledger.Open].
func (l *Ledger) Visit() { l.storage.visiting = true }

func (s *storage) servesBoth() (bool, error) {
	if s.visiting {
		return true, nil
	}
	if copied, err := holdsData(s.path(copiedFile)); !copied {
		return false, err
	}
	// Once the retired files are deleted, nothing else would stop an empty ledger from starting.
	return Exists(s.dataDir)
}

// MarkCopied binds the directory to this ledger, which a store has moved to. With
// beside, it came from one of the other kind in the same directory.
func (l *Ledger) MarkCopied(dir *datadir.Dir, beside bool) error {
	name := []byte(l.name + "\n")
	if beside {
		if err := dir.Replace(copiedFile, name); err != nil {
			return err
		}
	}
	if l.storage.client == nil {
		return nil
	}
	return dir.Replace(sharedFile, name)
}

// Reclaim undoes [Ledger.MarkCopied], for a retired ledger that is put back in service.
func (l *Ledger) Reclaim(dir *datadir.Dir) error {
	marks := []string{copiedFile}
	if l.Embedded() {
		marks = append(marks, sharedFile)
	}
	for _, name := range marks {
		if err := os.Remove(dir.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return datadir.SyncDir(dir.Path(""))
}
