package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	peakMemory   = "Peak RSS, MiB"
	liveClients  = "Followed live"
	wholeAnswers = "Whole answers"

	chunksPerStream = 5
	spareFiles      = 300
)

func streamsAtOnce(n int) string   { return number(float64(n)) + " streams" }
func streamsFollowed(n int) string { return streamsAtOnce(n) + ", and live clients" }

func (b *bench) streamTrials() []trial {
	return []trial{
		{streamsAtOnce(b.streams), func(ctx context.Context, r *rig) ([]sample, error) { return measureStreams(ctx, r, 0) }},
		{streamsFollowed(b.streams), measureFollowedStreams},
	}
}

func measureFollowedStreams(ctx context.Context, r *rig) ([]sample, error) {
	// A run takes a socket to the model, and another if a client follows it.
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	followed := min(r.streams, int(files.Cur)-r.streams-spareFiles)
	if followed < 1 {
		return nil, fmt.Errorf("%d open files are too few; raise ulimit -Hn to %d, or lower -streams", files.Cur, 2*r.streams+spareFiles)
	}
	return measureStreams(ctx, r, followed)
}

// measureStreams reads the runs that are not followed when they have ended.
func measureStreams(ctx context.Context, r *rig, followed int) ([]sample, error) {
	c := newChorus(r.streams, followed)
	url, err := r.serve(&http.Server{Handler: c})
	if err != nil {
		return nil, err
	}
	h, err := r.startHost(ctx, hostOptions{dir: r.dir, config: fmt.Sprintf(modelConfig, url)})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := c.perform(ctx, h); err != nil {
		return nil, err
	}
	_, peak, err := h.memory()
	return []sample{
		{peakMemory, peak}, {liveClients, float64(followed)}, {wholeAnswers, float64(c.whole.Load())}, {secondsTaken, time.Since(began).Seconds()},
	}, err
}

// A chorus is a scripted model and its runs' clients. No stream goes on from a chunk until the model
// has sent that chunk to all, and every live client has had it. So all are in flight together.
type chorus struct {
	streams, followed int
	calls, whole      atomic.Int64
	rounds            [chunksPerStream]barrier
}

type barrier struct {
	missing atomic.Int64
	open    chan struct{}
}

func (b *barrier) arrive() {
	if b.missing.Add(-1) == 0 {
		close(b.open)
	}
}

func newChorus(streams, followed int) *chorus {
	c := &chorus{streams: streams, followed: followed}
	for i := range c.rounds {
		c.rounds[i].missing.Store(int64(streams + followed))
		c.rounds[i].open = make(chan struct{})
	}
	return c
}

func clientName(i int) string { return fmt.Sprintf("client%d", i) }

func chunk(name string, round int) string {
	return fmt.Sprintf("This is part %d of the answer for %s, which goes on for a few more words.\n", round, name)
}

func (c *chorus) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.calls.Add(1)
	var request struct{ Messages []struct{ Content string } }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Messages) == 0 {
		http.Error(w, "the request has no messages", http.StatusBadRequest)
		return
	}
	name, _, _ := strings.Cut(request.Messages[len(request.Messages)-1].Content, " ")
	reply := beginCompletion(w)
	for round := range c.rounds {
		reply.say(chunk(name, round))
		c.rounds[round].arrive()
		select {
		case <-c.rounds[round].open:
		case <-r.Context().Done():
			return
		}
	}
	reply.finish("stop")
}

// perform fails unless every run succeeds with its own text, whole, from one call of the model.
func (c *chorus) perform(ctx context.Context, h *host) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the streams did not end"))
	defer cancel()
	runs, err := c.submitAll(ctx, h)
	if err != nil {
		return err
	}
	live, liveCtx := errgroup.WithContext(ctx)
	for i, id := range runs[:c.followed] {
		// One connects at a time, since a crowd would overflow the listener's backlog.
		events, err := h.events(liveCtx, id)
		if err != nil {
			cancel()
			return errors.Join(err, live.Wait())
		}
		live.Go(func() error { return c.check(events, i) })
	}
	if err := live.Wait(); err != nil {
		return err
	}
	for i := c.followed; i < c.streams; i++ {
		events, err := h.events(ctx, runs[i])
		if err != nil {
			return err
		}
		if err := c.check(events, i); err != nil {
			return err
		}
	}
	if calls := c.calls.Load(); calls != int64(c.streams) {
		return fmt.Errorf("the model was called %d times for %d runs", calls, c.streams)
	}
	return nil
}

// submitAll returns the runs' ids. Each task is 1 KiB, and starts with its client's name.
func (c *chorus) submitAll(ctx context.Context, h *host) ([]string, error) {
	ids := make([]string, c.streams)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(manyCallers)
	for i := range ids {
		group.Go(func() error {
			var j job
			j.fill("streams", int64(i))
			copy(j.text[:], clientName(i)+" ")
			run, err := h.submit(ctx, "", string(j.text[:]))
			ids[i] = run.ID
			return err
		})
	}
	return ids, group.Wait()
}

// check reads the ith run's events to their end.
func (c *chorus) check(events io.ReadCloser, i int) error {
	defer events.Close()
	var got, want string
	var event struct{ Type, Text string }
	round, lines := 0, bufio.NewScanner(events)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !ok {
			continue
		}
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if event.Type == "text" {
			got += event.Text
		}
		// Part of a chunk is enough, since redaction may hold its end back until the next.
		for ; len(got) > len(want) && round < chunksPerStream; round++ {
			want += chunk(clientName(i), round)
			if i < c.followed {
				c.rounds[round].arrive()
			}
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if event.Type != "succeeded" || got != want || round != chunksPerStream {
		return fmt.Errorf("the run of %s was lost: its last event is %q, and its text %q", clientName(i), event.Type, got)
	}
	c.whole.Add(1)
	return nil
}
