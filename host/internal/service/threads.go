package service

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/thread"
)

// CreateThread begins a thread. It reports false if the caller had one of that name.
func (s *Service) CreateThread(ctx context.Context, by api.Caller, n api.NewThread) (view api.Thread, created bool, err error) {
	if err := s.authorizeCurrent(ctx, api.Access{Caller: by, Action: api.ActionThread, Agent: n.Agent, Thread: s.threadID(by, n.Name)}); err != nil {
		return api.Thread{}, false, err
	}
	if _, err := s.roster.Active(by.Tenant, n.Agent); err != nil {
		return api.Thread{}, false, err
	}
	if n.Title, _, err = s.remark(by.Tenant, "title", n.Title); err != nil {
		return api.Thread{}, false, err
	}
	t, created, err := s.threads.Create(ctx, by, n)
	if err != nil {
		return api.Thread{}, false, err
	}
	view, err = s.reader.ViewThread(ctx, t)
	return view, created, err
}

// Thread returns a thread by its id, or by the name that the caller gave it.
func (s *Service) Thread(ctx context.Context, by api.Caller, idOrName string) (api.Thread, error) {
	t, err := s.findThread(ctx, by, idOrName, api.ActionRead)
	if err != nil {
		return api.Thread{}, err
	}
	return s.reader.ViewThread(ctx, t)
}

// ThreadName returns the name of the thread of a run that the caller has read.
func (s *Service) ThreadName(ctx context.Context, by api.Caller, id string) (string, error) {
	t, err := s.reader.ThreadOrTombstone(ctx, by, id)
	if err != nil {
		return "", err
	}
	return t.Name, nil
}

// Threads returns a page of the threads that the caller may read.
func (s *Service) Threads(ctx context.Context, by api.Caller, f api.ThreadFilter) (api.ThreadPage, error) {
	if err := checkCaller(by); err != nil {
		return api.ThreadPage{}, err
	}
	return s.reader.Threads(ctx, by, f, func(t *store.Thread) bool { return s.mayActOn(ctx, by, t, api.ActionRead) == nil })
}

// InterruptThread cancels the given run, or else the current one.
func (s *Service) InterruptThread(ctx context.Context, by api.Caller, idOrName, runID string) (api.Thread, error) {
	return s.command(ctx, by, idOrName, s.threads.Interrupt(by.Subject, runID), api.ActionCancel)
}

// StopThread cancels all of a thread's unfinished runs.
func (s *Service) StopThread(ctx context.Context, by api.Caller, idOrName string) (api.Thread, error) {
	return s.command(ctx, by, idOrName, s.threads.Stop(by.Subject), api.ActionCancel)
}

// ClearThreadQueue cancels the runs that wait behind the current one.
func (s *Service) ClearThreadQueue(ctx context.Context, by api.Caller, idOrName string) (api.Thread, error) {
	return s.command(ctx, by, idOrName, s.threads.ClearQueue(by.Subject), api.ActionCancel)
}

// RenameThread sets a thread's title.
func (s *Service) RenameThread(ctx context.Context, by api.Caller, idOrName, title string) (api.Thread, error) {
	if err := s.peers.CatchUp(ctx); err != nil {
		return api.Thread{}, err
	}
	title, _, err := s.remark(by.Tenant, "title", title)
	if err != nil {
		return api.Thread{}, err
	}
	return s.command(ctx, by, idOrName, s.threads.Rename(title), api.ActionThread)
}

// ArchiveThread closes a thread to new runs, and takes it off the list.
func (s *Service) ArchiveThread(ctx context.Context, by api.Caller, idOrName string) (api.Thread, error) {
	return s.command(ctx, by, idOrName, s.threads.Archive(true), api.ActionThread)
}

// UnarchiveThread undoes [Service.ArchiveThread].
func (s *Service) UnarchiveThread(ctx context.Context, by api.Caller, idOrName string) (api.Thread, error) {
	return s.command(ctx, by, idOrName, s.threads.Archive(false), api.ActionThread)
}

// DeleteThread stops a thread and removes it.
func (s *Service) DeleteThread(ctx context.Context, by api.Caller, idOrName string) (api.Thread, error) {
	if err := checkCaller(by); err != nil {
		return api.Thread{}, err
	}
	t, err := s.reader.ThreadOrTombstone(ctx, by, idOrName)
	if err == nil {
		err = s.mayActOn(ctx, by, t, api.ActionThread, api.ActionCancel)
	}
	if err == nil {
		t, err = s.threads.Do(ctx, t, s.threads.Delete(by.Subject))
	}
	if err != nil {
		return api.Thread{}, err
	}
	return s.reader.ViewThread(ctx, t)
}

func (s *Service) command(ctx context.Context, by api.Caller, idOrName string, command thread.Command, needs api.Action) (api.Thread, error) {
	t, err := s.findThread(ctx, by, idOrName, needs)
	if err == nil {
		t, err = s.threads.Do(ctx, t, command)
	}
	switch {
	case err != nil:
		return api.Thread{}, err
	case t.Deleted:
		return api.Thread{}, query.ErrThreadDeleted()
	}
	return s.reader.ViewThread(ctx, t)
}

func (s *Service) findThread(ctx context.Context, by api.Caller, idOrName string, needs api.Action) (*store.Thread, error) {
	if err := checkCaller(by); err != nil {
		return nil, err
	}
	t, err := s.reader.Thread(ctx, by, idOrName)
	if err != nil {
		return nil, err
	}
	return t, s.mayActOn(ctx, by, t, needs)
}

func (s *Service) mayActOn(ctx context.Context, by api.Caller, t *store.Thread, needs ...api.Action) error {
	for _, action := range needs {
		if err := s.authorize(ctx, api.Access{Caller: by, Action: action, Agent: t.Agent, Thread: t.ID}); err != nil {
			return err
		}
	}
	return nil
}

// threadID is for a request that may name no thread.
func (s *Service) threadID(by api.Caller, idOrName string) string {
	if idOrName == "" {
		return ""
	}
	return s.opts.Store.ThreadID(by.Tenant, by.Subject, idOrName)
}
