package store

import (
	"slices"
	"sync"
)

// A Watch hears of a run's commits once they are durable.
type Watch struct {
	// C holds the latest commit that was not yet received. Earlier ones are dropped.
	C chan *Commit

	id  string
	set *watchers
}

type watchers struct {
	mu    sync.Mutex
	byRun map[string][]*Watch
}

// Watch begins to watch a run, which need not exist yet.
func (s *Store) Watch(id string) *Watch {
	w := &Watch{C: make(chan *Commit, 1), id: id, set: &s.watchers}
	w.set.mu.Lock()
	defer w.set.mu.Unlock()
	if w.set.byRun == nil {
		w.set.byRun = map[string][]*Watch{}
	}
	w.set.byRun[id] = append(w.set.byRun[id], w)
	return w
}

// Close ends the watch.
func (w *Watch) Close() {
	w.set.mu.Lock()
	defer w.set.mu.Unlock()
	if rest := slices.DeleteFunc(w.set.byRun[w.id], func(o *Watch) bool { return o == w }); len(rest) > 0 {
		w.set.byRun[w.id] = rest
	} else {
		delete(w.set.byRun, w.id)
	}
}

func (ws *watchers) notify(c *Commit) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byRun[c.Head.ID] {
		select {
		case <-w.C:
		default:
		}
		w.C <- c
	}
}
