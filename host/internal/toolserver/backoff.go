package toolserver

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

// A backoff is a pause that doubles while something keeps failing.
type backoff struct{ last time.Duration }

// wait pauses after the end of what began at the given time. If that lasted, the
// earlier failures are forgotten.
func (b *backoff) wait(ctx context.Context, began time.Time) {
	if time.Since(began) > longestPause {
		b.last = 0
	}
	b.last = min(max(2*b.last, firstPause), longestPause)
	sleep(ctx.Done(), b.last-rand.N(b.last/4))
}

// sleep waits for d, or until wake is closed.
func sleep(wake <-chan struct{}, d time.Duration) {
	select {
	case <-wake:
	case <-time.After(d):
	}
}
