package sandbox

import (
	"context"
	"fmt"
	"time"
)

// A watchdog decides when an instance must stop. Once stopped, for whatever
// cause, the instance never runs again.
//
// It needs no timer or goroutine: package rewrite has made the guest yield
// every millisecond or so, and check then runs on the guest's own goroutine.
type watchdog struct {
	// ctx is what guest code runs under. Its cause is the first reason given.
	ctx  context.Context
	stop context.CancelCauseFunc

	limit    time.Duration
	deadline time.Time
}

func newWatchdog(parent context.Context, limit time.Duration) *watchdog {
	w := &watchdog{limit: limit}
	w.ctx, w.stop = context.WithCancelCause(parent)
	return w
}

// arm gives the guest time to run.
func (w *watchdog) arm(left time.Duration) { w.deadline = time.Now().Add(left) }

// timeLeft stops the instance if there is none.
func (w *watchdog) timeLeft() time.Duration {
	left := time.Until(w.deadline)
	if left <= 0 {
		w.stop(fmt.Errorf("it ran for longer than limits.plugin_call (%v)", w.limit))
	}
	return left
}

// err says why the instance was stopped, or is nil.
func (w *watchdog) err() error {
	if w.ctx.Err() == nil {
		return nil
	}
	return context.Cause(w.ctx)
}

// abort stops the instance from inside a host function. It does not return:
// wazero recovers the panic and ends the guest's call.
func (w *watchdog) abort(cause error) {
	w.stop(cause)
	panic(cause)
}

// check is WASI's sched_yield.
func (w *watchdog) check() {
	w.timeLeft()
	if err := w.err(); err != nil {
		w.abort(err)
	}
}

// sleep is WASI's sleep. As after any call to the host, check comes next.
func (w *watchdog) sleep(nanoseconds int64) {
	select {
	case <-time.After(min(time.Duration(nanoseconds), w.timeLeft())):
	case <-w.ctx.Done():
	}
}
