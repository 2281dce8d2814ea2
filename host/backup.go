package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/backup"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// Backup takes a snapshot of an embedded ledger, with all seals and shreds and
// without the root key, while the host goes on serving. It has every tenant's
// data, and takes the admin role. Close it once it is read.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	stream, err := c.host.service.Backup(ctx, c.caller)
	if err != nil {
		return nil, c.public(err)
	}
	return stream, nil
}

// SaveBackup writes the backup that take returns, such as [Client.Backup], to a new
// private file. That appears only once it is whole and durable, and never over another.
func SaveBackup(ctx context.Context, path string, take func(context.Context) (io.ReadCloser, error)) (api.Backup, error) {
	return backup.Save(path, func() (io.ReadCloser, error) { return take(ctx) })
}

// RestoreOptions are for [Restore]. All are optional.
type RestoreOptions struct {
	// Logger and Keys are as in [Options].
	Logger *slog.Logger
	Keys   Keys
}

// Restore puts a backup in place of the ledger in the config's data directory, which
// may be empty, and which no host may have: see [ErrLocked]. It needs the backup's
// root key, found as [Open] finds it or in HOLDFAST_OLD_KEY.
//
// It keeps all seals and shreds, and the ledger that it replaces. Unfinished runs
// that write become unknown. Idempotency keys admitted after the backup are
// forgotten. After a crash, the next [Open] finds it all done or none of it.
func Restore(ctx context.Context, cfg config.Config, opts RestoreOptions, from io.Reader) (api.Restore, error) {
	cfg, err := storageConfig(cfg)
	if err != nil {
		return api.Restore{}, err
	}
	h := &Host{grace: time.Duration(cfg.Limits.ShutdownGrace), secrets: redact.NewSource()}
	report, err := h.restore(ctx, cfg, opts, from)
	return report, h.redacted(errors.Join(err, h.Close(context.WithoutCancel(ctx))))
}

func (h *Host) restore(ctx context.Context, cfg config.Config, opts RestoreOptions, from io.Reader) (_ api.Restore, err error) {
	t := backup.Target{Masks: h.secrets, Logger: h.logger(opts.Logger)}
	if t.Root, err = h.findRoot(cfg, opts.Keys); err != nil {
		return api.Restore{}, err
	}
	if h.loader, err = loader.New(ctx, cfg, h.secrets, t.Logger); err != nil {
		return api.Restore{}, err
	}
	h.closers = append(h.closers, h.loader.Close)
	if t.Dir, t.Mount, err = h.openDir(ctx, cfg); err != nil {
		return api.Restore{}, err
	}
	if ring, ours := t.Root.(*keyring.Ring); ours {
		if err := ring.Use(t.Dir, false); err != nil {
			return api.Restore{}, fmt.Errorf("nothing was restored, since a backup does not hold its root key: %w", err)
		}
	}
	return t.Restore(ctx, from)
}
