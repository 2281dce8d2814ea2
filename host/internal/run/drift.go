package run

import (
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// maxDrift bounds the names that a head and a notice list.
const maxDrift = 16

// checkDrift compares fingerprints with those recorded. If any has changed, the
// calls that cannot have taken effect are dropped, so that the model plans
// again. It returns the prints that are still to be recorded.
func (st *step) checkDrift(now []Print) (unrecorded []Print) {
	fresh, changed := st.State.comparePrints(now)
	if len(changed) == 0 {
		return fresh
	}
	st.emit(Event{Type: api.EventDrifted, Prints: fresh, Drift: changed})
	for _, c := range st.dueCalls() {
		if !c.doubt || Stricter(c.class, st.class(&c)) == Repeatable {
			st.emit(c.resultEvent("This call was dropped, because something that it may rest on has changed.", true))
		}
	}
	return nil
}

// comparePrints returns the prints that differ from those recorded, and the
// names of those that had been recorded before. One that could not be taken
// counts as changed.
func (s *State) comparePrints(now []Print) (fresh []Print, changed []string) {
	for _, p := range now {
		was, known := s.prints[p.Name]
		if known && was == p.Sum && p.Sum != "" {
			continue
		}
		if fresh = append(fresh, p); known {
			changed = append(changed, p.Name)
		}
	}
	return fresh, changed
}

func (s *State) recordPrints(fresh []Print) {
	if len(fresh) == 0 {
		return
	}
	prints := make(map[string]string, len(s.prints)+len(fresh))
	maps.Copy(prints, s.prints)
	for _, p := range fresh {
		prints[p.Name] = p.Sum
	}
	s.prints = prints
}

func (s *State) applyDrift(changed []string) {
	s.Drift = changed[:min(len(changed), maxDrift)]
	s.notice += "\n\n[From the host: these have changed since you made your plan: " + strings.Join(s.Drift, ", ") +
		". Calls that have finished still stand. Plan again.]"
}

// passOnNotice puts the notice at the end of the last tool result, the one place
// that every model accepts there. A model that has made no call has no plan.
func (s *State) passOnNotice() {
	notice, last := s.notice, len(s.History)-1
	if s.notice = ""; notice == "" || s.History[last].Role != abi.RoleTool {
		return
	}
	parts := slices.Clone(s.History[last].Parts)
	parts[len(parts)-1].Text += notice
	s.History = append(slices.Clone(s.History[:last]), abi.Message{Role: abi.RoleTool, Parts: parts})
}
