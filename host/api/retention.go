package api

import "time"

// A Deletion says that a run is gone.
type Deletion struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// By is who first deleted it, and is empty if it had expired.
	By string    `json:"deleted_by,omitempty"`
	At time.Time `json:"deleted_at"`
}
