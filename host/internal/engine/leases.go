package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/lease"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

var errCallEnded = errors.New("the tool's call has ended")

// Leases describes those of a run and of the runs below it. It wakes none of them.
func (e *Engine) Leases(ctx context.Context, head *run.Head) (api.Leases, error) {
	t, err := e.owned(ctx, &head.Origin)
	switch {
	case err != nil:
		return api.Leases{}, err
	case t != nil:
		return store.Await(ctx, e.Store, func() (api.Leases, error) {
			t.mu.Lock()
			defer t.mu.Unlock()
			return leasesOf(head.ID, t.members), nil
		})
	case e.Peers == nil || head.State.Final():
		return leasesOf(head.ID, nil), nil
	}

	if term, _ := e.Peers.Term(); head.Owner != term.Host && head.Owner != "" {
		if list, err := e.Peers.Forward(ctx, head.Owner, cluster.RunRequest{Tenant: head.Tenant, ID: head.ID}); !errors.Is(err, cluster.ErrGone) {
			return list, err
		}
	}
	// The leases went with the last owner, and the revocations are in the heads.
	found, err := e.Store.Tree(ctx, head.Tenant, head.ID)
	var members []*member
	for _, u := range found.Unfinished() {
		members = append(members, newMember(u.Head, nil, 0, store.Term{}))
	}
	return leasesOf(head.ID, members), err
}

func leasesOf(top string, members []*member) api.Leases {
	list, within := api.Leases{Leases: []api.Lease{}, Revoked: []api.Revoked{}}, map[string]bool{}
	for _, m := range members {
		id := m.origin.ID
		if within[id] = id == top || within[m.origin.Parent]; !within[id] || m.state.State.Final() {
			continue
		}
		list.Leases = append(list.Leases, m.leases.List(id)...)
		for _, r := range m.state.Revoked {
			list.Revoked = append(list.Revoked, api.Revoked{Run: id, Resource: r})
		}
	}
	return list
}

// updateLeases follows each durable change of a run, before any of its effects. It needs t.mu.
func (m *member) updateLeases() {
	if m.leases.SetRevoked(m.state.Revoked); m.state.State.Final() {
		m.leases.Close()
	}
}

// take returns the lease that is in force, or else a new one if the embedder
// allows it. If vetted, the embedder has just allowed the call, and is asked
// only about a lease that replaces another.
func (e *Engine) take(m *member, terms lease.Terms, asked lease.Limits, vetted bool) (*lease.Lease, error) {
	limits := asked.Within(lease.Limits{Idle: time.Duration(e.Limits.LeaseIdle), Lifetime: time.Duration(e.Limits.LeaseLifetime)})
	held, lapsed := m.leases.Held(terms, limits)
	if held != nil {
		return held, nil
	}
	if o := &m.origin; e.Authorize != nil && (lapsed || !vetted) {
		ctx, cancel := context.WithTimeout(e.ctx, hookWait)
		defer cancel()
		access := api.Access{Caller: o.Caller(), Action: api.ActionEffect, Agent: o.Agent, RunID: o.ID, Thread: o.ThreadID(), Tool: terms.Tool}
		if !vetted {
			access.Resource = terms.Resource
		}
		if err := e.Authorize(ctx, access); err != nil {
			return nil, fmt.Errorf("not authorized: %w", err)
		}
	}
	return m.leases.Take(terms, limits)
}

// An ownLease is the host's, for one call of a run's provider or HTTP tool.
type ownLease struct{ inUse *lease.Lease }

// renew comes before each request that carries the secret, and reports whether that may go.
func (o *ownLease) renew(e *Engine, m *member, tool, secret string) bool {
	if secret == "" {
		return true
	}
	l, err := e.take(m, lease.Terms{Tool: tool, Resource: api.SecretResource(secret)}, lease.Limits{}, true)
	if err != nil || l.Begin() != nil {
		return false
	}
	o.end()
	o.inUse = l
	return true
}

func (o *ownLease) end() { o.inUse.End() }

// A lessor gives leases to one attempt at a call of a Go tool, whose intent is durable.
type lessor struct {
	engine *Engine
	run    *member
	call   run.ToolCall
	// live ends with the attempt.
	live context.Context
}

func (l lessor) lease(r api.Resource, idle, lifetime time.Duration) (*effect.Lease, error) {
	var held *lease.Lease
	_, err := l.reach(r)
	if err == nil {
		held, err = l.engine.take(l.run, l.terms(l.engine.Catalog.Current(), r), lease.Limits{Idle: idle, Lifetime: lifetime}, false)
	}
	if err != nil {
		return nil, effect.Rejection(l.run.redactor(), err)
	}
	return &effect.Lease{
		Call: l.live, End: held.End, Redactor: l.run.redactor, Once: l.call.Class == run.Once, MaxReply: int64(l.engine.Limits.ToolResult),
		Begin: func() (effect.Reach, error) {
			reach, err := l.reach(r)
			if err == nil {
				err = held.Begin()
			}
			return reach, err
		},
	}, nil
}

// reach checks every grant and looks the secret up afresh, so that a withdrawal holds at once.
func (l lessor) reach(r api.Resource) (effect.Reach, error) {
	m, tool, grants := l.run, l.call.Tool, l.engine.Catalog.Current()
	switch withdrawn := grants.Withdrawn(&m.origin, m.plan, tool); {
	case l.live.Err() != nil:
		return effect.Reach{}, errCallEnded
	case !slices.Contains(grants.Tools[tool].Leases, r):
		return effect.Reach{}, fmt.Errorf("tool %q may not lease %q; list it in the Secrets or Services of its ToolSpec", tool, r)
	case l.engine.sealed(&m.origin):
		return effect.Reach{}, errors.New("the run's agent is sealed")
	case withdrawn != "":
		return effect.Reach{}, errors.New(withdrawn)
	}
	// The config may have given the service another secret since the lease was taken.
	if err := m.leases.Allows(l.terms(grants, r)); err != nil {
		return effect.Reach{}, err
	}
	return grants.Reach(m.origin.Caller(), r)
}

func (l lessor) terms(grants *catalog.Catalog, r api.Resource) lease.Terms {
	return lease.Terms{Tool: l.call.Tool, Resource: r, Secret: grants.SecretBehind(r)}
}
