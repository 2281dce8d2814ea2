package service

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/retention"
)

// startRetention comes after recovery, so that the engine has every run that is not settled.
func (s *Service) startRetention() {
	s.retention = &retention.Keeper{
		Store: s.opts.Store, Engine: s.engine, Roster: s.roster, Threads: s.threads, Peers: s.peers,
		Periods: s.opts.Retention, Logger: s.opts.Logger,
	}
	// A host that may run nothing is there for inspection, and removes only what it is told to.
	if s.opts.Limits.RunningRuns == 0 {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		<-s.closing
		stop()
	}()
	go s.retention.Run(ctx)
}

// Delete removes a finished run and those below it, for good. It is safe to repeat.
func (s *Service) Delete(ctx context.Context, by api.Caller, id string) (api.Deletion, error) {
	access := api.Access{Caller: by, Action: api.ActionDelete, RunID: id}
	switch found, err := s.find(ctx, by, id); {
	case err == nil:
		access.Agent, access.Thread = found.Head.Agent, found.Head.ThreadID()
	case api.CodeOf(err) == api.CodeRunExpired:
		gone, err := s.reader.Tombstone(ctx, by, id)
		if err != nil {
			return api.Deletion{}, err
		}
		access.Agent, access.Thread = gone.Agent, gone.Thread
	default:
		return api.Deletion{}, err
	}
	if err := s.authorize(ctx, access); err != nil {
		return api.Deletion{}, err
	}
	if err := s.retention.Delete(ctx, by.Tenant, id, by.Subject); err != nil {
		return api.Deletion{}, err
	}
	gone, err := s.reader.Tombstone(ctx, by, id)
	if err != nil {
		return api.Deletion{}, err
	}
	return api.Deletion{ID: id, Agent: gone.Agent, By: gone.By, At: time.UnixMicro(gone.At).UTC()}, nil
}
