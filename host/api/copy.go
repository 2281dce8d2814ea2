package api

import "time"

// A LedgerCopy says what came of moving a ledger.
type LedgerCopy struct {
	// From and To name the two plugins.
	From string `json:"from"`
	To   string `json:"to"`
	// Entries and Bytes count the keys and values that were found equal on both sides.
	Entries int64 `json:"entries"`
	Bytes   int64 `json:"bytes"`
	// Written and Removed count the entries that this attempt changed in the destination.
	Written int64 `json:"written"`
	Removed int64 `json:"removed"`
	// Resumed: an earlier attempt had begun.
	Resumed bool `json:"resumed"`
	// AlreadyDone: an earlier attempt had finished, and this one changed nothing.
	AlreadyDone bool      `json:"already_done"`
	FinishedAt  time.Time `json:"finished_at"`
}

// A CopyPhase is one pass over a ledger that is being moved.
type CopyPhase string

// The phases.
const (
	CopyMeasuring CopyPhase = "measuring" // only if the destination's limits are lower than the source's
	CopyWriting   CopyPhase = "copying"
	CopyVerifying CopyPhase = "verifying"
)

// A CopyProgress says how much of the source a phase has read.
type CopyProgress struct {
	Phase          CopyPhase
	Entries, Bytes int64
}
