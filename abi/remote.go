package abi

// A RemoteCall is what the host knows of a run that goes on elsewhere. It comes
// with the events of a provider that has [FeatureLookup].
type RemoteCall struct {
	// Key is for the remote's idempotency key. It is the same on every attempt.
	Key string `json:"key"`
	// Identity is the one that the run is pinned to.
	Identity string `json:"identity,omitempty"`
	// Thread is a name that all the runs of one thread share.
	Thread string `json:"thread,omitempty"`
	// ConfirmWrites: the run was confirmed as one that may change things.
	ConfirmWrites bool `json:"confirm_writes,omitempty"`
	// Checkpoint is the last that was saved. With none, a start may or may not have arrived.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// Answer is the user's, to the last question that was asked.
	Answer *Answer `json:"answer,omitempty"`
}

// A Checkpoint lets a provider find its remote run after a restart. It may be 4 KiB
// in all, and is refused if it holds a secret. It is no place for a model's text.
type Checkpoint struct {
	// RunID is the remote's own. It never changes.
	RunID string `json:"run_id"`
	Data  string `json:"data,omitempty"`
}

// An Answer is for the [Question] that has the id in Question.
type Answer struct {
	Question string `json:"question"`
	Text     string `json:"text"`
	// Sent: it may have reached the remote already.
	Sent bool `json:"sent,omitempty"`
}

// A Remote is what a service says of itself.
type Remote struct {
	// Identity changes whenever the service may have forgotten the keys and runs that it had.
	Identity string `json:"identity"`
	// Agent has the description, capabilities and exclusions, as far as they are known.
	Agent Agent `json:"agent"`
}
