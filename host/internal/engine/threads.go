package engine

import (
	"slices"
	"sync"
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

// isDue reports whether no earlier run of a thread is in the tree's way.
func (q *threads) isDue(t *tree) bool {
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
