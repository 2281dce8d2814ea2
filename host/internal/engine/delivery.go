package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/backoff"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
)

const (
	// The pause between two attempts at a delivery doubles between these.
	minDeliveryPause = time.Second
	maxDeliveryPause = time.Hour
	// obstaclePause is how soon the embedder is asked again, if the catalog does not change.
	obstaclePause = time.Minute
)

// deliverResult sends a run's result to its client until that is acknowledged
// or abandoned, or ctx ends.
func (e *Engine) deliverResult(ctx context.Context, t *tree, m *member) {
	var noted string
	for ctx.Err() == nil {
		grants := e.Catalog.Current()
		pause, retry := obstaclePause, grants.Replaced()
		if obstacle := e.deliveryObstacle(grants, &m.origin); obstacle == "" {
			pause, retry, noted = e.attemptDelivery(t, m, grants), nil, ""
		} else if obstacle != noted {
			e.report(t, m, run.DeliveryEnded{Reason: obstacle})
			noted = obstacle
		}
		select {
		case <-time.After(pause):
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// deliveryObstacle checks authority afresh, since a delivery releases output.
func (e *Engine) deliveryObstacle(grants *catalog.Catalog, o *run.Origin) string {
	if grants.Adapters[o.Mount].Deliver == nil {
		return fmt.Sprintf("adapter %q no longer has a URL to deliver to", o.Mount)
	}
	if withdrawn := grants.CallerWithdrawn(o); withdrawn != "" || e.Authorize == nil {
		return withdrawn
	}
	ctx, cancel := context.WithTimeout(e.ctx, hookWait)
	defer cancel()
	if err := e.Authorize(ctx, api.Access{Caller: o.Caller(), Action: api.ActionRead, Agent: o.Agent, RunID: o.ID, Thread: o.ThreadID()}); err != nil {
		return grants.Secrets.MaskFor(o.Tenant, "not authorized: "+err.Error())
	}
	return ""
}

// attemptDelivery commits an intent, sends, and returns the pause before the next attempt.
func (e *Engine) attemptDelivery(t *tree, m *member, grants *catalog.Catalog) time.Duration {
	adapter := grants.Adapters[m.origin.Mount]
	if !adapter.Plugin.Retain() {
		return 0
	}
	defer adapter.Plugin.Release()

	var parcel run.Parcel
	if err := e.deliver(t, m.origin.ID, run.Deliver{Parcel: &parcel}); err != nil || parcel.ReplyTo == "" {
		return minDeliveryPause
	}
	delivery := effect.Delivery{
		Adapter: adapter.Plugin, To: adapter.Deliver, Tenant: m.origin.Tenant, Redactor: m.redactor(),
		Parcel: &abi.Deliver{Key: m.origin.DeliveryKey(), ReplyTo: parcel.ReplyTo, Run: catalog.RunOf(parcel.Run)},
		// As in mayStillSend. After any change of config, the next attempt looks at it all again.
		MayStillSend: func() bool { return e.owns(m, e.Peers.Likely) && !e.sealed(&m.origin) && e.Catalog.Current() == grants },
	}
	outcome := delivery.Send(e.ctx)
	if e.ctx.Err() == nil {
		e.report(t, m, run.DeliveryEnded(outcome))
	}
	if !delivery.MayStillSend() {
		return minDeliveryPause
	}
	return backoff.Pause(minDeliveryPause, maxDeliveryPause, parcel.Run.Delivery.Attempts-1)
}
