package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/backup"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/httpdoor"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/mcpdoor"
	"github.com/holdfast/holdfast/host/internal/metrics"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
	"github.com/holdfast/holdfast/host/internal/share"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// open puts a host together from its parts, each of which it notes for Close.
func (h *Host) open(ctx context.Context, cfg config.Config, opts Options) (err error) {
	root, err := h.findRoot(cfg, opts)
	if err != nil {
		return err
	}
	log := h.logger(opts)
	tools, err := goTools(opts.Tools, &cfg, log)
	if err != nil {
		return err
	}
	if h.loader, err = loader.New(ctx, cfg, h.secrets, log); err != nil {
		return err
	}
	h.loader.GoTools, h.loader.Standby = tools, opts.Standby && !opts.ListTools
	h.closers = append(h.closers, h.loader.Close)
	storage, err := h.openStore(ctx, cfg, root, log)
	if err != nil {
		return err
	}
	dir, st := storage.Dir, storage.Store
	secrets, err := vault.Open(ctx, vault.Options{Store: st, Root: root, Dir: dir, Masks: h.secrets, Limits: cfg.Limits, Logger: log})
	if err != nil {
		return err
	}
	h.loader.Vault, storage.Vault = secrets, secrets
	if err := h.loader.Start(ctx, st); err != nil {
		return err
	}

	limits, live := cfg.Limits, &h.loader.Live
	if opts.Standby {
		limits.RunningRuns = 0
	}
	h.service, err = service.Start(ctx, service.Options{
		Store: st, Vault: secrets, Catalog: live, Loader: h.loader, Dir: dir, Limits: limits, Secrets: h.secrets, Logger: log,
		Retention: cfg.Retention, Backups: storage,
		Authorize: opts.Authorize, Admit: opts.Admit, Workspace: opts.Workspace, Meter: opts.Usage,
	})
	if err != nil {
		return err
	}
	h.closers = append(h.closers, func(ctx context.Context) error { h.service.Leave(ctx); return nil })
	doors := adapt.Options{Service: h.service, Catalog: live, Limits: limits, Secrets: h.secrets, Logger: log}
	h.doors = server.Options{
		Service: h.service, Catalog: live, Limits: limits, Authenticate: opts.Authenticate, MCP: mcpdoor.New(doors), HTTP: httpdoor.New(doors),
		Logger: log, Metrics: h.metrics, Bodies: share.New(int64(limits.AdmissionMemory)),
	}
	return h.loader.Tidy(ctx)
}

func (h *Host) logger(opts Options) *slog.Logger {
	if opts.Logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(redact.Handler(opts.Logger.Handler(), h.secrets))
}

// findRoot comes before anything else is opened, so that the key is masked like any other secret.
func (h *Host) findRoot(cfg config.Config, opts Options) (store.Root, error) {
	if opts.Keys != nil {
		return opts.Keys, nil
	}
	ring, err := keyring.Find(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	ring.Learn = h.secrets.Add
	h.secrets.Add(ring.Texts()...)
	return ring, nil
}

// openDir locks the data directory, and sees a restore in it to its end. With mount, the config's ledger is mounted on any directory.
func (h *Host) openDir(ctx context.Context, cfg config.Config) (_ *datadir.Dir, mount func(dir string) (*ledger.Ledger, error), _ error) {
	mount, err := h.mounter(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	dir, err := datadir.Open(cfg.DataDir)
	if err != nil {
		return nil, nil, err
	}
	h.closers = append(h.closers, func(context.Context) error { return dir.Close() })
	return dir, mount, backup.Recover(dir)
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

// redacted keeps an error's chain unless its text holds a secret.
func (h *Host) redacted(err error) error {
	if err == nil {
		return nil
	}
	if text := h.secrets.Mask(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}
