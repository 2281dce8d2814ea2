package run

import (
	"cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
)

// A remote agent's whole run is one effect, of the class lookup. Each model call
// of the local run attaches to it, so interruptions need no rules of their own.

// RemoteKey is the idempotency key of the run's remote run.
func (o *Origin) RemoteKey() string { return effectKey(o.ID, "remote") }

func (p *Progress) remoteIs(state api.RemoteState) bool {
	return p.Remote != nil && p.Remote.State == state
}

// RemoteStarted reports whether a request may have started a remote run that is not known to have ended.
func (p *Progress) RemoteStarted() bool { return p.remoteIs(api.RemoteRunning) }

// RemoteOutlives reports whether the run has ended, and its remote run is still to be stopped.
func (p *Progress) RemoteOutlives() bool { return p.State.Final() && p.RemoteStarted() }

// RemoteAnswer returns the answer to the remote run's last question, or nil.
func (s *State) RemoteAnswer() *abi.Answer {
	last := s.History[len(s.History)-1]
	if last.Role != abi.RoleTool || !s.RemoteStarted() {
		return nil
	}
	return &abi.Answer{Question: last.Parts[0].CallID, Text: last.Parts[0].Text, Sent: s.answerSent}
}

// RemoteSend asks leave to send a request that may change the remote. Leave is
// given if the run is still calling the model after the step.
type RemoteSend struct {
	Attempt int
	// Identity has just been checked. It pins a child, which had no way to ask at its admission.
	Identity string
}

func (in RemoteSend) apply(st *step) error {
	s := &st.State
	switch err := (ModelText{Attempt: in.Attempt}).apply(st); {
	case err != nil || st.world.Closing():
		return err
	case s.remoteSent && s.ModelCalls >= s.Budget.ModelCalls:
		st.failModelBudget()
	case st.clear(""):
		st.emit(Event{Type: api.EventRemoteCalled, Key: s.RemoteKey(), Attempt: s.remote().Sends + 1, Identity: in.Identity})
	}
	return nil
}

// RemoteCheckpoint saves the remote run's id.
type RemoteCheckpoint struct {
	Attempt int
	abi.Checkpoint
}

func (in RemoteCheckpoint) apply(st *step) error {
	err := ModelText{Attempt: in.Attempt}.apply(st)
	if err == nil {
		st.emit(Event{Type: api.EventRemoteStarted, Key: st.State.RemoteKey(), Text: in.RunID, Context: in.Data})
	}
	return err
}

// RemoteAway pauses a run whose remote cannot be reached. That loses nothing, and bounds the retries.
type RemoteAway struct {
	Attempt int
	Reason  string
}

func (in RemoteAway) apply(st *step) error {
	err := ModelText{Attempt: in.Attempt}.apply(st)
	if err == nil {
		st.emit(Event{Type: api.EventPaused, Pauser: ByHost, Note: in.Reason})
	}
	return err
}

// RemoteEnded says how a remote run ended that had outlived this one.
type RemoteEnded struct {
	State  api.RemoteState
	Reason string
}

func (in RemoteEnded) apply(st *step) error {
	if !st.State.RemoteOutlives() {
		return ErrStale
	}
	if st.Sealed {
		in.Reason = "" // it may quote the remote
	}
	st.endRemote(in)
	return nil
}

func (st *step) endRemote(end RemoteEnded) {
	st.emit(Event{Type: api.EventRemoteEnded, Key: st.State.RemoteKey(), Text: string(end.State), Note: end.Reason})
}

// questionCall lets the remote's question wait for its answer as the run's own would.
func questionCall(q *abi.Question) abi.Part {
	return abi.Part{Kind: abi.PartToolCall, CallID: q.ID, Name: name.AskUser, Text: toJSON(struct {
		Question string `json:"question"`
	}{q.Text})}
}

// resolveRemote follows the event that records the decision.
func (st *step) resolveRemote(in Resolve) {
	switch in.Decision {
	case api.DecideResult:
		st.emit(Event{Type: api.EventTextVoided})
		st.finishWith(in.Output)
	case api.DecideFail:
		st.fail(api.CodeEffectFailed, "%s failed the run, since nobody could tell what became of its remote run", cmp.Or(in.By, "an operator"))
	}
}

func (s *State) remote() Remote { return *cmp.Or(s.Remote, new(Remote)) }

func (s *State) applyToRemote(e *Event) {
	r := s.remote()
	switch e.Type {
	case api.EventRemoteCalled:
		// A model call pays for its first request.
		if s.remoteSent {
			s.ModelCalls++
		}
		r.State, r.Sends, r.Identity = api.RemoteRunning, e.Attempt, cmp.Or(r.Identity, e.Identity)
		s.remoteSent, s.answerSent = true, true
	case api.EventRemoteStarted:
		r.State, r.RunID, r.Data, s.crashes = api.RemoteRunning, e.Text, e.Context, 0
	case api.EventRemoteEnded:
		r.State, r.Note = api.RemoteState(e.Text), e.Note
	case api.EventResolved:
		s.enter(api.Queued)
		switch s.resolved = true; e.Decision {
		case api.DecideRetry:
			r, s.crashes = Remote{Identity: r.Identity, Sends: r.Sends}, 0
		case api.DecideResult:
			r.State, r.Note = api.RemoteSucceeded, ""
		}
	}
	s.Remote = &r
}

// unknownRemote lists the remote run, in a run that is unknown or final, unless its end was seen.
func (s *State) unknownRemote() []CallRef {
	if !s.RemoteStarted() && !s.remoteIs(api.RemoteUnknown) {
		return nil
	}
	return []CallRef{{Key: s.RemoteKey(), Tool: "remote:" + s.Agent, Attempt: s.Remote.Sends, Run: s.ID}}
}
