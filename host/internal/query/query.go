// Package query reads runs and threads, and waits for runs. It knows nothing of the engine,
// so no read can admit, wake or dispatch anything, and all that it shows is durable.
package query

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Reader is safe for concurrent use.
type Reader struct {
	Store *store.Store
	// Closing ends every wait when it is closed.
	Closing <-chan struct{}
}

// Latest reads a run as it now is. A run that the caller may not see is not found.
func (q *Reader) Latest(ctx context.Context, by api.Caller, id string) (*store.Commit, error) {
	head, err := q.Store.Head(ctx, by.Tenant, id)
	if err != nil {
		return nil, err
	}
	if head == nil {
		gone, err := q.Tombstone(ctx, by, id)
		if err != nil {
			return nil, err
		}
		return nil, gone.Err(id)
	}
	if !visible(by, head.Subject) {
		return nil, ErrNotFound()
	}
	return &store.Commit{Head: *head}, nil
}

// Tombstone reads what stays of a run that is gone. One that the caller could not have seen is not found.
func (q *Reader) Tombstone(ctx context.Context, by api.Caller, id string) (*store.RunTombstone, error) {
	gone, err := q.Store.TombstoneFor(ctx, by.Tenant, id)
	if err == nil && (gone == nil || gone.Tenant != by.Tenant || !visible(by, gone.Subject)) {
		return nil, ErrNotFound()
	}
	return gone, err
}

// ErrNotFound is the one answer for a run that does not exist and a run that is another's.
func ErrNotFound() error {
	return api.Errorf(api.CodeRunNotFound, "there is no such run; check its id, and that it belongs to you")
}

func visible(by api.Caller, owner string) bool {
	return by.Role != api.RoleClient || owner == by.Subject
}

// Wait follows a run from a commit that was read after the watch began, until
// the run is neither queued nor running or the time is up.
func (q *Reader) Wait(ctx context.Context, watch *store.Watch, last *store.Commit, limit time.Duration) (*store.Commit, error) {
	if limit <= 0 || !last.Head.State.Active() {
		return last, nil
	}
	watch.From(&last.Head)
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for last.Head.State.Active() {
		select {
		case next := <-watch.C:
			if next.Err != nil {
				return nil, next.Err
			}
			if next.Head.Offset > last.Head.Offset {
				last = next
			}
		case <-timer.C:
			return last, nil
		case <-q.Closing:
			return last, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return last, nil
}

// events yields a run's events in (after, upTo]. It reads the ledger only if
// the commit in hand does not have them.
func (q *Reader) events(ctx context.Context, c *store.Commit, after, upTo int64) iter.Seq2[run.Event, error] {
	if len(c.Events) == 0 || c.Events[0].Offset > after+1 {
		return q.Store.Events(ctx, c.Head.ID, after, upTo)
	}
	return func(yield func(run.Event, error) bool) {
		for _, e := range c.Events {
			if after < e.Offset && e.Offset <= upTo && !yield(e, nil) {
				return
			}
		}
	}
}

// shortTail is the events from a run's output to its end, if the model's reply came whole: the text, the
// reply and the success. One commit then has them all, and a read of that can share a get with others.
const shortTail = 3

// View returns a run as the API shows it, with all that its events hold.
func (q *Reader) View(ctx context.Context, c *store.Commit) (api.Run, error) {
	h, view := &c.Head, c.Head.View()
	if len(c.Events) == 0 && h.OutputTo > h.OutputFrom && h.Offset-h.OutputFrom <= shortTail {
		// If it fails, so does the scan, which says more.
		events, _ := q.Store.LastEvents(ctx, h)
		c = &store.Commit{Head: *h, Events: events}
	}
	var output strings.Builder
	for e, err := range q.events(ctx, c, h.OutputFrom, h.OutputTo) {
		if err != nil {
			return api.Run{}, err
		}
		if e.Type == api.EventText {
			output.WriteString(e.Text)
		}
	}
	view.Output = output.String()

	if h.QuestionAt > 0 {
		e, err := q.event(ctx, c, h.QuestionAt)
		if err != nil {
			return api.Run{}, err
		}
		view.Question = &api.Question{ID: e.Key, Run: e.Run, Text: e.Text}
	}
	for _, offset := range h.FindingsAt {
		e, err := q.event(ctx, c, offset)
		if err != nil {
			return api.Run{}, err
		}
		view.Findings = withFindings(view.Findings, e.Findings)
	}
	if view.Findings != nil {
		view.Findings.AcceptedOmitted, view.Findings.RefusedOmitted = h.FindingsOmitted, h.RefusalsOmitted
	}
	if h.State.Final() {
		below, err := q.unknownBelow(ctx, h)
		if err != nil {
			return api.Run{}, err
		}
		view.UnknownEffects = append(view.UnknownEffects, below...)
	}
	return view, nil
}

// unknownBelow goes by the children's own heads, since a late result changes only those.
func (q *Reader) unknownBelow(ctx context.Context, h *run.Head) (effects []api.Effect, _ error) {
	for _, id := range h.InDoubt {
		child, err := q.Store.Head(ctx, h.Tenant, id)
		if child == nil && err == nil {
			err = q.Store.Gone(ctx, h.ID)
		}
		if err != nil {
			return nil, err
		}
		if child != nil {
			effects = append(effects, child.View().UnknownEffects...)
		}
	}
	return effects, nil
}

func (q *Reader) event(ctx context.Context, c *store.Commit, offset int64) (e run.Event, err error) {
	for e, err = range q.events(ctx, c, offset-1, offset) {
		break
	}
	return e, err
}

func withFindings(all *api.Findings, more *run.Findings) *api.Findings {
	if more == nil {
		return all
	}
	if all == nil {
		all = &api.Findings{Accepted: []api.Finding{}, AcceptedOmitted: more.AcceptedOmitted, RefusedOmitted: more.RefusedOmitted}
	}
	for _, f := range more.Accepted {
		all.Accepted = append(all.Accepted, api.Finding(f))
	}
	for _, r := range more.Refused {
		all.Refused = append(all.Refused, api.RefusedFinding(r))
	}
	return all
}
