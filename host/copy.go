package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/transfer"
)

// ErrCopyRefused is in the chain of an error of [CopyLedger] or [ReviveLedger] if a
// config is wrong, or names a ledger that cannot be used so. Nothing was changed.
var ErrCopyRefused = transfer.ErrRefused

// CopyOptions are for [CopyLedger] and [ReviveLedger]. All are optional.
type CopyOptions struct {
	// Logger and Keys are as in [Options].
	Logger *slog.Logger
	Keys   Keys
	// Progress is called after every few hundred entries of a copy.
	Progress func(api.CopyProgress)
}

// CopyLedger moves a stopped host's store to the empty ledger of another config,
// whose data directory may be the same, and gets the seals, shreds and root key if
// it is not. No host may have either directory: see [ErrLocked].
//
// The two are compared in full, and the source is retired, before a host can open
// the destination. After an error or a crash, the same call goes on. After a
// success, it changes nothing.
func CopyLedger(ctx context.Context, from, to config.Config, opts CopyOptions) (api.LedgerCopy, error) {
	var report api.LedgerCopy
	err := withPlaces(ctx, opts, []config.Config{from, to}, func(places []transfer.Place) (err error) {
		report, err = transfer.Move(ctx, places[0], places[1], opts.Progress)
		return err
	})
	return report, err
}

// ReviveLedger lets hosts open a ledger that [CopyLedger] has retired, and reports false if they
// already can. It knows nothing of what the destination has done since, and does not
// stop its hosts: whatever was unfinished at the copy runs again.
func ReviveLedger(ctx context.Context, cfg config.Config, opts CopyOptions) (bool, error) {
	var revived bool
	err := withPlaces(ctx, opts, []config.Config{cfg}, func(places []transfer.Place) (err error) {
		revived, err = places[0].Revive(ctx)
		return err
	})
	return revived, err
}

// withPlaces mounts each config's ledger for as long as f takes.
func withPlaces(ctx context.Context, opts CopyOptions, configs []config.Config, f func([]transfer.Place) error) (err error) {
	h := &Host{grace: time.Duration(configs[0].WithDefaults().Limits.ShutdownGrace), secrets: redact.NewSource()}
	defer func() { err = h.redacted(errors.Join(err, h.Close(context.WithoutCancel(ctx)))) }()
	var places []transfer.Place
	for i, cfg := range configs {
		place, err := h.mountPlace(ctx, cfg, opts, places)
		if role := []string{"source", "destination"}[i]; errors.Is(err, ErrLocked) {
			return fmt.Errorf("the %s: %w", role, err)
		} else if err != nil {
			return transfer.Refuse("the %s: %w", role, err)
		}
		places = append(places, place)
	}
	return f(places)
}

func (h *Host) mountPlace(ctx context.Context, cfg config.Config, opts CopyOptions, earlier []transfer.Place) (p transfer.Place, err error) {
	if cfg, err = storageConfig(cfg); err != nil {
		return p, err
	}
	if h.loader, err = loader.New(ctx, cfg, h.secrets, h.logger(opts.Logger)); err != nil {
		return p, err
	}
	h.closers = append(h.closers, h.loader.Close)
	mount, err := h.mounter(ctx, cfg)
	if err != nil {
		return p, err
	}
	if p.Dir, err = h.lockOnce(cfg.DataDir, earlier); err != nil {
		return p, err
	}
	if p.Root, err = h.findRoot(cfg, opts.Keys); err != nil {
		return p, err
	}
	if p.Ledger, err = mount(p.Dir.Path("")); err == nil {
		h.closers = append(h.closers, func(context.Context) error { return p.Ledger.Close() })
	}
	return p, err
}

// lockOnce locks a data directory, unless it is an earlier place's under any name.
func (h *Host) lockOnce(path string, earlier []transfer.Place) (*datadir.Dir, error) {
	wanted, _ := os.Stat(path) // one that is not there is no other's
	for _, p := range earlier {
		if held, _ := os.Stat(p.Dir.Path("")); os.SameFile(held, wanted) {
			return p.Dir, nil
		}
	}
	return h.lockDir(path)
}
