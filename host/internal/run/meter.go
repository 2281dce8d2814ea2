package run

import (
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/host/api"
)

// Each sending of a metered model call is a charge, from its intent until the meter
// has acknowledged its verdict. The verdict follows from the event that ends the
// call, whichever that is, so it is durable with that event, and there is only one.

// A Verdict is what the meter is to be told of a charge.
type Verdict string

// The verdicts. A charge has none while its call is in progress.
const (
	Settle  Verdict = "settle"
	Release Verdict = "release"
)

// chargeKey is for the intent that is the run's next event. A restored run comes to
// the same offsets again, so the key is also of the store's incarnation.
func (s *State) chargeKey(incarnation string) string {
	return effectKey(s.ID, "model "+strconv.FormatInt(s.Offset+1, 10)+" "+incarnation)
}

// OpenCharge returns that of the model call in progress, or nil.
func (p *Progress) OpenCharge() *Charge {
	if n := len(p.Charges); n > 0 && p.Charges[n-1].Verdict == "" {
		return &p.Charges[n-1]
	}
	return nil
}

// ModelReserved is the meter's answer about a charge. The call may be sent if
// the run is still calling the model after the step.
type ModelReserved struct {
	Key        string
	Credential api.CredentialSource
	// Refusal fails the run if its code is [api.CodeUsageRefused], and else pauses it.
	Refusal *Failure
	Masked  int
}

func (in ModelReserved) apply(st *step) error {
	switch open := st.State.OpenCharge(); {
	case open == nil || open.Key != in.Key || open.Reserved:
		return ErrStale
	case st.world.Closing(): // the run is about to be interrupted, and the charge released
	case in.Refusal == nil:
		st.emit(Event{Type: api.EventUsageReserved, Key: in.Key, Credential: in.Credential})
	case in.Refusal.Code == api.CodeUsageRefused:
		st.emit(Event{Type: api.EventFailed, Failure: in.Refusal, Masked: in.Masked})
	default:
		st.emit(Event{Type: api.EventPaused, Pauser: ByHost, Note: in.Refusal.Message, Masked: in.Masked})
	}
	return nil
}

// Metered says that the meter has acknowledged a charge's verdict.
type Metered struct{ Key string }

func (in Metered) apply(st *step) error {
	i := slices.IndexFunc(st.State.Charges, func(c Charge) bool { return c.Key == in.Key && c.Verdict != "" })
	switch {
	case i < 0:
		return ErrStale
	case st.State.Charges[i].Verdict == Release:
		st.emit(Event{Type: api.EventUsageReleased, Key: in.Key})
	default:
		st.emit(Event{Type: api.EventUsageSettled, Key: in.Key})
	}
	return nil
}

// applyToCharges follows every event.
func (s *State) applyToCharges(e *Event) {
	switch e.Type {
	case api.EventModelCalled:
		if e.Key != "" {
			s.Charges = append(slices.Clip(s.Charges), Charge{Key: e.Key})
		}
	case api.EventUsageSettled, api.EventUsageReleased:
		s.Charges = slices.DeleteFunc(slices.Clone(s.Charges), func(c Charge) bool { return c.Key == e.Key })
	}
	if s.OpenCharge() == nil || s.CallingModel() && e.Type != api.EventUsageReserved {
		return
	}
	s.Charges = slices.Clone(s.Charges)
	switch c := s.OpenCharge(); {
	case e.Type == api.EventUsageReserved:
		c.Reserved, c.Credential = true, e.Credential
	case !c.Reserved || e.Unsent:
		c.Verdict = Release
	default:
		spent := e.tokens()
		c.Verdict, c.InputTokens, c.OutputTokens = Settle, spent.InputTokens, spent.OutputTokens
	}
}

// tokens returns those that an event which ends a model call records.
func (e *Event) tokens() Usage {
	switch {
	case e.Reply != nil:
		return Usage{InputTokens: e.Reply.InputTokens, OutputTokens: e.Reply.OutputTokens}
	case e.Spent != nil:
		return *e.Spent
	}
	return Usage{}
}

// withoutReply completes an event that ends a model call which gave no message.
func (e Event) withoutReply(unsent bool, input, output int64) Event {
	if input > 0 || output > 0 {
		e.Spent = &Usage{InputTokens: max(input, 0), OutputTokens: max(output, 0)}
	}
	e.Unsent = unsent && e.Spent == nil
	return e
}
