package engine

import (
	"container/list"
	"sync"
)

// slots bounds how many runs are running. The others wait, first come first served.
type slots struct {
	mu      sync.Mutex
	size    int
	holders map[*owned]bool
	queue   list.List
	waiting map[*owned]*list.Element
}

func (s *slots) init(size int) {
	s.size, s.holders, s.waiting = size, map[*owned]bool{}, map[*owned]*list.Element{}
}

// take reports whether the run has a slot, giving it one if it is its turn.
func (s *slots) take(r *owned) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holders) < s.size && s.queue.Len() == 0 {
		s.holders[r] = true
	}
	return s.holders[r]
}

// yield is for a run that is not running. If it wants to, it waits its turn;
// if not, it gives up its slot or its place. The runs returned have just been
// given a slot, and need a nudge.
func (s *slots) yield(r *owned, wants bool) (next []*owned) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch place := s.waiting[r]; {
	case wants && place == nil && !s.holders[r]:
		s.waiting[r] = s.queue.PushBack(r)
	case !wants && place != nil:
		s.queue.Remove(place)
		delete(s.waiting, r)
	case !wants:
		delete(s.holders, r)
	}
	for len(s.holders) < s.size && s.queue.Len() > 0 {
		first := s.queue.Remove(s.queue.Front()).(*owned)
		delete(s.waiting, first)
		s.holders[first] = true
		next = append(next, first)
	}
	return next
}
