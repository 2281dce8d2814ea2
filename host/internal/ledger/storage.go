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
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/files"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/sqlite"
)

// These are in the data directory.
const (
	databaseFile = "ledger.db"
	filesDir     = "ledger"
	// ownerFile names the plugin whose data is in one of those two.
	ownerFile = "ledger.plugin"
	// sharedFile names the plugin that has been used on PostgreSQL, which leaves nothing else here.
	sharedFile = "ledger.shared"
)

// storage is what a plugin is granted: a part of the data directory, or a schema in PostgreSQL.
type storage struct {
	dataDir         string
	capability      abi.Capability   // empty if the plugin wants none
	client          *postgres.Client // nil unless its SQL goes to PostgreSQL
	claimed, marked bool
	// visiting: a copy has mounted it, and sees to the marks in the directory itself.
	visiting bool

	// At most one is set, while the storage is open.
	db  *sqlite.DB
	dir *files.Dir
	pg  *postgres.DB
}

// wanted returns the storage capability of the named ledger, or of the module's
// only one. Whether there is such a ledger is for Bind to say.
func wanted(opts Options) (abi.Capability, error) {
	for _, p := range opts.Module.Plugins() {
		if p.Kind != abi.KindLedger || opts.Name != "" && opts.Name != p.Name {
			continue
		}
		remote := slices.Contains(p.Features, abi.FeaturePostgres)
		switch sql, dir := slices.Contains(p.Capabilities, abi.CapSQL), slices.Contains(p.Capabilities, abi.CapFiles); {
		case sql && dir:
			return "", fmt.Errorf("ledger %.80q wants both the sql and files capabilities, and can have only one", p.Name)
		case remote && !sql:
			return "", fmt.Errorf("ledger %.80q has the feature postgres, and must ask for the sql capability too", p.Name)
		case remote && opts.Database == nil:
			return "", fmt.Errorf("ledger %.80q keeps its data in PostgreSQL; set ledger.url_env or ledger.url_file", p.Name)
		case !remote && opts.Database != nil:
			return "", fmt.Errorf("ledger %.80q does not use PostgreSQL; remove ledger.url_env and ledger.url_file", p.Name)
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
	if s.client != nil {
		return s.connect(ctx)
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

// connect makes no schema for a data directory that has known one. To start
// empty, after a slip in the URL or a failover, would forget every key.
func (s *storage) connect(ctx context.Context) (err error) {
	var mark string
	for _, name := range []string{copiedFile, sharedFile} {
		if found, err := holdsData(s.path(name)); err != nil {
			return err
		} else if found {
			mark = s.path(name)
		}
	}
	if s.pg, err = s.client.Open(ctx, mark == "" || s.visiting); errors.Is(err, postgres.ErrNoSchema) {
		return fmt.Errorf("%w, though this data_dir has been used with one; check the URL, or restore the database (to start empty, delete %s)", err, mark)
	}
	return err
}

// opened marks the data directory once PostgreSQL has proved usable, so that a wrong URL binds it to nothing.
func (s *storage) opened(plugin string, info *abi.LedgerInfo) error {
	switch {
	case s.client == nil || s.marked || s.visiting && info.Shared:
		return nil
	case !info.Shared:
		return errors.New("it does not declare shared, as a ledger on PostgreSQL must: nothing keeps a second host from its database")
	}
	marked, err := holdsData(s.path(sharedFile))
	if err == nil && !marked {
		err = errors.Join(writeOwner(s.path(sharedFile), plugin), datadir.SyncDir(s.dataDir))
	}
	s.marked = err == nil
	return err
}

func (s *storage) begin(ctx context.Context) sandbox.Session {
	switch {
	case s.client != nil:
		return s.pg.Begin(ctx)
	case s.capability == abi.CapFiles:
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
	if s.pg != nil {
		s.pg.Close()
	}
	s.db, s.dir, s.pg = nil, nil, nil
	return err
}

// claim refuses a data directory that holds another ledger's data. To start
// empty beside it would forget which requests have been admitted.
func (s *storage) claim(plugin string) error {
	both, err := s.servesBoth()
	if err != nil || both && s.client != nil {
		return err
	}
	switch shared, err := holdsData(s.path(sharedFile)); {
	case err != nil:
		return err
	case shared && s.client == nil && !both:
		return fmt.Errorf("%s has been used with a ledger in PostgreSQL, whose runs and keys this one would not know; "+
			"set ledger.plugin and its URL back, or choose another data_dir (to go on without them, delete %s)", s.dataDir, s.path(sharedFile))
	}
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
		const remedy = "set ledger.plugin back, or choose another data_dir, to which `holdfast ledger copy` can move the data"
		switch used, err := holdsData(place.path); {
		case err != nil:
			return err
		case !used:
		case s.client != nil:
			return fmt.Errorf("%s holds the data of an embedded ledger, whose runs and keys PostgreSQL would not know; "+
				"move it there with `holdfast ledger copy`, or choose another data_dir", place.path)
		case owner != "" && owner != plugin:
			return fmt.Errorf("%s holds the data of the ledger %.80q; %s (if this plugin does read that data, delete %s)",
				place.path, owner, remedy, s.path(ownerFile))
		case place.capability != s.capability:
			return fmt.Errorf("%s holds the data of a ledger that uses the %s capability, and this one does not; %s",
				place.path, place.capability, remedy)
		}
	}
	if s.capability == "" || s.client != nil || owner == plugin {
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
