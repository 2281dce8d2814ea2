package host

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/backup"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/metrics"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/store"
)

// storageConfig keeps what it takes to open a config's ledger. Nothing is run
// with it, so it does not fail for want of an agent's secret or plugin.
func storageConfig(cfg config.Config) (config.Config, error) {
	cfg = config.Config{DataDir: cfg.DataDir, CacheDir: cfg.CacheDir, Ledger: cfg.Ledger, Limits: cfg.Limits}.WithDefaults()
	return cfg, cfg.Validate()
}

// lockDir locks a data directory until Close, and sees a restore in it to its end.
func (h *Host) lockDir(path string) (*datadir.Dir, error) {
	dir, err := datadir.Open(path)
	if err != nil {
		return nil, err
	}
	h.closers = append(h.closers, func(context.Context) error { return dir.Close() })
	return dir, backup.Recover(dir)
}

// openDir locks the data directory. With mount, the config's ledger is mounted on any directory.
func (h *Host) openDir(ctx context.Context, cfg config.Config) (_ *datadir.Dir, mount func(dir string) (*ledger.Ledger, error), _ error) {
	mount, err := h.mounter(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	dir, err := h.lockDir(cfg.DataDir)
	return dir, mount, err
}

func (h *Host) mounter(ctx context.Context, cfg config.Config) (func(dir string) (*ledger.Ledger, error), error) {
	module, name, pluginConfig, err := h.loader.Ledger(ctx)
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	database, err := h.database(cfg.Ledger)
	if err != nil {
		return nil, fmt.Errorf("ledger: %w", err)
	}
	return func(dir string) (*ledger.Ledger, error) {
		return ledger.Mount(ledger.Options{
			Module: module, Name: name, Config: pluginConfig, DataDir: dir, Database: database, AllowVolatile: cfg.Ledger.AllowVolatile,
		})
	}, nil
}

func (h *Host) openStore(ctx context.Context, cfg config.Config, root store.Root, log *slog.Logger) (none backup.Source, _ error) {
	dir, mount, err := h.openDir(ctx, cfg)
	if err != nil {
		return none, err
	}
	mounted, err := mount(dir.Path(""))
	if err != nil {
		return none, fmt.Errorf("ledger: %w", err)
	}
	h.closers = append(h.closers, func(context.Context) error { return mounted.Close() })

	h.metrics = metrics.New()
	st, err := store.Open(ctx, h.metrics.Ledger(ledger.Pace(mounted)), func(fresh bool) (store.Root, error) {
		if ring, ours := root.(*keyring.Ring); ours {
			return ring, ring.Use(dir, fresh)
		}
		return root, nil
	}, log)
	if err != nil {
		return none, fmt.Errorf("cannot open the ledger of %s: %w", dir.Path(""), err)
	}
	st.HoldsSecret = func(tenant, text string) bool { return h.secrets.For(tenant).Contains([]byte(text)) }
	h.closers = append(h.closers, func(ctx context.Context) error { st.Close(ctx); return nil })
	return backup.Source{Dir: dir, Ledger: mounted, Store: st}, nil
}

// database returns the PostgreSQL database that a ledger's config names, or nil. Its password is masked from now on.
func (h *Host) database(cfg config.Ledger) (*postgres.Target, error) {
	source, ok := cfg.DatabaseURL()
	if !ok {
		return nil, nil
	}
	url, err := source.Read()
	if err != nil {
		return nil, fmt.Errorf("the database's URL: %w", err)
	}
	target, err := postgres.Parse(url)
	if err != nil {
		return nil, err
	}
	h.secrets.Add(target.Passwords()...)
	return target, nil
}
