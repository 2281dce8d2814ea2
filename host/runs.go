package host

import (
	"context"
	"errors"
	"iter"
	"math"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/service"
)

// Submit admits a run, and returns once that is durable. If the key was
// admitted before, it returns that run as it now is, with Replayed set.
func (c *Client) Submit(ctx context.Context, sub api.Submission) (api.Run, error) {
	run, err := c.host.service.Submit(ctx, c.caller, sub, service.SubmitOptions{})
	return run, c.public(err)
}

// Get returns a run as it now is.
func (c *Client) Get(ctx context.Context, id string) (api.Run, error) {
	run, err := c.host.service.Get(ctx, c.caller, id, 0)
	return run, c.public(err)
}

// Wait returns a run once it is neither queued nor running. A run that failed
// is no error here: look at its State.
func (c *Client) Wait(ctx context.Context, id string) (api.Run, error) {
	run, err := c.host.service.Get(ctx, c.caller, id, math.MaxInt64)
	if err == nil && run.State.Active() {
		return run, c.public(c.host.service.Ready())
	}
	return run, c.public(err)
}

// List returns a page of runs, newest first.
func (c *Client) List(ctx context.Context, f api.Filter) (api.RunPage, error) {
	page, err := c.host.service.List(ctx, c.caller, f)
	return page, c.public(err)
}

// Events yields a run's events after an offset, as they become durable, until
// the run is neither queued nor running. An error ends it.
func (c *Client) Events(ctx context.Context, id string, after int64) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		enough := errors.New("the loop has ended")
		err := c.host.service.Follow(ctx, c.caller, id, after, func(events []api.Event) error {
			for _, e := range events {
				if !yield(e, nil) {
					return enough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, enough) {
			yield(api.Event{}, c.public(err))
		}
	}
}

// Cancel ends a run and its children, and returns it. If it had ended otherwise, CancelTooLate is set.
func (c *Client) Cancel(ctx context.Context, id string) (api.Run, error) {
	run, err := c.host.service.Cancel(ctx, c.caller, id)
	return run, c.public(err)
}

// Pause stops a run and its children until [Client.Resume]. Tool calls in flight still finish.
func (c *Client) Pause(ctx context.Context, id string) (api.Run, error) {
	run, err := c.host.service.Pause(ctx, c.caller, id)
	return run, c.public(err)
}

// Resume lets a paused run go on. A waiting run goes on waiting. An operator's
// resume also lifts the revocations that the run, or one below it, is paused for.
func (c *Client) Resume(ctx context.Context, id string) (api.Run, error) {
	run, err := c.host.service.Resume(ctx, c.caller, id)
	return run, c.public(err)
}

// Answer gives a waiting run its answer, which goes to the run that asked.
func (c *Client) Answer(ctx context.Context, id string, a api.Answer) (api.Run, error) {
	run, err := c.host.service.Answer(ctx, c.caller, id, a)
	return run, c.public(err)
}

// Resolve records what became of a tool call that left its run unknown. It
// takes the operator role.
func (c *Client) Resolve(ctx context.Context, id string, r api.Resolution) (api.Run, error) {
	run, err := c.host.service.Resolve(ctx, c.caller, id, r)
	return run, c.public(err)
}

// Delete removes a finished run and its children for good. Its id and its key
// then answer [api.CodeRunExpired]. It is safe to repeat. While anything still
// needs the run, it is [api.CodeWrongState], with the reason.
func (c *Client) Delete(ctx context.Context, id string) (api.Deletion, error) {
	deletion, err := c.host.service.Delete(ctx, c.caller, id)
	return deletion, c.public(err)
}
