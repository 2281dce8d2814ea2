package query

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

const (
	defaultLimit = 50
	maxLimit     = 500
	// maxExamined bounds the work of one page, however few runs match.
	maxExamined = 20_000
)

// List returns a page of the caller's runs, newest first, leaving out those that may refuses.
func (q *Reader) List(ctx context.Context, by api.Caller, f api.Filter, may func(*run.Head) bool) (api.RunPage, error) {
	sel, err := q.selection(by, f)
	if err != nil {
		return api.RunPage{}, err
	}
	page := api.RunPage{Runs: []api.Run{}}
	var previous string
	var examined, size int
	for head, err := range q.Store.Heads(ctx, sel) {
		if err != nil {
			return api.RunPage{}, err
		}
		matches := visible(by, head) && cmp.Or(f.Agent, head.Agent) == head.Agent && cmp.Or(f.State, head.State) == head.State && may(head)
		full := len(page.Runs) == cmp.Or(f.Limit, defaultLimit) || size > maxPageBytes
		if examined++; matches && full || examined > maxExamined {
			page.NextCursor = q.cursor(by, f, previous)
			break
		}
		previous = head.ID
		if !matches {
			continue
		}
		switch view, err := q.View(ctx, &store.Commit{Head: *head}); {
		case err == nil:
			page.Runs, size = append(page.Runs, view), size+len(view.Output)
		case api.CodeOf(err) != api.CodeRecordDamaged:
			return api.RunPage{}, err
		}
	}
	return page, nil
}

func (q *Reader) selection(by api.Caller, f api.Filter) (store.Selection, error) {
	sel := store.Selection{Tenant: by.Tenant, State: f.State}
	if by.Role == api.RoleClient {
		sel.Subject = by.Subject
	}
	sel.Before, _, _ = strings.Cut(f.Cursor, ".")
	states := []api.State{api.Queued, api.Running, api.Waiting, api.Paused, api.Unknown, api.Succeeded, api.Failed, api.Cancelled}
	switch {
	case f.Limit < 0 || f.Limit > maxLimit:
		return sel, api.Errorf(api.CodeInvalidRequest, "the limit must be from 1 to %d", maxLimit)
	case f.State != "" && !slices.Contains(states, f.State):
		return sel, api.Errorf(api.CodeInvalidRequest, "the state must be one of %v", states)
	case f.Cursor != "" && !hmac.Equal([]byte(f.Cursor), []byte(q.cursor(by, f, sel.Before))):
		return sel, api.Errorf(api.CodeInvalidRequest, "the cursor is not from this caller and filter; start the list again without it")
	}
	return sel, nil
}

// cursor is bound to its caller and filter, so that a mix-up is an error and not a silent gap.
func (q *Reader) cursor(by api.Caller, f api.Filter, id string) string {
	return id + "." + hex.EncodeToString(q.Store.Digest("cursor", by.Tenant, by.Subject, f.Agent, string(f.State), id)[:8])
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
