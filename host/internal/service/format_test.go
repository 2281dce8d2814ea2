package service

import (
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

// A digest is stored for good, so a member that is added must not change that of a request without it.
func TestAPlainRequestKeepsItsDigest(t *testing.T) {
	scripted(t, func(t *testing.T, s *sim) {
		st := s.host.store
		s.mustBegin("task")
		binding, err := st.Binding(t.Context(), st.Digest("key", operator.Tenant, operator.Subject, "submit", "a", "task"))
		if want := st.Digest("submit", "a", "task", "", "", "true"); err != nil || string(binding.Digest) != string(want) {
			t.Errorf("the digest is %x, %v; want %x", binding.Digest, err, want)
		}
		lower := api.Submission{Key: "task", Agent: "a", Task: "task", ConfirmWrites: true, Budget: api.Budget{Tokens: 1}}
		if _, err := s.host.Submit(t.Context(), operator, lower, SubmitOptions{}); api.CodeOf(err) != api.CodeKeyConflict {
			t.Errorf("the same key with a budget gave %v", err)
		}
	})
}
