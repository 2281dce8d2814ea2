package query

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Thread reads a thread by its id, or by the name that the caller gave it. One
// that is deleted, or that the caller may not see, is not found.
func (q *Reader) Thread(ctx context.Context, by api.Caller, idOrName string) (*store.Thread, error) {
	t, err := q.ThreadOrTombstone(ctx, by, idOrName)
	if err == nil && t.Deleted {
		return nil, ErrThreadDeleted()
	}
	return t, err
}

// ThreadOrTombstone is [Reader.Thread], but finds a deleted one too.
func (q *Reader) ThreadOrTombstone(ctx context.Context, by api.Caller, idOrName string) (*store.Thread, error) {
	t, err := q.Store.Thread(ctx, by.Tenant, q.Store.ThreadID(by.Tenant, by.Subject, idOrName))
	if err == nil && (t == nil || !visible(by, t.Subject)) {
		return nil, ErrThreadNotFound()
	}
	return t, err
}

// ErrThreadNotFound is the one answer for a thread that does not exist and a thread that is another's.
func ErrThreadNotFound() error {
	return api.Errorf(api.CodeThreadNotFound, "there is no such thread; check its id or name, and that it belongs to you")
}

// ErrThreadDeleted is the answer for a caller who could have seen the thread.
func ErrThreadDeleted() error {
	return api.Errorf(api.CodeThreadNotFound, "that thread was deleted, and its name is not used again; begin another")
}

// ViewThread returns a thread as the API shows it.
func (q *Reader) ViewThread(ctx context.Context, t *store.Thread) (api.Thread, error) {
	open, err := q.Store.OpenRuns(ctx, t)
	view := api.Thread{
		ID: t.ID, Name: t.Name, Title: t.Title, Agent: t.Agent, Subject: t.Subject, Archived: t.Archived, Deleted: t.Deleted, Runs: t.Runs,
		CreatedAt: time.UnixMicro(t.CreatedAt).UTC(), UpdatedAt: time.UnixMicro(t.UpdatedAt).UTC(),
	}
	if len(open) > 0 {
		view.Current, view.Queued = open[0], len(open)-1
	}
	return view, err
}

// Threads returns a page of the caller's threads, newest first, leaving out those that may refuses.
func (q *Reader) Threads(ctx context.Context, by api.Caller, f api.ThreadFilter, may func(*store.Thread) bool) (api.ThreadPage, error) {
	p, err := q.newPager(by, f.Limit, f.Cursor, "threads", f.Agent, strconv.FormatBool(f.Archived))
	if err != nil {
		return api.ThreadPage{}, err
	}
	page := api.ThreadPage{Threads: []api.Thread{}}
	for t, err := range q.Store.Threads(ctx, by.Tenant, ownOnly(by), p.position) {
		if err != nil {
			return api.ThreadPage{}, err
		}
		matches := visible(by, t.Subject) && !t.Deleted && t.Archived == f.Archived && cmp.Or(f.Agent, t.Agent) == t.Agent && may(t)
		if page.NextCursor = p.next(t.Position(), matches && len(page.Threads) == p.limit); page.NextCursor != "" {
			break
		}
		if matches {
			view, err := q.ViewThread(ctx, t)
			if err != nil {
				return api.ThreadPage{}, err
			}
			page.Threads = append(page.Threads, view)
		}
	}
	return page, nil
}
