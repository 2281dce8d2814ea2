package host

import (
	"context"
	"errors"
	"log/slog"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/httpdoor"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/mcpdoor"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
	"github.com/holdfast/holdfast/host/internal/share"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// open puts a host together from its parts, each of which it notes for Close.
func (h *Host) open(ctx context.Context, cfg config.Config, opts Options) (err error) {
	root, err := h.findRoot(cfg, opts.Keys)
	if err != nil {
		return err
	}
	log := h.logger(opts.Logger)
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

func (h *Host) logger(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(redact.Handler(log.Handler(), h.secrets))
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
