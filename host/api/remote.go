package api

// A RemoteState is what the host knows of a run that goes on elsewhere.
type RemoteState string

// The states of a remote run. The host has read each of the last three from the remote.
const (
	RemoteRunning   RemoteState = "running"  // or at least, its start has been sent
	RemoteStopping  RemoteState = "stopping" // the local run has ended, and the host is cancelling this one
	RemoteUnknown   RemoteState = "unknown"
	RemoteSucceeded RemoteState = "succeeded"
	RemoteFailed    RemoteState = "failed"
	RemoteCancelled RemoteState = "cancelled"
)

// A Remote is the far side of a remote agent's run.
type Remote struct {
	State RemoteState `json:"state"`
	// Key is the idempotency key that the remote was given, and RunID its own id for the run.
	Key   string `json:"key"`
	RunID string `json:"run_id,omitempty"`
	// Note says why the state is unknown.
	Note string `json:"note,omitempty"`
}
