package service

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/engine"
)

// Stats are the host's figures, for all tenants together.
type Stats struct {
	Runs engine.Stats
	Room admit.RoomStats
	// Cluster and TakenOver are zero for a ledger that is not shared.
	Cluster   cluster.Stats
	TakenOver int64
	// StorageWorks is false while writes are refused.
	StorageWorks bool
}

// Stats is for an admin alone, since even a sum tells one tenant what the others do.
func (s *Service) Stats(ctx context.Context, by api.Caller) (Stats, error) {
	if by.Role != api.RoleAdmin {
		return Stats{}, api.Errorf(api.CodeForbidden, "to read the metrics takes the role admin")
	}
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionMetrics}); err != nil {
		return Stats{}, err
	}
	stats := Stats{Runs: s.engine.Stats(), Room: s.admitter.Room.Stats(), StorageWorks: s.opts.Store.Err() == nil}
	stats.Cluster, stats.TakenOver = s.Cluster()
	return stats, nil
}
