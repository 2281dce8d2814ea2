package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// The bounds on what a run keeps.
const (
	maxFindings = 200
	maxRefusals = 20
	maxSummary  = 4096
	maxSubject  = 256
	maxExcerpt  = 200
)

// A claim is a finding as a model writes and reads it.
type claim struct {
	Type    string `json:"type"`
	Subject string `json:"subject,omitempty"`
	Summary string `json:"summary"`
}

func (st *step) report(c call) {
	var args struct {
		Findings []claim `json:"findings"`
	}
	if !st.arguments(c, &args) {
		return
	}
	var reported Findings
	for _, claim := range args.Findings {
		f := Finding{Run: st.State.ID, Type: claim.Type, Subject: cmp.Or(claim.Subject, st.State.about), Summary: claim.Summary}
		// The id comes from the content, so a finding that a later attempt reports again is the same one.
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", f.Run, f.Type, f.Subject, f.Summary))
		f.ID = "fnd_" + hex.EncodeToString(sum[:12])
		reported.Accepted = append(reported.Accepted, f)
	}
	added, reasons := st.takeFindings(reported)
	receipt := fmt.Sprintf("Recorded %d new findings.", added)
	if len(reasons) > 0 {
		receipt += " These were refused:\n" + strings.Join(reasons, "\n")
	}
	st.emit(c.resultEvent(receipt, len(reasons) > 0))
}

// takeFindings holds findings to the run's contract, whether they are its own
// or a child's, and records those that are new. The reasons are for the model.
func (st *step) takeFindings(offered Findings) (added int, reasons []string) {
	s, contract := &st.State, st.world.Contract(st.origin())
	news := Findings{AcceptedOmitted: offered.AcceptedOmitted, RefusedOmitted: offered.RefusedOmitted}
	refusals := slices.Clone(offered.Refused)
	kept := map[string]bool{}
	for _, f := range s.findings.Accepted {
		kept[f.ID] = true
	}
	for i, f := range offered.Accepted {
		if kept[f.ID] {
			continue
		}
		switch reason := contract.refuses(f, s.about, len(kept)); {
		case reason != "":
			refusals = append(refusals, Refusal{Run: f.Run, Reason: reason, Excerpt: excerpt(f.Summary, maxExcerpt)})
			if len(reasons) < maxRefusals {
				reasons = append(reasons, fmt.Sprintf("finding %d: %s", i+1, reason))
			}
		case len(kept) == maxFindings:
			news.AcceptedOmitted++
		default:
			kept[f.ID], news.Accepted = true, append(news.Accepted, f)
		}
	}
	room := min(maxRefusals-len(s.findings.Refused), len(refusals))
	news.Refused, news.RefusedOmitted = refusals[:room], news.RefusedOmitted+len(refusals)-room
	if len(news.Accepted)+len(news.Refused)+news.AcceptedOmitted+news.RefusedOmitted > 0 {
		st.emit(Event{Type: api.EventFindings, Findings: &news})
	}
	return len(news.Accepted), reasons
}

// refuses says why a finding fails the contract, or "". A run with none keeps whatever its children bring.
func (c *Contract) refuses(f Finding, about string, kept int) string {
	switch {
	case c == nil:
		return ""
	case !slices.Contains(c.Types, f.Type):
		return fmt.Sprintf("its type %q is not one of %s", excerpt(f.Type, 64), strings.Join(c.Types, ", "))
	case about != "" && f.Subject != about:
		return fmt.Sprintf("its subject is not %q", about)
	case strings.TrimSpace(f.Summary) == "":
		return "its summary is empty"
	case len(f.Summary) > maxSummary || about == "" && len(f.Subject) > maxSubject:
		return fmt.Sprintf("its summary may have %d bytes, and its subject %d", maxSummary, maxSubject)
	case kept >= c.Max:
		return fmt.Sprintf("there may be only %d findings", c.Max)
	}
	return ""
}

func (s *State) applyFindings(news *Findings) error {
	if news == nil {
		return errors.New("it has no findings")
	}
	if len(news.Accepted)+len(news.Refused) > 0 {
		s.FindingsAt = append(s.FindingsAt, s.Offset)
	}
	s.FindingsOmitted += news.AcceptedOmitted
	s.RefusalsOmitted += news.RefusedOmitted
	s.findings = Findings{
		append(s.findings.Accepted, news.Accepted...), append(s.findings.Refused, news.Refused...), s.FindingsOmitted, s.RefusalsOmitted,
	}
	return nil
}

func excerpt(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
