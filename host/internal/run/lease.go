package run

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

// Revoke takes a resource from the run and from those below it. Each keeps its
// own record of that, and hands it to the children that it has later.
type Revoke struct {
	api.Revocation
	By     string
	Masked int
}

func (in Revoke) apply(st *step) error {
	if st.State.State.Final() {
		return st.wrongState("its leases have ended with it")
	}
	for _, below := range st.subtree() {
		if !below.State.IsRevoked(in.Resource) {
			below.emit(Event{Type: api.EventRevoked, Text: string(in.Resource), Note: in.Reason, By: in.By, Masked: in.Masked})
		}
	}
	return nil
}

// IsRevoked reports whether the run may not lease a resource.
func (p *Progress) IsRevoked(r api.Resource) bool { return slices.Contains(p.Revoked, r) }

func (s *State) applyToLeases(e *Event) {
	r := api.Resource(e.Text)
	s.Revoked = slices.DeleteFunc(slices.Clone(s.Revoked), func(other api.Resource) bool { return other == r })
	if e.Type == api.EventRevoked {
		s.Revoked = append(s.Revoked, r)
	}
}

func (st *step) inheritRevocations(parent *step) {
	for _, r := range parent.State.Revoked {
		st.emit(Event{Type: api.EventRevoked, Text: string(r), Run: parent.State.ID})
	}
}

// reinstate lifts, in the run and below it, only the revocations that one of
// those is paused for. So a resume after any other pause gives nothing back.
func (st *step) reinstate(in Resume) {
	runs := st.subtree()
	for _, paused := range runs {
		for _, r := range in.Reinstate {
			if !paused.State.Blocked() || paused.State.Note != revokedNote(r) {
				continue
			}
			for _, below := range runs {
				if below.State.IsRevoked(r) {
					below.emit(Event{Type: api.EventReinstated, Text: string(r), By: in.By})
				}
			}
		}
	}
}

// obstacle is [World.Obstacle], after the run's own revocations.
func (st *step) obstacle(tool string) string {
	if len(st.State.Revoked) > 0 {
		for _, r := range st.world.Resources(st.origin(), tool) {
			if st.State.IsRevoked(r) {
				return revokedNote(r)
			}
		}
	}
	return st.world.Obstacle(st.origin(), tool)
}

func revokedNote(r api.Resource) string {
	return fmt.Sprintf("%s is revoked for this run; an operator may resume the run to give it back", r)
}
