package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sqlite"
)

// ErrNotEmbedded means that a ledger does not keep its data in the data directory.
var ErrNotEmbedded = errors.New("it keeps no data in the data directory")

// Names lists all that a ledger may have in the data directory.
func Names() []string {
	return []string{databaseFile, databaseFile + "-wal", databaseFile + "-shm", filesDir, ownerFile, sharedFile, copiedFile}
}

// Exists reports whether a data directory holds the data of any ledger.
func Exists(dataDir string) (bool, error) {
	if used, err := holdsData(filepath.Join(dataDir, databaseFile)); used || err != nil {
		return used, err
	}
	return holdsData(filepath.Join(dataDir, filesDir))
}

// Name returns the plugin's.
func (l *Ledger) Name() string { return l.name }

// Snapshot copies the ledger, as it is at one moment, into an empty directory, where it
// can be mounted. It syncs nothing. A ledger on files serves no call meanwhile.
func (l *Ledger) Snapshot(ctx context.Context, dir string) error {
	weight := int64(1)
	if l.storage.capability == abi.CapFiles {
		weight = exclusive
	}
	if err := l.enter(ctx, weight); err != nil {
		return l.failed("snapshot", err)
	}
	defer l.gate.Release(weight)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()

	if err := l.copyTo(ctx, dir); err != nil {
		return l.failed("snapshot", err)
	}
	return os.WriteFile(filepath.Join(dir, ownerFile), []byte(l.name+"\n"), 0o600)
}

func (l *Ledger) copyTo(ctx context.Context, dir string) error {
	switch s := &l.storage; {
	case l.info == nil:
		return errNotOpen
	case s.capability == "" || l.info.Shared:
		return ErrNotEmbedded
	case s.capability == abi.CapSQL:
		return sqlite.Snapshot(ctx, s.path(databaseFile), filepath.Join(dir, databaseFile))
	default:
		// Between two calls, the files are as a killed host would leave them.
		return s.dir.CopyTo(filepath.Join(dir, filesDir))
	}
}
