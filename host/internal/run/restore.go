package run

import (
	"cmp"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

// A run from a backup may have gone on since, and nothing records how. All that
// it may have done counts as one effect, which keeps it unknown until an operator decides.

// NoteRestore is the note of a run that a restore interrupted.
const NoteRestore = "restore"

// A lapse is the time between a run's backup and its restore.
type lapse struct {
	// key is that of the effect. It is empty once the operator has let the run go on, or given its result.
	key string
	// paused: a person had paused the run, which letting it go on does not undo.
	paused bool
	// ended: the operator gave its result.
	ended bool
}

// Restore makes each unfinished run of a tree unknown. The runs and the changes are
// as for [Step]. No two restores may have the same id. Now is in microseconds since 1970.
func Restore(runs []State, id string, now int64) ([]*Change, error) {
	t := &tree{world: moment{now: now}}
	var changes []*Change
	for _, s := range runs {
		changes = append(changes, &t.add(s).Change)
	}
	// Children first, since a parent lists their effects.
	for _, st := range slices.Backward(t.steps) {
		if st.State.State.Final() {
			continue
		}
		st.emit(Event{Type: api.EventRestored, Key: effectKey(st.State.ID, "restore "+id)})
		st.loseCalls("the backup was taken before the result came")
		st.emit(st.lapseHalt())
	}
	return changes, t.broken
}

// A moment is all of the world that [Restore] asks about. The host that takes the runs over applies the seals.
type moment struct {
	World
	now int64
}

func (m moment) Now() int64        { return m.now }
func (moment) Sealed(*Origin) bool { return false }

func (st *step) lapseHalt() Event {
	e := Event{Type: api.EventUnknown}
	for _, c := range st.State.calls {
		if child := st.tree.find(c.child); child != nil && child.State.State == api.Unknown {
			e.Below = append(e.Below, child.State.Unknown...)
		}
	}
	return e
}

func (s *State) unknownLapse() []CallRef {
	if s.lapse.key == "" {
		return nil
	}
	return []CallRef{{Key: s.lapse.key, Tool: api.RestoreEffect, Attempt: 1, Run: s.ID}}
}

func (s *State) applyToLapse(e *Event) {
	switch {
	case e.Type == api.EventRestored:
		s.lapse = lapse{key: e.Key, paused: s.PausedBy == ByPerson || s.lapse.paused}
		s.Note = NoteRestore
	case e.Decision == api.DecideFail:
		s.resolved = true
	default:
		s.lapse, s.resolved = lapse{ended: e.Decision == api.DecideResult}, true
	}
	s.enter(api.Queued)
}

// resolveLapse records a decision, which covers the runs below too: they go on with this one, or end with it.
func (st *step) resolveLapse(in Resolve) {
	decided := []*step{st}
	if in.Decision == api.DecideRetry {
		decided = st.subtree()
	}
	for _, each := range decided {
		was := each.State.lapse
		if was.key == "" || each.State.State.Final() {
			continue
		}
		each.emit(Event{Type: api.EventResolved, Key: was.key, Tool: api.RestoreEffect, Decision: in.Decision, Note: in.Note, By: in.By, Masked: in.Masked})
		if was.paused && in.Decision == api.DecideRetry {
			each.emit(Event{Type: api.EventPaused, Pauser: ByPerson, Note: NotePause})
		}
	}
	switch in.Decision {
	case api.DecideResult:
		st.emit(Event{Type: api.EventTextVoided})
		st.finishWith(in.Output)
	case api.DecideFail:
		st.fail(api.CodeEffectFailed, "%s failed the run, which may have gone on after the backup that it was restored from", cmp.Or(in.By, "an operator"))
	}
}
