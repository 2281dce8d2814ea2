package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/files"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/sqlite"
)

// These are in the data directory.
const (
	databaseFile = "ledger.db"
	filesDir     = "ledger"
	// ownerFile names the plugin whose data is in one of those two.
	ownerFile = "ledger.plugin"
)

// storage is the part of the data directory that a plugin is granted.
type storage struct {
	dataDir    string
	capability abi.Capability // empty if the plugin wants none
	claimed    bool

	// At most one is set, while the storage is open.
	db  *sqlite.DB
	dir *files.Dir
}

// wanted returns the storage capability of the named ledger, or of the module's
// only one. Whether there is such a ledger is for Bind to say.
func wanted(module *sandbox.Module, name string) (abi.Capability, error) {
	for _, p := range module.Plugins() {
		if p.Kind != abi.KindLedger || name != "" && name != p.Name {
			continue
		}
		switch sql, dir := slices.Contains(p.Capabilities, abi.CapSQL), slices.Contains(p.Capabilities, abi.CapFiles); {
		case sql && dir:
			return "", fmt.Errorf("ledger %.80q wants both the sql and files capabilities, and can have only one", p.Name)
		case sql:
			return abi.CapSQL, nil
		case dir:
			return abi.CapFiles, nil
		}
	}
	return "", nil
}

func (s *storage) path(name string) string { return filepath.Join(s.dataDir, name) }

func (s *storage) open(ctx context.Context, plugin string) (err error) {
	if !s.claimed {
		if err := s.claim(plugin); err != nil {
			return err
		}
		s.claimed = true
	}
	// Both sync the data directory, which makes the name of ownerFile durable too.
	switch s.capability {
	case abi.CapSQL:
		s.db, err = sqlite.Open(ctx, s.path(databaseFile))
	case abi.CapFiles:
		s.dir, err = files.Open(s.path(filesDir))
	}
	return err
}

func (s *storage) begin(ctx context.Context) sandbox.Session {
	if s.capability == abi.CapFiles {
		return s.dir.Begin(ctx)
	}
	return s.db.Begin(ctx)
}

func (s *storage) close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	if s.dir != nil {
		err = s.dir.Close()
	}
	s.db, s.dir = nil, nil
	return err
}

// claim refuses a data directory that holds another ledger's data. To start
// empty beside it would forget which requests have been admitted.
func (s *storage) claim(plugin string) error {
	text, err := os.ReadFile(s.path(ownerFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	owner, whole := strings.CutSuffix(string(text), "\n")
	if owner = strings.TrimSuffix(owner, "\r"); !whole {
		owner = "" // a crash cut it short
	}

	for _, place := range []struct {
		capability abi.Capability
		path       string
	}{{abi.CapSQL, s.path(databaseFile)}, {abi.CapFiles, s.path(filesDir)}} {
		const remedy = "no data is carried between ledgers, so set ledger.plugin back, or choose another data_dir"
		switch used, err := holdsData(place.path); {
		case err != nil:
			return err
		case !used:
		case owner != "" && owner != plugin:
			return fmt.Errorf("%s holds the data of the ledger %.80q; %s (if this plugin does read that data, delete %s)",
				place.path, owner, remedy, s.path(ownerFile))
		case place.capability != s.capability:
			return fmt.Errorf("%s holds the data of a ledger that uses the %s capability, and this one does not; %s",
				place.path, place.capability, remedy)
		}
	}
	if s.capability == "" || owner == plugin {
		return nil
	}
	return writeOwner(s.path(ownerFile), plugin)
}

func holdsData(path string) (bool, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case info.IsDir():
		entries, err := os.ReadDir(path)
		return len(entries) > 0, err
	}
	return info.Size() > 0, nil
}

func writeOwner(path, plugin string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.WriteString(plugin + "\n"); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path) // or the next start would take it to be durable
	}
	return err
}
