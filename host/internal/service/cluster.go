package service

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/engine"
	"github.com/holdfast/holdfast/host/internal/store"
)

// sealWait is how long a seal waits for a host that has none of its runs. The ledger enforces it either way.
const sealWait = 2 * time.Second

func newPeers(opts Options) *cluster.Peers {
	var root string
	if opts.Vault != nil {
		root = opts.Vault.RootPrint()
	}
	return cluster.New(cluster.Options{
		Store: opts.Store, Dir: opts.Dir, Lease: time.Duration(opts.Limits.HostLease), Poll: time.Duration(opts.Limits.HostPoll),
		Standby: opts.Limits.RunningRuns == 0, Root: root, Logger: opts.Logger,
	})
}

func (s *Service) recover(ctx context.Context) error {
	if s.peers == nil {
		return s.engine.Recover(ctx)
	}
	return s.peers.Start(ctx, peer{s.engine, s})
}

// Leave follows [Service.Close], and hands the runs over to the ledger's other hosts.
func (s *Service) Leave(ctx context.Context) { s.peers.Leave(ctx) }

// Cluster returns the host's counts, and how many trees it has taken over.
func (s *Service) Cluster() (_ cluster.Stats, takenOver int64) {
	return s.peers.Stats(), s.engine.TakenOver()
}

// A peer is the service as a [cluster.Host].
type peer struct {
	*engine.Engine
	s *Service
}

func (p peer) Publish(ctx context.Context) error { return p.s.seals.Publish(ctx) }

// Refresh passes over a kind of topic that is from a newer version.
func (p peer) Refresh(ctx context.Context, topic store.Topic) error {
	switch s, tenant := p.s, topic.Tenant; topic.Kind {
	case store.Agents:
		return cmp.Or(s.roster.Refresh(ctx, tenant), p.CancelSealed(ctx, tenant), p.Unblock(ctx, tenant))
	case store.Vault:
		return cmp.Or(s.opts.Vault.Refresh(ctx, tenant), p.Unblock(ctx, tenant))
	case store.Plugins:
		return s.opts.Loader.Refresh(ctx)
	}
	return nil
}

// Serve masks its error, which is stored on its way back.
func (p peer) Serve(ctx context.Context, req cluster.RunRequest) (api.Leases, error) {
	leases, err := p.Engine.Serve(ctx, req)
	if err != nil {
		return leases, p.s.Public(req.Tenant, err)
	}
	return leases, nil
}

// announce follows an attempt to change a topic, and returns once that is in force on every host.
func (s *Service) announce(ctx context.Context, kind store.TopicKind, tenant string, err error) error {
	if err != nil {
		return err
	}
	return s.peers.Announce(ctx, store.Topic{Kind: kind, Tenant: tenant})
}

// authorizeCurrent is authorize for a request that is answered or masked from memory, which must first catch up with the other hosts.
func (s *Service) authorizeCurrent(ctx context.Context, access api.Access) error {
	if err := s.authorize(ctx, access); err != nil {
		return err
	}
	return s.peers.CatchUp(ctx)
}
