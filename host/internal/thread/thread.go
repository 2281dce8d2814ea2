// Package thread puts runs in line, and carries out commands on the line. It
// starts nothing: the engine runs a thread's runs in their order.
package thread

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/engine"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Keeper is safe for concurrent use.
type Keeper struct {
	Store   *store.Store
	Engine  *engine.Engine
	Secrets *redact.Source
	// MaxQueue is limits.thread_queue.
	MaxQueue int

	// A thread's lock spares its requests a race. It is the check in each commit
	// that keeps the record whole.
	locks keylock.Locks
}

// Join gives a run that is about to be admitted the next place in a thread, which
// it begins if the name is new. The caller commits the thread with the run, and then unlocks.
func (k *Keeper) Join(ctx context.Context, o *run.Origin, idOrName string, requireIdle bool) (t *store.Thread, unlock func(), err error) {
	if t, unlock, err = k.open(ctx, o.Caller(), o.Agent, idOrName); err != nil {
		return nil, nil, err
	}
	if err := k.checkRoom(ctx, t, requireIdle); err != nil {
		unlock()
		return nil, nil, err
	}
	if t.Runs > 0 {
		o.Past = append(slices.Clip(o.Past), run.Span{Thread: t.ID, Runs: t.Runs})
	}
	t.Runs, t.Interrupted, t.UpdatedAt = t.Runs+1, "", time.Now().UnixMicro()
	o.Thread, o.Seq = t.ID, t.Runs
	return t, unlock, nil
}

func (k *Keeper) checkRoom(ctx context.Context, t *store.Thread, requireIdle bool) error {
	if t.Archived {
		return api.Errorf(api.CodeThreadArchived, "the thread is archived; unarchive it, or begin another")
	}
	open, err := k.Store.OpenRuns(ctx, t)
	switch t.Idle = len(open) == 0; {
	case err != nil:
		return err
	case requireIdle && len(open) > 0:
		return api.Errorf(api.CodeThreadBusy, "the thread is busy with %s; send the same request again when that has ended", open[0])
	case len(open) > k.MaxQueue:
		return api.Errorf(api.CodeOverloaded, "%d runs wait in the thread (limits.thread_queue); try again when some have ended", k.MaxQueue)
	}
	return nil
}

// Moved reports whether a thread's record has changed since it was read.
func (k *Keeper) Moved(ctx context.Context, t *store.Thread) bool {
	now, err := k.Store.Thread(ctx, t.Tenant, t.ID)
	return err != nil || now != nil && now.Version != t.Version
}

// Create begins a thread with no runs. It reports false if the caller had one of that name.
func (k *Keeper) Create(ctx context.Context, by api.Caller, n api.NewThread) (t *store.Thread, created bool, err error) {
	if n.Name == "" {
		n.Name = strings.ToLower(rand.Text())
	} else if strings.HasPrefix(n.Name, store.ThreadIDPrefix) {
		return nil, false, api.Errorf(api.CodeInvalidRequest, "only a thread's id begins with %q; choose another name", store.ThreadIDPrefix)
	}
	err = untilNoConflict(func() error {
		var unlock func()
		if t, unlock, err = k.open(ctx, by, n.Agent, n.Name); err != nil {
			return err
		}
		defer unlock()
		if created = t.Version == 0; !created {
			return nil
		}
		t.Title = n.Title
		return k.save(ctx, t)
	})
	return t, created, err
}

// open locks a thread for its own subject to add to. If the name is new, the thread has no Version.
func (k *Keeper) open(ctx context.Context, by api.Caller, agent, idOrName string) (t *store.Thread, unlock func(), err error) {
	id := k.Store.ThreadID(by.Tenant, by.Subject, idOrName)
	if t, unlock, err = k.lock(ctx, by.Tenant, id); err != nil {
		return nil, nil, err
	}
	switch {
	case t == nil && id != idOrName:
		now := time.Now().UnixMicro()
		t, err = &store.Thread{ID: id, Tenant: by.Tenant, Subject: by.Subject, Name: idOrName, Agent: agent, CreatedAt: now, UpdatedAt: now}, k.checkName(by.Tenant, idOrName)
	case t == nil || t.Subject != by.Subject && by.Role == api.RoleClient:
		err = query.ErrThreadNotFound()
	case t.Deleted:
		err = query.ErrThreadDeleted()
	case t.Subject != by.Subject:
		err = api.Errorf(api.CodeForbidden, "only %q, who began the thread, may add to it; to go on from its history, fork its agent with it", t.Subject)
	case t.Agent != agent:
		err = api.Errorf(api.CodeInvalidRequest, "that thread is agent %q's; name that agent, or another thread", t.Agent)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return t, unlock, nil
}

func (k *Keeper) checkName(tenant, thread string) error {
	// A name is stored as it is, so masking it is no option.
	if _, masked := k.Secrets.For(tenant).Text(thread); masked > 0 {
		return api.Errorf(api.CodeInvalidRequest, "the thread's name holds a secret; choose another")
	}
	if err := name.Check("thread", thread); err != nil {
		return api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	return nil
}

func (k *Keeper) lock(ctx context.Context, tenant, id string) (t *store.Thread, unlock func(), err error) {
	if unlock, err = k.locks.Lock(ctx, tenant+"/"+id); err != nil {
		return nil, nil, err
	}
	if t, err = k.Store.Thread(ctx, tenant, id); err != nil {
		unlock()
		return nil, nil, err
	}
	return t, unlock, nil
}

func (k *Keeper) save(ctx context.Context, t *store.Thread) error {
	// The commit may outlast the wait, so it gets a copy.
	saved := *t
	return k.Store.Do(ctx, func() error { return k.Store.SaveThread(&saved) })
}
