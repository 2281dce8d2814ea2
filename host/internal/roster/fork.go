package roster

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// maxLineage bounds the seals that each commit of a fork's run has to check.
const maxLineage = 16

// Fork gives an agent a second name in one tenant, with the history of a thread
// if the span names one. It reports false if that very fork exists already, so
// a request can be repeated safely.
func (r *Roster) Fork(ctx context.Context, by api.Caller, parent, child string, history run.Span) (created bool, err error) {
	if err := r.checkNewName(by.Tenant, "fork", child); err != nil {
		return false, err
	}
	// The work may outlast the wait for it.
	var made atomic.Bool
	err = r.name(ctx, by.Tenant, func() error {
		f, exists, err := r.planFork(by, parent, child, history)
		if err != nil || exists {
			return err
		}
		thread, err := r.checkHistory(ctx, by.Tenant, history)
		if err == nil {
			err = r.store.SaveFork(f, thread)
		}
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.forks[tenantName{by.Tenant, child}] = f
		made.Store(true)
		return nil
	})
	return made.Load(), err
}

func (r *Roster) planFork(by api.Caller, parent, child string, history run.Span) (f store.Fork, exists bool, err error) {
	from, err := r.Active(by.Tenant, parent)
	if err != nil {
		return f, false, err
	}
	f = store.Fork{
		Tenant: by.Tenant, Name: child, Lineage: append([]string{parent}, from.Info.Lineage...),
		Past: from.Past, Thread: history.Thread, By: by.Subject, At: time.Now().UnixMicro(),
	}
	if history.Runs > 0 {
		f.Past = append(slices.Clip(f.Past), history)
	}
	existing, isFork := r.fork(by.Tenant, child)
	_, sealed := r.seals.Find(by.Tenant, child, nil)
	switch {
	case slices.Equal(existing.Lineage, f.Lineage) && existing.Thread == f.Thread:
		return f, true, nil
	case isFork || sealed || r.catalog.Current().Serves(by.Tenant, child):
		return f, false, errTaken(child)
	case len(f.Lineage) > maxLineage:
		return f, false, api.Errorf(api.CodeTooLarge, "a chain of forks may be %d long at most; fork an earlier agent", maxLineage)
	}
	return f, false, nil
}

func (r *Roster) checkNewName(tenant, what, agent string) error {
	// A name is stored as it is, so masking it is no option.
	if _, masked := r.catalog.Current().Secrets.For(tenant).Text(agent); masked > 0 {
		return api.Errorf(api.CodeInvalidRequest, "the %s's name holds a secret; choose another", what)
	}
	if err := name.Check(what, agent); err != nil {
		return api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	if strings.HasPrefix(agent, "auto_") {
		return api.Errorf(api.CodeInvalidRequest, `names that begin with "auto_" are reserved; choose another`)
	}
	return nil
}

func errTaken(agent string) error {
	return api.Errorf(api.CodeNameTaken, "the name %q is in use, or was sealed; choose another", agent)
}
