package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/mcpdoor"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
	"github.com/holdfast/holdfast/host/internal/store"
)

// An opening puts a host together from its parts.
type opening struct {
	host     *Host
	cfg      config.Config
	opts     Options
	secrets  *secrets
	redactor *redact.Redactor
	log      *slog.Logger

	sandbox *sandbox.Sandbox
	modules map[string]*sandbox.Module
}

func newOpening(h *Host, cfg config.Config, opts Options, s *secrets) *opening {
	o := &opening{host: h, cfg: cfg, opts: opts, secrets: s, redactor: redact.New(s.values()), modules: map[string]*sandbox.Module{}}
	o.log = slog.New(slog.DiscardHandler)
	if opts.Logger != nil {
		o.log = slog.New(redact.Handler(opts.Logger.Handler(), o.redactor))
	}
	for _, warning := range s.warnings {
		o.log.Warn(warning)
	}
	return o
}

// open checks all that it can before it touches the data directory.
func (o *opening) open(ctx context.Context) error {
	if err := o.openSandbox(ctx); err != nil {
		return err
	}
	agents, err := o.buildCatalog(ctx)
	if err != nil {
		return err
	}
	adapters := map[string]*sandbox.Plugin{}
	for name, a := range o.cfg.Adapters {
		if adapters[name], err = o.bind(ctx, abi.KindAdapter, a.Plugin); err != nil {
			return fmt.Errorf("adapters.%s: %w", name, err)
		}
	}
	dir, st, err := o.openStore(ctx)
	if err != nil {
		return err
	}

	limits := o.cfg.Limits
	if o.opts.Standby {
		limits.RunningRuns = 0
	}
	h := o.host
	h.service, err = service.Start(ctx, service.Options{
		Store: st, Catalog: agents, Dir: dir, Limits: limits, Redactor: o.redactor, Logger: o.log,
		Authorize: o.opts.Authorize, Admit: o.opts.Admit,
	})
	if err != nil {
		return err
	}
	h.doors = server.Options{Service: h.service, Limits: limits, Authenticate: o.opts.Authenticate, Adapters: map[string]server.Route{}}
	if h.doors.Authenticate == nil {
		h.doors.Authenticate = server.Tokens(o.secrets.tokens)
	}
	for name, plugin := range adapters {
		h.doors.Adapters[name] = mcpdoor.New(mcpdoor.Options{
			Service: h.service, Adapter: plugin, ConfirmWrites: o.cfg.Adapters[name].ConfirmWrites,
			Limits: limits, Redactor: o.redactor, Logger: o.log,
		})
	}
	return nil
}

func (o *opening) onClose(release func(context.Context) error) {
	o.host.closers = append(o.host.closers, release)
}

func (o *opening) buildCatalog(ctx context.Context) (*catalog.Catalog, error) {
	client := egress.NewClient()
	o.onClose(func(context.Context) error { client.Close(); return nil })
	endpoint := func(e config.Endpoint) (*egress.Endpoint, error) {
		if e.URL == "" {
			return nil, nil
		}
		return client.Endpoint(e.URL, o.secrets.named[e.Secret], e.SecretHeader, time.Duration(e.Timeout))
	}
	limits := o.cfg.Limits

	providers := map[string]catalog.Provider{}
	for name, p := range o.cfg.Providers {
		plugin, bindErr := o.bind(ctx, abi.KindProvider, p.Plugin)
		to, err := endpoint(p.Endpoint)
		if err := cmp.Or(bindErr, err); err != nil {
			return nil, fmt.Errorf("providers.%s: %w", name, err)
		}
		model := &effect.Model{Plugin: plugin, Endpoint: to, MaxReply: int64(limits.ModelReply), MaxDepth: limits.JSONDepth}
		providers[name] = catalog.Provider{Call: model.Call, Digest: plugin.Digest()}
	}
	tools := map[string]catalog.Tool{}
	for name, t := range o.cfg.Tools {
		to, err := endpoint(t.Endpoint)
		if err != nil {
			return nil, fmt.Errorf("tools.%s: %w", name, err)
		}
		tools[name] = (&effect.Tool{Endpoint: to, MaxResult: int64(limits.ToolResult)}).Call
	}
	return catalog.New(o.cfg, providers, tools, o.redactor)
}

func (o *opening) openStore(ctx context.Context) (*datadir.Dir, *store.Store, error) {
	module, binding, err := o.resolve(ctx, abi.KindLedger, o.cfg.Ledger.Plugin)
	if err != nil {
		return nil, nil, fmt.Errorf("ledger: %w", err)
	}
	dir, err := datadir.Open(o.cfg.DataDir)
	if err != nil {
		return nil, nil, err
	}
	o.onClose(func(context.Context) error { return dir.Close() })

	mounted, err := ledger.Mount(ledger.Options{
		Module: module, Name: binding.Name, Config: binding.Config, DataDir: dir.Path(""), AllowVolatile: o.cfg.Ledger.AllowVolatile,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("ledger: %w", err)
	}
	o.onClose(func(context.Context) error { return mounted.Close() })

	st, err := store.Open(ctx, mounted, func(fresh bool) ([]byte, error) { return o.secrets.root.use(dir, fresh) }, o.log)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open the ledger in %s: %w", dir.Path(""), err)
	}
	o.onClose(func(ctx context.Context) error { st.Close(ctx); return nil })
	return dir, st, nil
}

// redacted keeps an error's chain unless its text holds a secret.
func (o *opening) redacted(err error) error {
	if text, masked := o.redactor.Text(err.Error()); masked > 0 {
		return errors.New(text)
	}
	return err
}
