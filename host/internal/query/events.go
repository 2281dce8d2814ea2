package query

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A page of events or runs ends once it passes these.
const (
	maxPageEvents = 10_000
	maxPageBytes  = 4 << 20
)

// Events returns a page of the events after an offset, up to the commit's last.
func (q *Reader) Events(ctx context.Context, c *store.Commit, after int64) (api.EventPage, error) {
	if after < 0 || after > c.Head.Offset {
		return api.EventPage{}, api.Errorf(api.CodeInvalidRequest, "the run has %d events, so the offset must be from 0 to %[1]d", c.Head.Offset)
	}
	page, size := api.EventPage{Events: []api.Event{}}, 0
	for e, err := range q.events(ctx, c, after, c.Head.Offset) {
		if err != nil {
			return api.EventPage{}, err
		}
		if page.More = len(page.Events) == maxPageEvents || size > maxPageBytes; page.More {
			break
		}
		size += len(e.Text)
		page.Events = append(page.Events, api.Event{
			Offset: e.Offset, Type: e.Type, At: time.UnixMicro(e.At).UTC(),
			Text: e.Text, Attempt: e.Attempt, Tool: e.Tool, Effect: e.Key, IsError: e.IsError,
			Decision: e.Decision, Note: e.Note, By: e.By, Error: e.Failure.Err(),
			Run: e.Run, Findings: withFindings(nil, e.Findings), Drift: e.Drift,
		})
	}
	return page, nil
}

// Follow calls emit with each stretch of events after an offset, until the run
// is neither queued nor running. The first stretch comes at once, and may be
// empty. The commit must have been read after the watch began.
func (q *Reader) Follow(ctx context.Context, watch *store.Watch, last *store.Commit, after int64, emit func([]api.Event) error) error {
	watch.From(&last.Head)
	for {
		page, err := q.Events(ctx, last, after)
		if err == nil {
			err = emit(page.Events)
		}
		if err != nil {
			return err
		}
		after += int64(len(page.Events))
		for last.Head.Offset == after {
			if !last.Head.State.Active() {
				return nil
			}
			select {
			case next := <-watch.C:
				if next.Err != nil {
					return next.Err
				}
				if next.Head.Offset > after {
					last = next
				}
			case <-q.Closing:
				return api.Errorf(api.CodeShuttingDown, "the host is shutting down; read on from offset %d when it is back", after)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}
