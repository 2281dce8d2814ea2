package steps

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

// A route says where a step's requests go, and what happens while one is under way.
type route struct {
	spread []*instance // if set, these take the requests in turn
	turn   atomic.Uint64
	limit  time.Duration // if set, it bounds the step's waits in place of the patience
	// meanwhile is due once the next request is sent.
	meanwhile func(context.Context) error
}

// led plays a step as its [lead] says. One that names no copy speaks of the first that is serving.
func (w *World) led(ctx context.Context, text string, play func(context.Context) error) error {
	if !w.needs.cluster {
		return play(ctx)
	}
	text, timed := strings.CutPrefix(text, "within the takeover time, ")
	if w.limit = 0; timed {
		w.limit = w.config.Takeover
	}
	serving := w.serving()
	if len(serving) > 0 {
		w.instance = serving[0]
	}
	step := func() error { return play(ctx) }
	switch where, _, _ := strings.Cut(text, ", "); {
	case strings.HasPrefix(where, "on copy "):
		c, err := w.copy(number(strings.TrimPrefix(where, "on copy "), 0))
		if err != nil {
			return err
		}
		return w.onEach([]*instance{c}, step)
	case where == "on every copy":
		return w.onEach(serving, step)
	case where == "across the copies":
		w.spread = serving
		defer func() { w.spread = nil }()
	}
	return step()
}

// onEach makes each of the copies in turn the one that steps speak of.
func (w *World) onEach(copies []*instance, do func() error) error {
	if len(copies) == 0 {
		return kitErrorf("no copy is serving")
	}
	defer func(c *instance, spread []*instance) { w.instance, w.spread = c, spread }(w.instance, w.spread)
	w.spread = nil
	for _, w.instance = range copies {
		if err := do(); err != nil {
			return w.about(w.instance, err)
		}
	}
	return nil
}

// at does something now or, if a step says when, once the next request is
// under way. That must be the only request of its step.
func (w *World) at(ctx context.Context, when string, do func(context.Context) error) error {
	if when == "" {
		return do(ctx)
	}
	w.meanwhile = do
	return nil
}

// exchange sends a request where the route says.
func (w *World) exchange(ctx context.Context, r client.Request) (*client.Reply, error) {
	to := w.instance
	if len(w.spread) > 0 {
		to = w.spread[w.turn.Add(1)%uint64(len(w.spread))]
	}
	due := w.meanwhile
	if due == nil {
		return to.client.Do(ctx, r)
	}
	w.meanwhile = nil
	var dueErr error
	r.Sent = func() {
		// The barrier gives the request time to be taken up.
		if dueErr = w.Barrier(ctx); dueErr == nil {
			dueErr = due(ctx)
		}
		if dueErr != nil {
			dueErr = fmt.Errorf("while %s was under way: %w", r, dueErr)
		}
	}
	reply, err := to.client.Do(ctx, r)
	return reply, cmp.Or(dueErr, err)
}
