package steps

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

const (
	// movesPerLife are drawn for each process. The crash comes in their second half.
	movesPerLife = 48
	// keysPerLife is few, so that requests meet under one key, and fewer than 40 runs ever wait on the model.
	keysPerLife = 3
)

// A move is one request of the crowd.
type move struct {
	verb string // "submit", "cancel", "read" or "seal"
	submission
	pick int // chooses among the runs that are known by then
}

// A crowd is several clients at once. The seed fixes their moves, though not how these interleave.
type crowd struct {
	*World
	crashing atomic.Bool

	mu  sync.Mutex
	ids []string
}

// crowdActs has clients race while the server crashes and is started again, several times over.
func (w *World) crowdActs(ctx context.Context, clients int, crash string, times int) error {
	c := &crowd{World: w}
	agents := []string{"assistant", "assistant-2", "clerk"}
	for life := range times {
		moves := c.draw(agents, life)
		crashAt := movesPerLife/2 + w.random.IntN(movesPerLife/2-clients)
		// One seal meets the crash, and a later one has time to be acknowledged.
		switch life {
		case 1:
			moves[crashAt-w.random.IntN(2*clients)] = move{verb: "seal", submission: submission{scope: scope{agent: agents[0]}}}
		case 2:
			moves[crashAt/3] = move{verb: "seal", submission: submission{scope: scope{agent: agents[1]}}}
		}
		if err := c.live(ctx, clients, moves, crashAt, crash); err != nil {
			return err
		}
		if err := w.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *crowd) draw(agents []string, life int) []move {
	r := c.random
	moves := make([]move, movesPerLife)
	for i := range moves {
		// Keys come into use as time goes on, so that some are new at the crash.
		newest := life*keysPerLife + i*keysPerLife/movesPerLife
		key := max(0, newest-r.IntN(keysPerLife)*r.IntN(2))
		tasks := []string{"#slow", "#slow", "#greet"}
		task := tasks[key%len(tasks)]
		if r.IntN(8) == 0 {
			task += " again"
		}
		verbs := []string{"submit", "submit", "submit", "submit", "cancel", "read"}
		moves[i] = move{
			verb:       verbs[r.IntN(len(verbs))],
			submission: submission{scope: scope{"client", agents[r.IntN(len(agents))], fmt.Sprint("key-", key)}, task: task},
			pick:       r.IntN(2 * keysPerLife),
		}
	}
	return moves
}

// live plays moves against one process, and crashes it with requests in flight.
func (c *crowd) live(ctx context.Context, clients int, moves []move, crashAt int, crash string) error {
	c.crashing.Store(false)
	var all errgroup.Group
	all.SetLimit(clients)
	for _, m := range moves[:crashAt+1] {
		all.Go(func() error { return c.play(ctx, m) })
	}
	c.crashing.Store(true)
	crashErr := c.crash(ctx, crash)
	if err := all.Wait(); err != nil {
		return err
	}
	return crashErr
}

func (c *crowd) play(ctx context.Context, m move) error {
	r, statuses := c.requestOf(m)
	reply, err := c.do(ctx, r)
	if c.crashing.Load() && (err != nil || reply.Status >= http.StatusInternalServerError) {
		return nil
	} else if err != nil {
		return err
	}
	if reply.Status == admits {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ids = slices.Insert(c.ids, 0, field(reply, "id"))
	}
	return checkReply(reply, statuses, "")
}

// requestOf returns a move's request, and the statuses that may answer it.
func (c *crowd) requestOf(m move) (_ client.Request, statuses string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.verb == "seal" {
		return c.request("operator", http.MethodPost, "/v1/agents/"+m.agent+"/seal", "{}"), "200"
	}
	if m.verb == "submit" || len(c.ids) == 0 {
		return c.requestFor(m.submission), "200 or 201 or 410 or 422"
	}
	path := "/v1/runs/" + url.PathEscape(c.ids[m.pick%len(c.ids)])
	if m.verb == "cancel" {
		return c.request(m.caller, http.MethodPost, path+"/cancel", ""), "200"
	}
	return c.request(m.caller, http.MethodGet, path, ""), "200"
}
