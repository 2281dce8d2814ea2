package journal

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

// work opens a new journal and commits to it until something fails. It calls
// done after each step that succeeds.
func work(s *store, done func()) error {
	if err := s.open(); err != nil {
		return err
	}
	done()
	for _, step := range []struct {
		txns    []abi.Txn
		compact bool
	}{
		{txns: []abi.Txn{put("a", strings.Repeat("1", 5*page)), put("b", "1")}},
		{txns: []abi.Txn{remove("a"), put("c", strings.Repeat("2", 5*page))}},
		{txns: []abi.Txn{put("b", "3"), put("d", "3")}, compact: true},
		{txns: []abi.Txn{{}}},
		{txns: []abi.Txn{remove("b"), remove("c"), remove("d")}, compact: true},
		{txns: []abi.Txn{put("e", "4")}},
	} {
		if step.compact {
			s.state().log.size = math.MaxInt32
		}
		if err := s.commit(step.txns...); err != nil {
			return err
		}
		done()
	}
	return nil
}

// A fault stops the work at each of its operations in turn, and then a second
// stops the recovery at each of its own.
func TestAFaultAtEveryOperation(t *testing.T) {
	var states []map[string]string
	whole := on(newDisk(0))
	must(t, work(whole, func() { states = append(states, whole.contents(t)) }))

	type fault struct {
		name      string
		kill, cut bool
		chance    float64
	}
	faults := []fault{
		{name: "an I/O error"}, {name: "a kill", kill: true},
		{"a cut that keeps nothing", true, true, 0}, {"a cut that keeps all", true, true, 1},
		{"a cut that keeps half", true, true, 0.5}, {"a cut that keeps most", true, true, 0.85},
		{"an I/O error and a cut", false, true, 0.5},
	}
	// strike reports whether the fault came before f ended.
	strike := func(d *disk, fault fault, at int, f func() error) bool {
		d.kill = fault.kill
		d.failIn(at)
		err := f()
		if (err != nil) != d.failed {
			t.Fatalf("the disk failed: %v, but the error is: %v", d.failed, err)
		}
		if d.mend(); fault.cut {
			d.cut(fault.chance)
		}
		return err != nil
	}

	seed := uint64(0)
	for _, first := range faults {
		for at := 1; at <= whole.ops+1; at++ {
			for _, second := range faults {
				for again, struck := 1, true; struck; again++ {
					seed++
					d, steps := newDisk(seed), 0
					strike(d, first, at, func() error { return work(on(d), func() { steps++ }) })
					struck = strike(d, second, again, on(d).open)
					if err := checkRecovery(t, d, states[max(steps-1, 0):min(steps+1, len(states))]); err != nil {
						t.Fatalf("%s at operation %d, then %s at %d: %v", first.name, at, second.name, again, err)
					}
				}
			}
		}
	}
	t.Logf("%d histories", seed)
}

// checkRecovery wants the last state acknowledged or the one after it. Once that
// has been read it must last, and so must what is built on it.
func checkRecovery(t *testing.T, d *disk, allowed []map[string]string) error {
	s := on(d)
	if err := s.open(); err != nil {
		return err
	}
	seen := s.contents(t)
	if !maps.Equal(seen, allowed[0]) && !maps.Equal(seen, allowed[len(allowed)-1]) {
		return fmt.Errorf("it holds %v, want one of %v", seen, allowed)
	}
	if d.rand.IntN(2) == 0 {
		if err := s.commit(put("later", "5")); err != nil {
			return err
		}
		seen = s.contents(t)
	}
	files := d.files()
	if d.cut(0); !maps.Equal(d.files(), files) {
		return fmt.Errorf("a cut turned the files %q into %q", files, d.files())
	}
	if d.names["acknowledged-"+seen["version"]] == nil {
		return fmt.Errorf("version %s has no mark, so damage to it would pass for a torn record", seen["version"])
	}
	if s = on(d); s.open() != nil || !maps.Equal(s.contents(t), seen) {
		return fmt.Errorf("it held %v, and after a cut has the files %q", seen, d.files())
	}
	return nil
}
