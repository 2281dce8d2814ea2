package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// List returns a page of the caller's runs, newest first, leaving out those that may refuses.
func (q *Reader) List(ctx context.Context, by api.Caller, f api.Filter, may func(*run.Head) bool) (api.RunPage, error) {
	sel := store.Selection{Tenant: by.Tenant, Subject: ownOnly(by), State: f.State, Parent: f.Parent}
	states := []api.State{api.Queued, api.Running, api.Waiting, api.Paused, api.Unknown, api.Succeeded, api.Failed, api.Cancelled}
	switch {
	case f.State != "" && !slices.Contains(states, f.State):
		return api.RunPage{}, api.Errorf(api.CodeInvalidRequest, "the state must be one of %v", states)
	case f.Parent != "" && len(f.Parent) != run.IDLength:
		return api.RunPage{}, api.Errorf(api.CodeInvalidRequest, "the parent must be a run's id")
	case f.Thread != "":
		t, err := q.Thread(ctx, by, f.Thread)
		if err != nil {
			return api.RunPage{}, err
		}
		sel.Thread = t.ID
	}
	p, err := q.newPager(by, f.Limit, f.Cursor, "runs", f.Agent, string(f.State), sel.Thread, f.Parent)
	if err != nil {
		return api.RunPage{}, err
	}
	sel.Before = p.position

	page, size := api.RunPage{Runs: []api.Run{}}, 0
	for h, err := range q.Store.Heads(ctx, sel) {
		if err != nil {
			return api.RunPage{}, err
		}
		matches := visible(by, h.Subject) && cmp.Or(f.Agent, h.Agent) == h.Agent && cmp.Or(f.State, h.State) == h.State &&
			cmp.Or(f.Parent, h.Parent) == h.Parent && cmp.Or(sel.Thread, h.Thread) == h.Thread && may(h)
		if page.NextCursor = p.next(sel.Position(h), matches && (len(page.Runs) == p.limit || size > maxPageBytes)); page.NextCursor != "" {
			break
		}
		if !matches {
			continue
		}
		switch view, err := q.View(ctx, &store.Commit{Head: *h}); {
		case err == nil:
			page.Runs, size = append(page.Runs, view), size+textSize(&view)
		case api.CodeOf(err) != api.CodeRecordDamaged:
			return api.RunPage{}, err
		}
	}
	return page, nil
}

func textSize(r *api.Run) int {
	size := len(r.Output)
	if r.Findings != nil {
		for _, f := range r.Findings.Accepted {
			size += len(f.Summary)
		}
	}
	return size
}

// ownOnly returns the subject that a caller's lists are held to, if any.
func ownOnly(by api.Caller) string {
	if by.Role == api.RoleClient {
		return by.Subject
	}
	return ""
}

// A Pending is a tracked run whose result has not reached its client.
type Pending struct {
	Run  api.Run
	Task string
}

// Pending returns the caller's newest pending runs of an agent, without their
// output, and how many more there are.
func (q *Reader) Pending(ctx context.Context, by api.Caller, agent string, may func(*run.Head) bool) (pending []Pending, omitted int, err error) {
	for head, err := range q.Store.Heads(ctx, store.Selection{Tenant: by.Tenant, Subject: by.Subject, PendingFor: agent}) {
		switch {
		case err != nil:
			return nil, 0, err
		case head.Subject != by.Subject || head.Agent != agent || !may(head):
			continue
		case len(pending) == defaultLimit:
			omitted++
			continue
		}
		p := Pending{Run: Summary(head)}
		for admitted, err := range q.Store.Events(ctx, head.ID, 0, 1) {
			if err != nil && api.CodeOf(err) != api.CodeRecordDamaged {
				return nil, 0, err
			}
			p.Task = excerpt(admitted.Text)
		}
		pending = append(pending, p)
	}
	return pending, omitted, nil
}

func excerpt(text string) string {
	const size = 200
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
