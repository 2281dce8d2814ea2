package query

import (
	"cmp"
	"context"
	"slices"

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
	case f.Key != "":
		return q.byKey(ctx, by, f, may)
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
		case api.CodeOf(err) != api.CodeRecordDamaged && api.CodeOf(err) != api.CodeRunExpired:
			return api.RunPage{}, err
		}
	}
	return page, nil
}

// byKey lets a caller who lost the answer to a submission find its run, with no risk of starting it.
func (q *Reader) byKey(ctx context.Context, by api.Caller, f api.Filter, may func(*run.Head) bool) (api.RunPage, error) {
	page := api.RunPage{Runs: []api.Run{}}
	if f.Agent == "" || f != (api.Filter{Agent: f.Agent, Key: f.Key, Limit: f.Limit}) {
		return page, api.Errorf(api.CodeInvalidRequest, "to find a run by its idempotency key, give its agent and no other filter")
	}
	binding, err := q.Store.Binding(ctx, q.Store.SubmissionKey(by, f.Agent, f.Key))
	if err != nil || binding.RunID == "" {
		return page, err
	}
	found, err := q.Latest(ctx, by, binding.RunID)
	if err != nil || !may(&found.Head) {
		return page, err
	}
	view, err := q.View(ctx, found)
	page.Runs = append(page.Runs, view)
	return page, err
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
