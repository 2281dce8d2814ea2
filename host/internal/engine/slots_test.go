package engine

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/internal/run"
)

// Each tree is named by its tenant's letter and a number.
func TestTenantsTakeTurnsAtSlots(t *testing.T) {
	var s slots
	s.init(1)
	trees := map[string]*tree{}
	queue := func(names ...string) {
		for _, name := range names {
			trees[name] = newTree(&member{origin: run.Origin{ID: name, Tenant: name[:1]}})
			if !s.take(trees[name]) {
				s.yield(trees[name], true)
			}
		}
	}
	queue("a1", "a2", "a3", "a4", "a5", "b1", "b2", "c1", "d1")
	s.yield(trees["a3"], false)
	s.yield(trees["c1"], false)

	var order []string
	for running := []*tree{trees["a1"]}; len(running) > 0; running = s.yield(running[0], false) {
		order = append(order, running[0].root.origin.ID)
		if len(order) == 3 {
			queue("e1")
		}
	}
	if got, want := strings.Join(order, " "), "a1 a2 b1 d1 a4 b2 e1 a5"; got != want {
		t.Errorf("the trees ran in the order %s, want %s", got, want)
	}
	if holding, waiting := s.count(); holding+waiting+len(s.lines)+s.turns.Len() != 0 {
		t.Errorf("%d slots are held and %d trees wait, in %d lines", holding, waiting, len(s.lines))
	}
}
