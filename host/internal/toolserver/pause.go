package toolserver

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/host/internal/backoff"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

// A retry counts the failures of something that is tried without end.
type retry struct{ failures int }

// wait pauses after the end of what began at the given time. If that lasted, the
// earlier failures are forgotten.
func (r *retry) wait(ctx context.Context, began time.Time) {
	if time.Since(began) > longestPause {
		r.failures = 0
	}
	sleep(ctx.Done(), backoff.Pause(firstPause, longestPause, r.failures))
	r.failures++
}

// sleep waits for d, or until wake is closed.
func sleep(wake <-chan struct{}, d time.Duration) {
	select {
	case <-wake:
	case <-time.After(d):
	}
}
