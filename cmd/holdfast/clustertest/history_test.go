//go:build linux

package clustertest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/holdfast/holdfast/host/api"
)

type opKind string

const (
	opSubmit    opKind = "submit"
	opLookUp    opKind = "look up"
	opRead      opKind = "read"
	opCancel    opKind = "cancel"
	opSeal      opKind = "seal"
	opReadAgent opKind = "read agent"
	// opSealAcknowledged is no request. It marks the end of a seal, which cancels runs after it has taken effect.
	opSealAcknowledged opKind = "acknowledge seal"
)

type outcome string

const (
	unknown    outcome = ""
	admitted   outcome = "admitted"
	replayed   outcome = "replayed"
	conflicted outcome = "conflicted"
	absent     outcome = "absent"
	shown      outcome = "shown"
	active     outcome = "active"
	sealed     outcome = "sealed"
)

// An op is one request and its answer.
type op struct {
	kind       opKind
	agent, key string
	host       int
	// body says which of the key's two requests a submission was.
	body int
	// call and end are from one counter.
	call, end int64

	outcome outcome
	run     string
	view    view
}

// A view is what an answer showed of a run.
type view struct {
	events int64
	state  api.State
	output string
	// cause is the code of its error.
	cause api.Code
}

func (o op) seeing(run api.Run) op {
	o.outcome, o.run, o.view = shown, run.ID, view{events: run.Events, state: run.State, output: run.Output}
	if run.ID == "" {
		o.outcome = absent
	}
	if run.Error != nil {
		o.view.cause = run.Error.Code
	}
	return o
}

func (o op) String() string {
	text := fmt.Sprintf("[%d, %d] host%d %s %s", o.call, o.end, o.host, o.kind, o.key)
	if o.kind == opSubmit {
		text += fmt.Sprint(" body ", o.body)
	}
	text += fmt.Sprintf(": %s %s", cmp.Or(o.outcome, "unknown"), o.run)
	if o.outcome == shown {
		text += fmt.Sprint(" ", o.view)
	}
	return text
}

// A keyState is all that is known of one key, its run and its agent.
//
// A request of unknown outcome may take effect at any later time, or never. It
// is not left open for ever, which would make the search exponential. It only
// makes an offer, which the first answer that shows its effect takes up.
type keyState struct {
	// offered has a bit for each body that may have been admitted unseen. Once
	// the run is known, bodies has those that it may be of.
	offered, bodies uint8
	run             string
	view            view

	cancelOffered bool
	// sealFailed lets the run be cancelled: such a seal is in force on its own host before the ledger has it.
	sealFailed, sealed, sealAcknowledged bool
	// doomed: the run was unfinished under the seal, so it can only be cancelled.
	doomed bool
}

// step reports whether an op can come next, and applies it.
func (s *keyState) step(o op) bool {
	switch o.kind {
	case opSubmit:
		return s.submit(o)
	case opLookUp:
		if o.outcome == absent {
			return s.seeNoRun()
		}
		return s.bind(o.run, 0b11) && s.see(o.view)
	case opCancel:
		s.cancelOffered = true
		return o.outcome == unknown || o.view.state.Final() && o.run == s.run && s.see(o.view)
	case opSeal:
		s.sealFailed, s.sealed = s.sealFailed || o.outcome == unknown, s.sealed || o.outcome == sealed
		return o.outcome != active
	case opSealAcknowledged:
		s.sealAcknowledged = true
		return true
	case opReadAgent:
		return s.sealed == (o.outcome == sealed)
	}
	return o.run == s.run && s.see(o.view)
}

func (s *keyState) submit(o op) bool {
	body := uint8(1) << o.body
	switch o.outcome {
	case admitted:
		free := s.run == "" && !s.sealed
		s.run, s.bodies, s.offered = o.run, body, 0
		return free
	case replayed:
		return s.bind(o.run, body)
	case conflicted:
		return s.bind(o.run, ^body)
	case sealed:
		return s.sealed && s.seeNoRun()
	}
	if s.run == "" && !s.sealed {
		s.offered |= body
	}
	return true
}

// bind takes in that the key has this run, of one of these bodies.
func (s *keyState) bind(run string, bodies uint8) bool {
	if s.run == "" {
		s.run, s.bodies, s.offered = run, s.offered, 0
	}
	s.bodies &= bodies
	return run != "" && s.run == run && s.bodies != 0
}

func (s *keyState) seeNoRun() bool {
	if s.sealed {
		s.offered = 0
	}
	return s.run == ""
}

// see allows for a run moving on by itself, but never back, and never out of a final state.
func (s *keyState) see(now view) bool {
	before, doomed := s.view, s.doomed
	s.view, s.doomed = now, doomed || s.sealed && !now.state.Final()
	switch {
	case s.sealAcknowledged && !now.state.Final():
		return false
	case now.events <= before.events:
		return now == before
	case before.state.Final():
		// A late tool result adds an event.
		before.events = now.events
		return now == before
	case now.state == api.Cancelled && now.cause == api.CodeAgentSealed:
		return s.sealed || s.sealFailed
	case now.state == api.Cancelled:
		return s.cancelOffered
	}
	return !doomed || !now.state.Final()
}

// partition splits a history by key. All that keys share is the moment of their
// agent's seal. So each key also gets the seal, and the two answers about any key
// that bound that moment most tightly.
func partition(history []op) map[string][]op {
	byKey, byAgent, agentOf := map[string][]op{}, map[string][]op{}, map[string]string{}
	for _, o := range history {
		if o.kind != opSeal && o.kind != opReadAgent {
			byKey[o.key], agentOf[o.key] = append(byKey[o.key], o), o.agent
		}
		if o.kind == opCancel && o.outcome != unknown {
			// A cancel takes effect before the run in its answer is read.
			offer := o
			offer.outcome = unknown
			byKey[o.key] = append(byKey[o.key], offer)
		}
		if o.kind == opSeal || o.kind == opReadAgent || o.outcome == admitted || o.outcome == sealed {
			byAgent[o.agent] = append(byAgent[o.agent], o)
		}
	}
	for agent, ops := range byAgent {
		byAgent[agent] = sealOps(ops)
	}
	for key, ops := range byKey {
		byKey[key] = append(ops, byAgent[agentOf[key]]...)
	}
	return byKey
}

// sealOps returns an agent's seal as one op, from its first attempt to its first
// acknowledgement, with the last sight of the agent active and the first of it sealed.
func sealOps(ops []op) (kept []op) {
	var failed, answered, sawActive, sawSealed []op
	for _, o := range ops {
		switch {
		case o.kind == opSeal && o.outcome == unknown:
			failed = append(failed, o)
		case o.kind == opSeal:
			answered = append(answered, o)
		case o.outcome == sealed:
			o.kind = opReadAgent
			sawSealed = append(sawSealed, o)
		default:
			o.kind, o.outcome = opReadAgent, active
			sawActive = append(sawActive, o)
		}
	}
	if len(failed) > 0 {
		kept = append(kept, slices.MinFunc(failed, byCall))
	}
	if len(answered) > 0 {
		seal := slices.MinFunc(answered, byEnd)
		seal.call = slices.MinFunc(slices.Concat(failed, answered), byCall).call
		kept = append(kept, seal, op{kind: opSealAcknowledged, host: seal.host, call: seal.end, end: seal.end, outcome: sealed})
	}
	if len(sawSealed) > 0 {
		kept = append(kept, slices.MinFunc(sawSealed, byEnd))
	}
	if len(kept) > 0 && len(sawActive) > 0 {
		kept = append(kept, slices.MaxFunc(sawActive, byCall))
	}
	return kept
}

func byCall(a, b op) int { return cmp.Compare(a.call, b.call) }
func byEnd(a, b op) int  { return cmp.Compare(a.end, b.end) }

func judgeHistory(r *record, object objector) {
	model := porcupine.Model{
		Init: func() any { return keyState{} },
		Step: func(before, o, _ any) (bool, any) {
			s := before.(keyState)
			ok := s.step(o.(op))
			return ok, s
		},
	}
	byKey := partition(r.history)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		var ops []porcupine.Operation
		for _, o := range byKey[key] {
			if o.outcome == unknown {
				o.end = o.call // an offer is best made at once
			}
			ops = append(ops, porcupine.Operation{Input: o, Call: o.call, Return: o.end})
		}
		switch porcupine.CheckOperationsTimeout(model, ops, 30*time.Second) {
		case porcupine.Unknown:
			object("key %s: the checker ran out of time on\n%s", key, describe(byKey[key]))
		case porcupine.Illegal:
			object("key %s: no order explains\n%s", key, describe(byKey[key]))
		}
	}
}

func describe(ops []op) string {
	var lines []string
	for _, o := range slices.SortedStableFunc(slices.Values(ops), byCall) {
		lines = append(lines, o.String())
	}
	return strings.Join(lines, "\n")
}
