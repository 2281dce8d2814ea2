package backup

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// A Target is a data directory that no host is using, on which [Recover] has been called.
type Target struct {
	Dir *datadir.Dir
	// Mount mounts the config's ledger plugin on a directory.
	Mount  func(dir string) (*ledger.Ledger, error)
	Root   store.Root
	Masks  *redact.Source
	Logger *slog.Logger
}

// Restore puts a backup in place of the directory's ledger. After an error nothing has changed, unless it says so.
func (t Target) Restore(ctx context.Context, r io.Reader) (api.Restore, error) {
	// A rotation that the backup caught halfway must not change the operator's keys, so the vault is not shown them.
	t.Root = struct{ store.Root }{t.Root}
	report, err := t.stage(ctx, r)
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = os.Rename(t.Dir.Path(staging), t.Dir.Path(vacating))
	}
	if err != nil {
		return api.Restore{}, errors.Join(fmt.Errorf("nothing was restored: %w", err), os.RemoveAll(t.Dir.Path(staging)))
	}
	return report, Recover(t.Dir)
}

// stage leaves a ledger that is ready for a host, durably, in the staging directory.
func (t Target) stage(ctx context.Context, r io.Reader) (report api.Restore, _ error) {
	stage, err := t.Dir.Make(staging)
	if err != nil {
		return report, err
	}
	d, err := decode(r, func(file member, r io.Reader) error { return errors.Join(extract(stage, file, r), ctx.Err()) })
	if err != nil {
		return report, err
	}
	report.Backup = d.Backup
	err = t.withStore(ctx, stage, d.Ledger, func(st *store.Store) error {
		if !hmac.Equal(d.tag, tagOf(st, d.sum)) {
			return errDamaged
		}
		return t.prepare(ctx, stage, st, &report)
	})
	if err != nil {
		return report, err
	}
	if report.Replaced, err = t.makeReplaced(stage); err != nil {
		return report, err
	}
	return report, datadir.SyncDir(stage.Path(""))
}

// extract writes only what a backup can have, wherever the manifest points.
func extract(stage *datadir.Dir, file member, r io.Reader) error {
	top, rest, nested := strings.Cut(file.Path, "/")
	local, err := filepath.Localize(file.Path)
	if err != nil || strings.Contains(rest, "/") || !slices.Contains(append(ledger.Names(), anchors()...), top) {
		return errDamaged
	}
	if nested && os.MkdirAll(stage.Path(top), 0o700) != nil {
		return errDamaged
	}
	f, err := os.OpenFile(stage.Path(local), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(f, r, file.Size); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return datadir.SyncDir(filepath.Dir(f.Name()))
}

var errEmpty = errors.New("the ledger is empty")

// withStore opens the ledger in a directory for as long as f takes. If a plugin is named, it must be that one's.
func (t Target) withStore(ctx context.Context, dir *datadir.Dir, plugin string, f func(*store.Store) error) (err error) {
	mounted, err := t.Mount(dir.Path(""))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mounted.Close()) }()
	if plugin != "" && plugin != mounted.Name() {
		return fmt.Errorf("the backup is of the ledger %.80q, and the config's is %q; no data is carried between ledgers, so set ledger.plugin", plugin, mounted.Name())
	}
	st, err := store.Open(ctx, mounted, func(fresh bool) (store.Root, error) {
		if fresh {
			return nil, errEmpty
		}
		return t.Root, nil
	}, t.Logger)
	if err != nil {
		return err
	}
	defer st.Close(context.WithoutCancel(ctx))
	return f(st)
}

// prepare does to the backup's ledger all that must be done before a host starts on it.
func (t Target) prepare(ctx context.Context, stage *datadir.Dir, st *store.Store, report *api.Restore) error {
	later, err := t.readPresent(ctx, st)
	switch {
	case errors.Is(err, errUnrelated) || errors.Is(err, errShut) || ctx.Err() != nil:
		return errors.Join(err, ctx.Err())
	case err != nil && !errors.Is(err, errEmpty):
		// Damage is the usual reason for a restore, so it cannot be one against it.
		report.Unread = t.Masks.Mask(err.Error())
	}
	report.VaultKept = later.vaults != nil
	if report.Seals, err = seal.Merge(stage, t.Dir, later.seals); err != nil {
		return err
	}
	if report.Shreds, err = vault.MergeShreds(stage, t.Dir, later.shreds); err != nil {
		return err
	}
	seals, err := seal.Load(ctx, stage, st)
	if err != nil {
		return err
	}
	secrets, err := vault.Open(ctx, vault.Options{Store: st, Root: t.Root, Dir: stage, Masks: t.Masks, Logger: t.Logger})
	if err != nil {
		return err
	}
	// A full disk must end the restore, where a host's writes would wait for room.
	done, err := store.Await(ctx, st, func() (api.Restore, error) {
		done := *report
		err := st.Reincarnate(ctx, t.Root)
		if err == nil {
			done.Secrets, err = secrets.CatchUp(ctx, later.vaults)
		}
		if err == nil {
			err = holdRuns(ctx, st, seals, &done)
		}
		return done, err
	})
	*report = done
	return err
}

// makeReplaced makes the directory for the present ledger, if there is any of it, and returns where that will end up.
func (t Target) makeReplaced(stage *datadir.Dir) (path string, _ error) {
	present := false
	for _, name := range ledger.Names() {
		switch info, err := os.Lstat(t.Dir.Path(name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink != 0:
			return "", fmt.Errorf("%s is a link; put the file itself there, or restore into an empty data_dir", t.Dir.Path(name))
		default:
			present = true
		}
	}
	if !present {
		return "", nil
	}
	made, err := os.MkdirTemp(stage.Path(""), strings.Replace(replacedPattern, "*", time.Now().UTC().Format("20060102T150405Z-*"), 1))
	return t.Dir.Path(filepath.Base(made)), err
}
