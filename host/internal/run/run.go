// Package run is the life of a run and its children, as a state machine with no
// I/O and no clock.
//
// [Step] decides: it turns an input into events to commit and effects to send
// afterwards. State changes only by applying events, and [Replay] applies the
// same events in the same way, so a recovered run is the run that crashed.
package run

import (
	"cmp"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// A State is everything known about a run. It is a value: a step leaves the
// one it was given as it was, though only one successor may be kept.
type State struct {
	Head
	// Context is the JSON object that came with the task.
	Context string
	// History is the run's own conversation so far. It ends with a user or tool
	// message whenever the model is due.
	History []abi.Message

	// calls are those of the last reply, until all have results.
	calls []call
	// text is the output of the last model call.
	text  []string
	model modelPhase
	// crashes counts those since the run last got anywhere.
	crashes int
	// resolved: an operator has decided on one of the run's calls before.
	resolved bool
	// lapse is set by a restore.
	lapse lapse
	// lastWord is the result of a tool that ends the run.
	lastWord *string

	// replyTo is the adapter's, for the delivery.
	replyTo string
	// remoteSent: the next request to the remote is not paid for. answerSent: one has gone since the last answer.
	remoteSent, answerSent bool

	// showing is the event that made the run waiting or unknown.
	showing Event
	// about is the subject that its findings must have, if any.
	about    string
	findings Findings
	// prints has the recorded fingerprints by name, and notice tells the model of a drift.
	prints map[string]string
	notice string
}

type modelPhase int

const (
	modelIdle      modelPhase = iota
	modelCalling              // a call is in flight
	modelAbandoned            // a call was cut off, and its text is not yet voided
)

// CallingModel reports whether the run wants the answer to a model call.
func (s *State) CallingModel() bool { return s.model == modelCalling }

// Settled reports whether nothing more can happen to the run: it is final, owes
// nothing, and no late tool result is on its way.
func (s *State) Settled() bool { return s.State.Final() && !s.InFlight && !s.Owes() }

// Owes reports whether a run that has ended still needs an owner.
func (p *Progress) Owes() bool { return p.hasErrand() || p.State.Final() && len(p.Charges) > 0 }

// NeedsOwner reports whether the next host must take the run over.
func (p *Progress) NeedsOwner() bool { return !p.State.Final() || p.Owes() }

func (p *Progress) hasErrand() bool { return p.DeliveryDue() || p.RemoteOutlives() }

// AtRest reports whether the run waits with nothing in flight, so that its
// owner need keep only its head.
func (s *State) AtRest() bool { return s.State != api.Running && !s.InFlight }

// Blocked reports whether the host has paused the run for want of something.
func (p *Progress) Blocked() bool { return p.PausedBy == ByHost }

// RootID returns the id of the run at the top of this one's tree.
func (o *Origin) RootID() string { return cmp.Or(o.Root, o.ID) }

// ThreadID returns the thread that the run is in, or works for.
func (o *Origin) ThreadID() string { return cmp.Or(o.Thread, o.RootThread) }

// Ancestry lists the agents besides its own whose seal ends the run.
func (o *Origin) Ancestry() []string {
	if len(o.Above) == 0 {
		return o.Lineage
	}
	return slices.Concat(o.Lineage, o.Above)
}

// Caller returns who admitted the run.
func (o *Origin) Caller() api.Caller {
	return api.Caller{Tenant: o.Tenant, Subject: o.Subject, Role: o.Role, ByToken: o.ByToken}
}

// Public returns as much of the origin as an embedder's code is told.
func (o *Origin) Public() api.Origin {
	return api.Origin{Caller: o.Caller(), Agent: o.Agent, RunID: o.ID, RootID: o.RootID()}
}

// Replay rebuilds a run from its head and all its events.
func Replay(head Head, events []Event) (State, error) {
	s := State{Head: Head{Origin: head.Origin, Fence: head.Fence, Owner: head.Owner}}
	for i := range events {
		if events[i].Offset != s.Offset+1 {
			return State{}, fmt.Errorf("event %d is missing", s.Offset+1)
		}
		if err := s.apply(&events[i]); err != nil {
			return State{}, fmt.Errorf("event %d: %w", events[i].Offset, err)
		}
	}
	if s.Offset != head.Offset {
		return State{}, fmt.Errorf("it has %d events, and should have %d", s.Offset, head.Offset)
	}
	return s, nil
}

// NewID returns a run id. Ids sort by time, so that the ledger's writes land
// together and a scan lists runs in order.
func NewID(now time.Time) string {
	var id [15]byte
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMicro())<<8)
	_, _ = rand.Read(id[7:]) // never fails
	return "run_" + idEncoding.EncodeToString(id[:])
}

// FirstID sorts after every id that was made before a time, and before all others.
func FirstID(at time.Time) string {
	var id [15]byte
	binary.BigEndian.PutUint64(id[:], uint64(max(at.UnixMicro(), 0))<<8)
	return "run_" + idEncoding.EncodeToString(id[:])
}

// IDLength is the length of every run id.
const IDLength = len("run_") + 24

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz")
