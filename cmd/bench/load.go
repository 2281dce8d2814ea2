package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	manyCallers = 64
	textSize    = 1024
)

// A job is the unit of work: a key, and a text that one durable step must echo.
type job struct {
	key    [32]byte
	text   [textSize]byte
	replay bool // the key has been done before
}

// fill makes j the nth job of a series, so that a replay needs no record of the first time.
func (j *job) fill(series string, n int64) {
	seed := sha256.Sum256(binary.AppendVarint([]byte(series), n))
	hex.Encode(j.key[:], seed[:len(j.key)/2])
	// Random text does not compress. As one long word, it has the shape of no secret that Holdfast would mask.
	var random [textSize / 4 * 3]byte
	_, _ = mathrand.NewChaCha8(seed).Read(random[:]) // It cannot fail.
	base64.RawURLEncoding.Encode(j.text[:], random[:])
}

// A caller does one job at a time, and fails unless the reply is right.
type caller func(*job) error

// An engine does jobs.
type engine struct {
	// connect returns the ith caller, which lasts until ctx ends.
	connect func(ctx context.Context, i int) (caller, error)
	// steps counts the executions of the step, where that runs in this process.
	steps *atomic.Int64
}

// A load is a closed loop: each caller waits for its reply, and then sends the next job.
type load struct {
	callers  int
	duration time.Duration
	jobs     int64 // in place of a duration
	replay   bool  // of keys that are drawn from all those done so far
}

type timing struct {
	elapsed   time.Duration
	latencies []time.Duration
}

func (t timing) perSecond() float64 { return float64(len(t.latencies)) / t.elapsed.Seconds() }

func (t timing) milliseconds(percent float64) float64 {
	return 1000 * percentile(t.latencies, percent).Seconds()
}

// A driver puts loads on one engine.
type driver struct {
	engine
	series string
	done   int64
}

func newDriver(e engine) *driver { return &driver{engine: e, series: rand.Text()} }

// drive fails at the first wrong reply.
func (d *driver) drive(ctx context.Context, l load) (timing, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, l.duration+patience, errors.New("a reply did not come"))
	defer cancel()
	group, groupCtx := errgroup.WithContext(ctx)
	calls := make([]caller, l.callers)
	for i := range calls {
		var err error
		if calls[i], err = d.connect(groupCtx, i); err != nil {
			return timing{}, err
		}
	}
	if l.jobs > 0 {
		l.duration = math.MaxInt64
	} else {
		l.jobs = math.MaxInt64
	}
	var taken atomic.Int64
	latencies := make([][]time.Duration, l.callers)
	began := time.Now()
	for i, call := range calls {
		group.Go(func() error {
			j := &job{replay: l.replay}
			for n := taken.Add(1); n <= l.jobs && groupCtx.Err() == nil; n = taken.Add(1) {
				if l.replay {
					j.fill(d.series, 1+mathrand.N(d.done))
				} else {
					j.fill(d.series, d.done+n)
				}
				sent := time.Now()
				if err := call(j); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(sent))
				if time.Since(began) >= l.duration {
					break
				}
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), context.Cause(ctx)); err != nil {
		return timing{}, err
	}
	elapsed, all := time.Since(began), slices.Concat(latencies...)
	if !l.replay {
		d.done += int64(len(all))
	}
	if d.steps != nil && d.steps.Load() != d.done {
		return timing{}, fmt.Errorf("the step ran %d times for %d keys", d.steps.Load(), d.done)
	}
	return timing{elapsed, all}, nil
}

// warmUp fills pools and caches, so that a timing is of the steady state.
func (d *driver) warmUp(ctx context.Context, duration time.Duration) error {
	_, err := d.drive(ctx, load{callers: manyCallers, duration: duration})
	return err
}

// percentile interpolates between the two nearest values, of which there must be one at least.
func percentile[T ~int64 | ~float64](values []T, percent float64) T {
	sorted := slices.Sorted(slices.Values(values))
	rank := percent / 100 * float64(len(sorted)-1)
	below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return below + T(float64(above-below)*(rank-math.Floor(rank)))
}
