package sandbox

import (
	"context"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
)

// interruptible makes guest code stop when the context of its call ends. The
// check is at the head of every loop, so recursion with no loop escapes it.
func interruptible(config wazero.RuntimeConfig) wazero.RuntimeConfig {
	return config.WithCloseOnContextDone(true)
}

// A watchdog decides when an instance must stop. Once stopped, for whatever
// cause, the instance never runs again.
type watchdog struct {
	// ctx is what guest code runs under. Its cause is the first reason given.
	ctx  context.Context
	stop context.CancelCauseFunc

	timer    *time.Timer
	limit    time.Duration
	deadline time.Time
}

func newWatchdog(parent context.Context, limit time.Duration) *watchdog {
	w := &watchdog{limit: limit}
	w.ctx, w.stop = context.WithCancelCause(parent)
	w.timer = time.AfterFunc(time.Hour, w.expire)
	w.timer.Stop() // until arm
	return w
}

func (w *watchdog) expire() {
	w.stop(fmt.Errorf("it ran for longer than limits.plugin_call (%v)", w.limit))
}

// arm stops the instance unless disarm follows within the given time.
func (w *watchdog) arm(left time.Duration) {
	w.deadline = time.Now().Add(left)
	w.timer.Reset(left)
}

// disarm returns the time that was left.
func (w *watchdog) disarm() time.Duration {
	left := time.Until(w.deadline)
	if !w.timer.Stop() || left <= 0 {
		w.expire() // The timer's own goroutine may not have got there yet.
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

// sleep is WASI's sleep.
func (w *watchdog) sleep(nanoseconds int64) {
	select {
	case <-time.After(time.Duration(nanoseconds)):
	case <-w.ctx.Done():
		w.abort(w.err())
	}
}
