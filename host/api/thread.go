package api

import "time"

// A Thread is runs of one agent, in order, that share a history. It belongs to
// the subject who began it.
type Thread struct {
	ID string `json:"id"`
	// Name stands for ID in that subject's requests, and never changes. Title may.
	Name    string `json:"name"`
	Title   string `json:"title,omitempty"`
	Agent   string `json:"agent"`
	Subject string `json:"subject"`
	// Archived: it takes no new runs, and is left out of lists.
	Archived bool `json:"archived"`
	// Deleted is set only in the answer to a deletion.
	Deleted bool `json:"deleted,omitzero"`
	// Runs counts all that it has had.
	Runs int `json:"runs"`
	// Current is its first unfinished run, and Queued counts those behind that.
	// The thread is idle if Current is empty.
	Current   string    `json:"current,omitempty"`
	Queued    int       `json:"queued"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// A NewThread asks for a thread.
type NewThread struct {
	Agent string `json:"agent"`
	// Name makes the request safe to repeat. If it is empty, the host picks one.
	Name  string `json:"name,omitempty"`
	Title string `json:"title,omitempty"`
}

// A ThreadFilter selects a page of threads, newest first.
type ThreadFilter struct {
	Agent string
	// Archived selects the archived threads in place of the others.
	Archived bool
	// Limit and Cursor are as in [Filter].
	Limit  int
	Cursor string
}

// A ThreadPage is one page of a list, as a [RunPage] is.
type ThreadPage struct {
	Threads    []Thread `json:"threads"`
	NextCursor string   `json:"next_cursor,omitempty"`
}
