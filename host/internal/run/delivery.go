package run

import (
	"fmt"

	"github.com/holdfast/holdfast/host/api"
)

// DeliveryDue reports whether the run has ended, and its result is still to be sent to its client.
func (p *Progress) DeliveryDue() bool {
	return p.State.Final() && p.Delivery != nil && p.Delivery.State == api.DeliveryPending
}

// DeliveryKey is the same on every attempt.
func (o *Origin) DeliveryKey() string { return effectKey(o.ID, "delivery") }

// A Parcel is what an adapter needs to deliver a result.
type Parcel struct {
	Run     api.Run
	ReplyTo string
}

// Deliver asks leave to send the result. If it is given, the step fills in Parcel.
type Deliver struct{ Parcel *Parcel }

func (in Deliver) apply(st *step) error {
	s := &st.State
	if !s.DeliveryDue() || st.Sealed || st.world.Closing() {
		return ErrStale
	}
	if !st.abandonIfSpent() {
		st.emit(Event{Type: api.EventDelivering, Key: s.DeliveryKey(), Attempt: s.Delivery.Attempts + 1})
		*in.Parcel = Parcel{s.View(), s.replyTo}
		in.Parcel.Run.Output = s.output()
	}
	return nil
}

// DeliveryEnded ends an attempt, or says why none can be made. With no Reason the client has the result.
type DeliveryEnded struct {
	Reason string
	// Refused: no other attempt would fare better.
	Refused bool
	Masked  int
}

func (in DeliveryEnded) apply(st *step) error {
	if !st.State.DeliveryDue() {
		return ErrStale
	}
	e := Event{Key: st.State.DeliveryKey(), Note: in.Reason, Masked: in.Masked}
	switch {
	case in.Reason == "":
		e.Type = api.EventDelivered
	case in.Refused:
		e.Type = api.EventDeliveryAbandoned
	default:
		e.Type = api.EventDeliveryFailed
		defer st.abandonIfSpent()
	}
	st.emit(e)
	return nil
}

func (st *step) abandonIfSpent() bool {
	d := st.State.Delivery
	if d.Attempts < st.world.Limits().DeliveryAttempts {
		return false
	}
	note := fmt.Sprintf("no attempt of %d was acknowledged (limits.delivery_attempts)", d.Attempts)
	if d.Note != "" {
		note += "; the last to fail: " + d.Note
	}
	st.emit(Event{Type: api.EventDeliveryAbandoned, Key: st.State.DeliveryKey(), Note: note})
	return true
}

func (st *step) stopDeliveryAtSeal() {
	if st.Sealed && st.State.DeliveryDue() {
		st.emit(Event{Type: api.EventDeliveryAbandoned, Key: st.State.DeliveryKey(), Note: "the agent is sealed"})
	}
}

func (s *State) applyToDelivery(e *Event) error {
	if s.Delivery == nil {
		return fmt.Errorf("the run has no delivery for %q", e.Type)
	}
	d := *s.Delivery
	switch e.Type {
	case api.EventDelivering:
		d.Attempts = e.Attempt
	case api.EventDeliveryFailed:
		d.Note = e.Note
	case api.EventDelivered:
		d.State, d.Note = api.DeliveryDone, ""
	case api.EventDeliveryAbandoned:
		d.State, d.Note = api.DeliveryAbandoned, e.Note
	}
	s.Delivery = &d
	return nil
}
