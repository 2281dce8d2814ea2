package store

import (
	"context"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/host/internal/run"
)

// A Watch hears of a run's commits once they are durable.
type Watch struct {
	// C holds the latest commit that was not yet received. Earlier ones are dropped.
	C chan *Commit

	id  string
	set *watchers
	// The rest needs the set's lock. heard is the highest offset that was sent.
	heard int64
	// found is set once the run is known to exist.
	found *run.Origin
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

// From has the watch hear of other hosts' commits too, after a head that was read once it had begun.
func (w *Watch) From(h *run.Head) {
	w.set.mu.Lock()
	defer w.set.mu.Unlock()
	w.found, w.heard = &h.Origin, max(w.heard, h.Offset)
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
		if c.Head.Offset <= w.heard && c.Err == nil {
			continue
		}
		w.heard = max(w.heard, c.Head.Offset)
		select {
		case <-w.C:
		default:
		}
		w.C <- c
	}
}

// TellWatches passes on a tree's heads as they were read.
func (s *Store) TellWatches(t *Tree) {
	for i := range t.Heads {
		s.watchers.notify(&Commit{Head: t.Heads[i]})
	}
}

// PollWatches tells the watches what other hosts have committed. It reads no run that is driven here.
func (s *Store) PollWatches(ctx context.Context, driven func(root string) bool) error {
	var keys [][]byte
	missing := map[string]string{}
	for _, o := range s.watchers.found() {
		if key := headKey(o.Tenant, o.ID); !driven(o.RootID()) {
			keys, missing[string(key)] = append(keys, key), o.ID
		}
	}
	heads, err := s.get(ctx, keys...)
	if err != nil {
		return err
	}
	for _, entry := range heads {
		c := new(Commit)
		if c.Err = s.decode(ctx, entry, &c.Head); c.Err == nil || isDamage(c.Err) {
			c.Head.ID = missing[string(entry.Key)]
			s.watchers.notify(c)
		}
		delete(missing, string(entry.Key))
	}
	for key, id := range missing {
		s.watchers.notify(&Commit{Head: run.Head{Origin: run.Origin{ID: id}}, Err: s.unlessGone(ctx, id, errDamaged([]byte(key), "is missing"))})
	}
	return nil
}

func (ws *watchers) found() (runs []*run.Origin) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, watches := range ws.byRun {
		if i := slices.IndexFunc(watches, func(w *Watch) bool { return w.found != nil }); i >= 0 {
			runs = append(runs, watches[i].found)
		}
	}
	return runs
}
