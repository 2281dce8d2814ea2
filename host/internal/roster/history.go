package roster

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// ForkWith names a fork that can still run and has a thread's run in its
// history, or returns "". If the thread was deleted before the call, no later
// fork will have it: see [Roster.checkHistory].
func (r *Roster) ForkWith(ctx context.Context, tenant, thread string, seq int) (fork string, _ error) {
	unlock, err := r.store.Lock(ctx, &r.naming, tenant)
	if err != nil {
		return "", err
	}
	defer unlock()
	r.mu.RLock()
	defer r.mu.RUnlock()
	has := func(span run.Span) bool { return span.Thread == thread && span.Runs >= seq }
	for _, f := range r.forks {
		if f.Tenant != tenant || !slices.ContainsFunc(f.Past, has) || fork != "" && fork < f.Name {
			continue
		}
		if _, sealed := r.seals.Find(tenant, f.Name, f.Lineage); !sealed {
			fork = f.Name
		}
	}
	return fork, nil
}

// checkHistory refuses a thread that was deleted after the caller read it, since its runs
// may be gone. It needs the tenant's naming lock. That does not hold other hosts, so on a
// shared ledger it returns the thread, for the commit to check.
func (r *Roster) checkHistory(ctx context.Context, tenant string, history run.Span) (*store.Thread, error) {
	t, err := r.store.Thread(ctx, tenant, history.Thread)
	switch {
	case t != nil && t.Deleted:
		return nil, api.Errorf(api.CodeThreadNotFound, "that thread has just been deleted; fork with another, or with none")
	case !r.store.Shared():
		return nil, err
	}
	return t, err
}
