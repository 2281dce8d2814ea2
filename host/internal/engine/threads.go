package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/internal/run"
)

// threads keeps each thread's unfinished runs in order. Only the first may run.
type threads struct {
	mu     sync.Mutex
	queues map[string][]*tree
}

func (q *threads) join(t *tree) {
	o := &t.root.origin
	if o.Thread == "" {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queues == nil {
		q.queues = map[string][]*tree{}
	}
	queue := q.queues[o.Thread]
	place := len(queue)
	for place > 0 && queue[place-1].root.origin.Seq > o.Seq {
		place--
	}
	q.queues[o.Thread] = slices.Insert(queue, place, t)
}

// leads reports whether no earlier run of a thread is in the tree's way on this host.
func (q *threads) leads(t *tree) bool {
	if t.root.origin.Thread == "" {
		return true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Index(q.queues[t.root.origin.Thread], t) == 0
}

// leave returns the tree that is now due, and needs a nudge, or nil.
func (q *threads) leave(t *tree) *tree {
	thread := t.root.origin.Thread
	if thread == "" {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	rest := slices.DeleteFunc(q.queues[thread], func(other *tree) bool { return other == t })
	if len(rest) == 0 {
		delete(q.queues, thread)
		return nil
	}
	q.queues[thread] = rest
	return rest[0]
}

// isDue reports whether no earlier run of a thread is in the tree's way on any host.
// If it cannot yet tell, the tree gets a nudge when none is. It needs t.mu.
func (e *Engine) isDue(t *tree) bool {
	if !e.threads.leads(t) {
		return false
	}
	if e.Peers == nil || t.first || t.root.origin.Seq <= 1 || t.root.state.Attempt > 0 {
		return true
	}
	if t.stopWaiting == nil {
		var ctx context.Context
		ctx, t.stopWaiting = context.WithCancel(e.closing)
		go e.awaitTurn(ctx, t)
	}
	return false
}

func (e *Engine) awaitTurn(ctx context.Context, t *tree) {
	for ctx.Err() == nil {
		ahead, err := e.Store.Ahead(ctx, &t.root.origin)
		if err == nil && ahead == nil {
			t.mu.Lock()
			t.first = true
			t.mu.Unlock()
			e.report(t, t.root, run.Nudge{})
			return
		}
		if err != nil || e.awaitEnd(ctx, &ahead.Origin) != nil {
			select {
			case <-time.After(readPause):
			case <-ctx.Done():
			}
		}
	}
}

func (e *Engine) awaitEnd(ctx context.Context, o *run.Origin) error {
	watch := e.Store.Watch(o.ID)
	defer watch.Close()
	head, err := e.Store.Head(ctx, o.Tenant, o.ID)
	for head != nil && err == nil && !head.State.Final() {
		watch.From(head)
		select {
		case c := <-watch.C:
			head, err = &c.Head, c.Err
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}
