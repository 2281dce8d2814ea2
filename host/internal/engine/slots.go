package engine

import (
	"container/list"
	"sync"
)

// slots bounds how many trees are running. The others wait: tenants take turns,
// and each one's trees go first come first served.
type slots struct {
	mu      sync.Mutex
	size    int
	holders map[*tree]bool
	// turns has the line of each tenant that is waiting, next first.
	turns   list.List
	lines   map[string]*line
	waiting map[*tree]*list.Element
}

// A line is one tenant's waiting trees. It is never empty.
type line struct {
	trees list.List
	turn  *list.Element
}

func (s *slots) init(size int) {
	s.size, s.holders, s.lines, s.waiting = size, map[*tree]bool{}, map[string]*line{}, map[*tree]*list.Element{}
}

// take reports whether the tree has a slot, giving it one if it is its turn.
func (s *slots) take(t *tree) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holders) < s.size && len(s.waiting) == 0 {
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
	switch waits := s.waiting[t] != nil; {
	case wants && !waits && !s.holders[t]:
		s.join(t)
	case !wants && waits:
		s.leave(t)
	case !wants:
		delete(s.holders, t)
	}
	for len(s.holders) < s.size && len(s.waiting) > 0 {
		turn := s.turns.Front()
		s.turns.MoveToBack(turn)
		first := turn.Value.(*line).trees.Front().Value.(*tree)
		s.leave(first)
		s.holders[first] = true
		next = append(next, first)
	}
	return next
}

func (s *slots) join(t *tree) {
	tenant := t.root.origin.Tenant
	l := s.lines[tenant]
	if l == nil {
		l = new(line)
		s.lines[tenant], l.turn = l, s.turns.PushBack(l)
	}
	s.waiting[t] = l.trees.PushBack(t)
}

func (s *slots) leave(t *tree) {
	tenant := t.root.origin.Tenant
	l := s.lines[tenant]
	l.trees.Remove(s.waiting[t])
	delete(s.waiting, t)
	if l.trees.Len() == 0 {
		s.turns.Remove(l.turn)
		delete(s.lines, tenant)
	}
}

func (s *slots) count() (holding, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.holders), len(s.waiting)
}
