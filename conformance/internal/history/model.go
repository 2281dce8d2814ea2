package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A certainty is how much is known of a change that was asked for.
type certainty int

const (
	// no: it has not happened.
	no certainty = iota
	// pending: its outcome is unknown and its process lives, so it may yet
	// happen or be lost, and seeing it settles nothing.
	pending
	// inDoubt: its outcome is unknown and its process is gone. The first sight settles it.
	inDoubt
	// yes: it has happened.
	yes
)

func (c certainty) afterRestart() certainty {
	if c == pending {
		return inDoubt
	}
	return c
}

// A state is all that is known of one agent.
type state struct {
	sealed certainty
	// sealTried lets runs be cancelled; sealAcknowledged demands that they have ended.
	sealTried, sealAcknowledged bool

	keys map[string]key
	runs map[string]run
}

type key struct {
	used certainty
	// tasks holds the key's task, quoted. Until it is known to be used, it holds every candidate.
	tasks string
	run   string
}

type run struct {
	final, output string
	cancelled     certainty
}

func newState() state { return state{keys: map[string]key{}, runs: map[string]run{}} }

func (s state) equal(t state) bool {
	return s.sealed == t.sealed && s.sealTried == t.sealTried && s.sealAcknowledged == t.sealAcknowledged &&
		maps.Equal(s.keys, t.keys) && maps.Equal(s.runs, t.runs)
}

// after returns the state that follows op, or why op cannot come now.
func (s state) after(op Op) (_ state, objection string) {
	s.keys, s.runs = maps.Clone(s.keys), maps.Clone(s.runs)
	switch op.Kind {
	case Submit:
		objection = s.submit(op)
	case Cancel:
		objection = s.cancel(op)
	case Seal:
		s.seal(op)
	case ReadRun:
		objection = s.seeRun(op)
	case ReadAgent:
		objection = s.seeAgent(op.State == "sealed")
	case List:
		objection = s.list(op.Runs)
	case restart:
		s.restart()
	}
	return s, objection
}

func (s *state) submit(op Op) string {
	k, task := s.keys[op.Key], strconv.Quote(op.Task)+"\n"
	if k.used == yes {
		same := k.tasks == task
		switch {
		case op.Outcome == Unknown, op.Outcome == Conflicted && !same && op.Run == k.run:
			return ""
		case op.Outcome == Replayed && same && op.Run == k.run:
			return s.seeRun(op)
		}
		return fmt.Sprintf("the key belongs to run %s, of the task %s", k.run, strings.TrimSpace(k.tasks))
	}
	candidates := slices.Collect(strings.Lines(k.tasks))
	others := slices.DeleteFunc(slices.Clone(candidates), func(t string) bool { return t == task })
	switch op.Outcome {
	case Unknown:
		if s.sealed != yes {
			s.keys[op.Key] = key{used: pending, tasks: strings.Join(slices.Sorted(slices.Values(append(others, task))), "")}
		}
	case Acknowledged:
		if _, taken := s.runs[op.Run]; taken {
			return fmt.Sprintf("there is a run %s already", op.Run)
		}
		s.bind(op.Key, task, op.Run)
		return s.seeAgent(false)
	case Replayed:
		if !slices.Contains(candidates, task) {
			return "that request has not been admitted under the key"
		}
		s.bind(op.Key, task, op.Run)
		return s.seeRun(op)
	case Conflicted:
		if len(others) == 0 {
			return "no other request has been admitted under the key"
		}
		if k.used == inDoubt && len(others) == 1 {
			s.bind(op.Key, others[0], op.Run)
		}
	case Closed:
		if k.used == inDoubt {
			delete(s.keys, op.Key)
		}
		return s.seeAgent(true)
	}
	return ""
}

func (s *state) bind(name, task, id string) {
	s.keys[name] = key{used: yes, tasks: task, run: id}
	s.add(id)
}

func (s *state) add(id string) {
	if _, known := s.runs[id]; !known {
		s.runs[id] = run{}
	}
}

func (s *state) cancel(op Op) string {
	r, known := s.runs[op.Run]
	switch {
	case !known:
		return ""
	case op.Outcome == Unknown:
		r.cancelled = pending
		s.runs[op.Run] = r
		return ""
	case !final(op.State):
		return "a cancel ends its run before it is acknowledged"
	}
	r.cancelled = yes
	s.runs[op.Run] = r
	return s.seeRun(op)
}

func (s *state) seal(op Op) {
	s.sealTried = true
	if op.Outcome == Acknowledged {
		s.sealed, s.sealAcknowledged = yes, true
	} else if s.sealed != yes {
		s.sealed = pending
	}
}

func final(state string) bool {
	return state == "succeeded" || state == "failed" || state == "cancelled"
}

func (s *state) seeRun(op Op) string {
	r, known := s.runs[op.Run]
	switch {
	case !known: // of a submission that is still pending
	case r.final != "":
		if op.State != r.final {
			return fmt.Sprintf("run %s had %s", op.Run, strings.Replace(r.final, "cancelled", "been cancelled", 1))
		}
		if r.final == "succeeded" && op.Output != r.output {
			return fmt.Sprintf("run %s had the output %q", op.Run, r.output)
		}
	case !final(op.State):
		if s.sealAcknowledged {
			return "the agent's seal was acknowledged, which ends its runs"
		}
		if r.cancelled == inDoubt {
			s.runs[op.Run] = run{}
		}
	case op.State == "cancelled" && r.cancelled == no && !s.sealTried:
		return fmt.Sprintf("nothing has cancelled run %s", op.Run)
	case op.State == "cancelled" && r.cancelled != yes && (r.cancelled == pending || s.sealed == pending):
	default:
		s.runs[op.Run] = run{final: op.State, output: op.Output}
	}
	return ""
}

func (s *state) seeAgent(sealed bool) string {
	switch {
	case s.sealed == yes && !sealed:
		return "the agent was sealed"
	case s.sealed == no && sealed:
		return "the agent was not sealed"
	case s.sealed == inDoubt && sealed:
		s.sealed = yes
	case s.sealed == inDoubt:
		s.sealed = no
	}
	return ""
}

// list accounts for every run. A list shows no keys, so a run that no reply has
// named is put down to any of the submissions of unknown outcome.
func (s *state) list(ids []string) string {
	for _, id := range slices.Sorted(maps.Keys(s.runs)) {
		if !slices.Contains(ids, id) {
			return fmt.Sprintf("run %s had been admitted", id)
		}
	}
	count := map[certainty]int{}
	for _, k := range s.keys {
		count[k.used]++
	}
	if most := len(s.keys); len(ids) > most {
		return fmt.Sprintf("the submissions that may have been admitted account for %d runs of the agent, not %d", most, len(ids))
	}
	if len(ids) == count[yes] {
		maps.DeleteFunc(s.keys, func(_ string, k key) bool { return k.used == inDoubt })
	}
	if count[pending] == 0 {
		for _, id := range ids {
			s.add(id)
		}
	}
	return ""
}

func (s *state) restart() {
	s.sealed = s.sealed.afterRestart()
	for name, k := range s.keys {
		k.used = k.used.afterRestart()
		s.keys[name] = k
	}
	for id, r := range s.runs {
		r.cancelled = r.cancelled.afterRestart()
		s.runs[id] = r
	}
}
