// Package service is what a caller can ask of a host, with the check of
// authority that each request needs. Every door, and the Go API, comes through it.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"unicode/utf8"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/backup"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/engine"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/retention"
	"github.com/holdfast/holdfast/host/internal/roster"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/thread"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// Options are what a service is made of.
type Options struct {
	Store     *store.Store
	Vault     *vault.Vault
	Catalog   *catalog.Live
	Loader    Loader
	Dir       seal.Dir
	Limits    config.Limits
	Secrets   *redact.Source
	Logger    *slog.Logger
	Retention config.Retention
	Backups   backup.Source
	// The rest are the embedder's hooks. Any may be nil.
	Authorize func(context.Context, api.Access) error
	Admit     func(context.Context, api.Caller, api.Submission) error
	Workspace func(context.Context, api.Origin) (string, error)
	Meter     api.Meter
}

// A Service is safe for concurrent use. Pass its errors through [Service.Public]
// before they leave the host.
type Service struct {
	opts     Options
	seals    *seal.Set
	roster   *roster.Roster
	engine   *engine.Engine
	threads  *thread.Keeper
	admitter *admit.Admitter
	reader   *query.Reader
	peers    *cluster.Peers
	closing  chan struct{}

	retention *retention.Keeper
}

// Start loads the seals and forks, and only then lets unfinished runs go on.
func Start(ctx context.Context, opts Options) (*Service, error) {
	s := &Service{opts: opts, closing: make(chan struct{})}
	var err error
	if s.seals, err = seal.Load(ctx, opts.Dir, opts.Store); err != nil {
		return nil, err
	}
	if s.roster, err = roster.Load(ctx, opts.Catalog, s.seals, opts.Store); err != nil {
		return nil, err
	}
	s.peers = newPeers(opts)
	s.engine = engine.New(engine.Options{
		Store: opts.Store, Peers: s.peers, Catalog: opts.Catalog, Seals: s.seals, Limits: opts.Limits, Logger: opts.Logger,
		Authorize: opts.Authorize, Workspace: opts.Workspace, Meter: opts.Meter, Seal: s.sealFromTool,
	})
	s.threads = &thread.Keeper{Store: opts.Store, Engine: s.engine, Secrets: opts.Secrets, MaxQueue: opts.Limits.ThreadQueue}
	s.admitter = &admit.Admitter{Store: opts.Store, Roster: s.roster, Engine: s.engine, Threads: s.threads, Limits: opts.Limits, Room: admit.NewRoom(opts.Limits), Hook: opts.Admit}
	s.reader = &query.Reader{Store: opts.Store, Closing: s.closing}
	if err := s.recover(ctx); err != nil {
		expired, expire := context.WithCancel(ctx)
		expire()
		s.Close(expired)
		s.Leave(ctx)
		return nil, err
	}
	s.startRetention()
	return s, nil
}

// Close ends every wait and stops the runs, within ctx. Call it once.
func (s *Service) Close(ctx context.Context) {
	close(s.closing)
	s.peers.Drain()
	s.engine.Close(ctx)
}

// Ready returns an error unless the service can take new work.
func (s *Service) Ready() error {
	select {
	case <-s.closing:
		return api.Errorf(api.CodeShuttingDown, "the host is shutting down")
	default:
		_, lapsed := s.peers.Term()
		return cmp.Or(s.opts.Store.Err(), lapsed)
	}
}

// Public returns an error in the form that a tenant's caller may see: coded and redacted.
func (s *Service) Public(tenant string, err error) *api.Error {
	coded, ok := errors.AsType[*api.Error](err)
	if !ok {
		if !errors.Is(err, context.Canceled) {
			s.opts.Logger.Error("a request failed", "tenant", tenant, "error", err)
		}
		coded = api.Errorf(api.CodeInternal, "%v", err)
	}
	public := *coded
	public.Message = s.opts.Secrets.MaskFor(tenant, public.Message)
	return &public
}

// authorize applies the caller's role, and then the embedder's hook, which can only narrow it.
func (s *Service) authorize(ctx context.Context, access api.Access) error {
	if err := checkCaller(access.Caller); err != nil {
		return err
	}
	if !s.opts.Catalog.Current().Honours(ctx, access.Caller) {
		return api.Errorf(api.CodeForbidden, "the token has expired, or been withdrawn or changed")
	}
	switch access.Action {
	case api.ActionPlugins:
		if access.Caller.Role != api.RoleAdmin {
			return api.Errorf(api.CodeForbidden, "to manage plugins takes the role admin")
		}
	case api.ActionRotateRoot:
		if access.Caller.Role != api.RoleAdmin {
			return api.Errorf(api.CodeForbidden, "to rotate the root key takes the role admin")
		}
	case api.ActionResolve, api.ActionSeal, api.ActionFork, api.ActionRevoke, api.ActionReinstate, api.ActionRotate, api.ActionShred:
		if access.Caller.Role == api.RoleClient {
			return api.Errorf(api.CodeForbidden, "to %s takes the role operator or admin", access.Action)
		}
	}
	if s.opts.Authorize == nil {
		return nil
	}
	if err := s.opts.Authorize(ctx, access); err != nil {
		return &api.Error{Code: api.CodeForbidden, RunID: access.RunID, Message: "not authorized to " + string(access.Action) + ": " + err.Error()}
	}
	return nil
}

// checkCaller refuses a caller that an embedder left half filled in. A tenant
// goes into ledger keys, and an unknown role must not pass for a high one.
func checkCaller(c api.Caller) error {
	if err := name.Check("tenant", c.Tenant); err != nil {
		return api.Errorf(api.CodeForbidden, "the caller's %v", err)
	}
	if c.Subject == "" || len(c.Subject) > 255 || !utf8.ValidString(c.Subject) {
		return api.Errorf(api.CodeForbidden, "the caller's subject must be 1 to 255 bytes of UTF-8")
	}
	if c.Role != api.RoleClient && c.Role != api.RoleOperator && c.Role != api.RoleAdmin {
		return api.Errorf(api.CodeForbidden, "the caller's role must be client, operator or admin")
	}
	return nil
}
