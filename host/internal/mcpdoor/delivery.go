package mcpdoor

import (
	"context"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// A result counts as collected only after it has been sent, so that a crash in
// between leaves it recoverable. The client may by then have asked what is
// pending, so that question first waits for the client's deliveries to end.
type deliveries struct {
	mu   sync.Mutex
	open map[chan struct{}]api.Caller
}

type delivery struct {
	run  api.Run
	done chan struct{}
}

// deliveryPatience bounds the wait for a delivery to a client that has stopped reading.
const deliveryPatience = 5 * time.Second

func (ds *deliveries) begin(to api.Caller, run api.Run) delivery {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.open == nil {
		ds.open = map[chan struct{}]api.Caller{}
	}
	d := delivery{run, make(chan struct{})}
	ds.open[d.done] = to
	return d
}

func (ds *deliveries) wait(ctx context.Context, to api.Caller) {
	var theirs []chan struct{}
	ds.mu.Lock()
	for done, caller := range ds.open {
		if caller == to {
			theirs = append(theirs, done)
		}
	}
	ds.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, deliveryPatience)
	defer cancel()
	for _, done := range theirs {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (x *exchange) finish(d delivery, sent bool) {
	if sent {
		// A client may hang up as soon as it has its result.
		if err := x.Service.Collect(context.WithoutCancel(x.Ctx), x.Caller, d.run); err != nil {
			x.Logger.Warn("a result was sent, but is still listed as pending", "run", d.run.ID, "error", err)
		}
	}
	x.deliveries.mu.Lock()
	defer x.deliveries.mu.Unlock()
	delete(x.deliveries.open, d.done)
	close(d.done)
}
