package api

// Findings are what a run has reported under its output contract.
type Findings struct {
	Accepted []Finding `json:"accepted"`
	// Refused says why others did not pass the contract.
	Refused []RefusedFinding `json:"refused,omitempty"`
	// Both lists are bounded. These count what was left out of each.
	AcceptedOmitted int `json:"accepted_omitted,omitzero"`
	RefusedOmitted  int `json:"refused_omitted,omitzero"`
}

// A Finding is one thing that a run found.
type Finding struct {
	// ID is the same wherever the finding is shown, and however often it was reported.
	ID string `json:"id"`
	// Run is the run that reported it.
	Run     string `json:"run"`
	Type    string `json:"type"`
	Subject string `json:"subject,omitempty"`
	Summary string `json:"summary"`
}

// A RefusedFinding is a diagnostic.
type RefusedFinding struct {
	Run    string `json:"run"`
	Reason string `json:"reason"`
	// Excerpt is the start of the finding's summary.
	Excerpt string `json:"excerpt"`
}
