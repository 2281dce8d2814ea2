// Package history decides whether all that a server has answered, across its
// restarts, can be true at once.
//
// The answers must be linearizable against a model of keys, runs and seals.
// Agents share nothing, so each is checked on its own.
package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// A Kind is what an operation asked for.
type Kind int

// The kinds of operation.
const (
	Submit Kind = iota
	Cancel
	Seal
	ReadRun
	ReadAgent
	List
	restart
)

// An Outcome is what the server said to a submission, a cancel or a seal.
type Outcome int

// The outcomes.
const (
	// Unknown is no reply, or one that promises nothing.
	Unknown Outcome = iota
	Acknowledged
	// Replayed acknowledges a submission whose key was already used.
	Replayed
	// Conflicted refuses a submission whose key has another task.
	Conflicted
	// Closed refuses a submission because its agent is sealed.
	Closed
)

// An Op is one request and its answer, within one tenant.
type Op struct {
	Kind    Kind
	Outcome Outcome
	// Agent may be left out where an earlier operation has given it for the Run.
	Agent string
	// Key, which includes the rest of its scope, and Task are a submission's.
	Key, Task string
	// Run is an id. State is the run's, or the agent's.
	Run, State, Output string
	// Runs are the ids of all the agent's runs, in a List.
	Runs []string
	// Text describes the operation to a person.
	Text string
}

// ErrUndecided means that the check ran out of time.
var ErrUndecided = errors.New("the history is too tangled to check in time")

// A History is safe for concurrent use. The zero value is empty.
type History struct {
	mu    sync.Mutex
	clock int64
	ops   []porcupine.Operation
}

// Begin marks the moment before a request is sent. The function that it
// returns records what the answer showed.
func (h *History) Begin() (end func(...Op)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	call := h.clock
	return func(ops ...Op) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.clock++
		for _, op := range ops {
			if op.Kind == Seal && op.Outcome == Acknowledged {
				// A seal takes effect in steps, and others may see it under way.
				begun := op
				begun.Outcome = Unknown
				h.ops = append(h.ops, porcupine.Operation{Input: begun, Call: call, Return: h.clock})
			}
			h.ops = append(h.ops, porcupine.Operation{Input: op, Call: call, Return: h.clock})
		}
	}
}

// Restart records that the process which got the requests so far is gone.
func (h *History) Restart() { h.Begin()(Op{Kind: restart}) }

// Check returns an error that names an answer which no order of the operations explains.
func (h *History) Check(limit time.Duration) error {
	byAgent := h.partition()
	for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
		switch result, info := porcupine.CheckOperationsVerbose(model(), byAgent[agent], limit); result {
		case porcupine.Unknown:
			return ErrUndecided
		case porcupine.Illegal:
			return explain(byAgent[agent], info.PartialLinearizations()[0])
		}
	}
	return nil
}

func (h *History) partition() map[string][]porcupine.Operation {
	h.mu.Lock()
	defer h.mu.Unlock()
	byAgent, agentOf := map[string][]porcupine.Operation{}, map[string]string{}
	var restarts []porcupine.Operation
	for _, o := range h.ops {
		op := o.Input.(Op)
		if op.Agent == "" {
			op.Agent = agentOf[op.Run]
		} else if op.Run != "" {
			agentOf[op.Run] = op.Agent
		}
		if op.Kind == restart {
			restarts = append(restarts, o)
		} else {
			byAgent[op.Agent] = append(byAgent[op.Agent], o)
		}
	}
	for agent, ops := range byAgent {
		byAgent[agent] = append(ops, restarts...)
	}
	return byAgent
}

func model() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return newState() },
		Step: func(before, op, _ any) (bool, any) {
			after, objection := before.(state).after(op.(Op))
			return objection == "", after
		},
		Equal: func(a, b any) bool { return a.(state).equal(b.(state)) },
	}
}

// explain follows the longest order that holds, and says why the first answer
// that it leaves out cannot come next.
func explain(ops []porcupine.Operation, orders [][]int) error {
	var longest []int
	for _, order := range orders {
		if len(order) > len(longest) {
			longest = order
		}
	}
	s := newState()
	for _, i := range longest {
		s, _ = s.after(ops[i].Input.(Op))
	}
	var stuck *porcupine.Operation
	for i := range ops {
		if !slices.Contains(longest, i) && (stuck == nil || ops[i].Return < stuck.Return) {
			stuck = &ops[i]
		}
	}
	op := stuck.Input.(Op)
	_, objection := s.after(op)
	return fmt.Errorf("the server's answers contradict each other: %s, but %s", objection, op.Text)
}
