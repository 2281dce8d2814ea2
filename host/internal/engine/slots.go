package engine

import (
	"container/list"
	"sync"
)

// slots bounds how many trees are running. The others wait, first come first served.
type slots struct {
	mu      sync.Mutex
	size    int
	holders map[*tree]bool
	queue   list.List
	waiting map[*tree]*list.Element
}

func (s *slots) init(size int) {
	s.size, s.holders, s.waiting = size, map[*tree]bool{}, map[*tree]*list.Element{}
}

// take reports whether the tree has a slot, giving it one if it is its turn.
func (s *slots) take(t *tree) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holders) < s.size && s.queue.Len() == 0 {
		s.holders[t] = true
	}
	return s.holders[t]
}

// yield is for a tree that is not running. If it wants to, it waits its turn;
// if not, it gives up its slot or its place. The trees returned have just been
// given a slot, and need a nudge.
func (s *slots) yield(t *tree, wants bool) (next []*tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch place := s.waiting[t]; {
	case wants && place == nil && !s.holders[t]:
		s.waiting[t] = s.queue.PushBack(t)
	case !wants && place != nil:
		s.queue.Remove(place)
		delete(s.waiting, t)
	case !wants:
		delete(s.holders, t)
	}
	for len(s.holders) < s.size && s.queue.Len() > 0 {
		first := s.queue.Remove(s.queue.Front()).(*tree)
		delete(s.waiting, first)
		s.holders[first] = true
		next = append(next, first)
	}
	return next
}
