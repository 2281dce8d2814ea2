package service

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Get returns a run, after waiting up to the given time for it to stop.
func (s *Service) Get(ctx context.Context, by api.Caller, id string, wait time.Duration) (api.Run, error) {
	return s.get(ctx, by, id, wait, s.release)
}

// A viewer turns a commit into a caller's answer.
type viewer func(context.Context, api.Caller, *store.Commit) (api.Run, error)

func (s *Service) get(ctx context.Context, by api.Caller, id string, wait time.Duration, view viewer) (api.Run, error) {
	watch := s.opts.Store.Watch(id)
	defer watch.Close()
	last, err := s.find(ctx, by, id)
	if err != nil {
		return api.Run{}, err
	}
	if last, err = s.reader.Wait(ctx, watch, last, wait); err != nil {
		return api.Run{}, err
	}
	return view(ctx, by, last)
}

// List returns a page of the runs that the caller may read.
func (s *Service) List(ctx context.Context, by api.Caller, f api.Filter) (api.RunPage, error) {
	if err := checkCaller(by); err != nil {
		return api.RunPage{}, err
	}
	return s.reader.List(ctx, by, f, func(h *run.Head) bool { return s.mayRead(ctx, by, h) == nil })
}

// ListOwn is [Service.List] for the runs that the caller itself submitted, whatever its role.
func (s *Service) ListOwn(ctx context.Context, by api.Caller, f api.Filter) (api.RunPage, error) {
	if err := checkCaller(by); err != nil {
		return api.RunPage{}, err
	}
	asClient := api.Caller{Tenant: by.Tenant, Subject: by.Subject, Role: api.RoleClient}
	return s.reader.List(ctx, asClient, f, func(h *run.Head) bool { return h.Parent == "" && s.mayRead(ctx, by, h) == nil })
}

// Pending lists the caller's tracked runs of an agent that are not yet collected: those of one policy, if that is set.
func (s *Service) Pending(ctx context.Context, by api.Caller, agent, policy string) (pending []query.Pending, omitted int, err error) {
	if err := checkCaller(by); err != nil {
		return nil, 0, err
	}
	return s.reader.Pending(ctx, by, agent, func(h *run.Head) bool {
		return (policy == "" || h.Policy == policy) && s.mayRead(ctx, by, h) == nil
	})
}

// Events returns a page of a run's events after an offset.
func (s *Service) Events(ctx context.Context, by api.Caller, id string, after int64) (api.EventPage, error) {
	last, err := s.find(ctx, by, id)
	if err == nil {
		err = s.mayRead(ctx, by, &last.Head)
	}
	if err != nil {
		return api.EventPage{}, err
	}
	return s.reader.Events(ctx, last, after)
}

// Follow calls emit with a run's events as they become durable, until the run
// stops. Its first call comes at once, and may have no events.
func (s *Service) Follow(ctx context.Context, by api.Caller, id string, after int64, emit func([]api.Event) error) error {
	watch := s.opts.Store.Watch(id)
	defer watch.Close()
	first, err := s.find(ctx, by, id)
	if err != nil {
		return err
	}
	return s.reader.Follow(ctx, watch, first, after, func(events []api.Event) error {
		if err := s.mayRead(ctx, by, &first.Head); err != nil {
			return err
		}
		return emit(events)
	})
}

func (s *Service) find(ctx context.Context, by api.Caller, id string) (*store.Commit, error) {
	if err := checkCaller(by); err != nil {
		return nil, err
	}
	return s.reader.Latest(ctx, by, id)
}

// release checks authority at the last moment, since it may have gone during a wait.
func (s *Service) release(ctx context.Context, by api.Caller, c *store.Commit) (api.Run, error) {
	if err := s.mayRead(ctx, by, &c.Head); err != nil {
		return api.Run{}, err
	}
	return s.reader.View(ctx, c)
}

func (s *Service) mayRead(ctx context.Context, by api.Caller, h *run.Head) error {
	return s.authorize(ctx, api.Access{Caller: by, Action: api.ActionRead, Agent: h.Agent, RunID: h.ID, Thread: h.ThreadID()})
}
