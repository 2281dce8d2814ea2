package store

import "github.com/holdfast/holdfast/host/internal/run"

// The types in this file are stored. Their field names are a format: add
// fields freely, and never rename or reuse one.

//go:generate go tool msgp -file record.go -o record_gen.go -io=false -tests=false

// A Binding ties an idempotency key to a request, for good. With neither a
// RunID nor a Refusal it was deferred, and one later caller may reclaim it.
type Binding struct {
	Digest  []byte       `msg:"digest"`
	RunID   string       `msg:"run,omitempty"`
	Refusal *run.Failure `msg:"refusal,omitempty"`

	// ID and Version say which record this is, and which version of it was read.
	ID      []byte `msg:"-"`
	Version uint64 `msg:"-"`
}

// A Fork is an agent name that a tenant made from another agent.
type Fork struct {
	Tenant string `msg:"tenant"`
	Name   string `msg:"name"`
	// Lineage runs from the fork's parent to a configured agent.
	Lineage []string `msg:"lineage"`
	// Past is the history that its runs begin with, and Thread the one that it was made with.
	Past   []run.Span `msg:"past,omitempty"`
	Thread string     `msg:"thread,omitempty"`
	By     string     `msg:"by"`
	// At is in microseconds since 1970.
	At int64 `msg:"at"`
}

// An AddedAgent is one that the embedder gave a single tenant.
type AddedAgent struct {
	Tenant string `msg:"tenant"`
	Name   string `msg:"name"`
	// Spec is the agent's table, as in a config file.
	Spec string `msg:"spec"`
}

// A Thread holds no history: that is in its runs' events, and only there.
type Thread struct {
	ID      string `msg:"id"`
	Tenant  string `msg:"tenant"`
	Subject string `msg:"subject"`
	Name    string `msg:"name"`
	Agent   string `msg:"agent"`
	Title   string `msg:"title,omitempty"`

	Archived bool `msg:"archived,omitempty"`
	// Deleted: the record stays, so that the name is never another thread's.
	Deleted bool `msg:"deleted,omitempty"`
	Runs    int  `msg:"runs"`
	// Interrupted is the run that was last interrupted, until another is admitted.
	Interrupted string `msg:"interrupted,omitempty"`
	// CreatedAt and UpdatedAt are in microseconds since 1970.
	CreatedAt int64 `msg:"created"`
	UpdatedAt int64 `msg:"updated"`

	// Version is the one that was read, and 0 for a new thread.
	Version uint64 `msg:"-"`
	// Idle: that version was seen to have no unfinished run.
	Idle bool `msg:"-"`
}

// A Seal retires one agent in one tenant.
type Seal struct {
	Tenant string `msg:"tenant"`
	Agent  string `msg:"agent"`
	Reason string `msg:"reason"`
	By     string `msg:"by"`
	// At is in microseconds since 1970.
	At int64 `msg:"at"`
}

// A Module is a Wasm file, kept for as long as anything needs it.
type Module struct {
	// Label names it in messages.
	Label string `msg:"label"`
	Wasm  []byte `msg:"wasm"`
}

// Loaded lists the plugins that were loaded at run time.
type Loaded struct {
	Plugins []LoadedPlugin `msg:"plugins"`

	// Version is the one that was read.
	Version uint64 `msg:"-"`
}

// A LoadedPlugin is one plugin of a stored [Module].
type LoadedPlugin struct {
	Kind   string `msg:"kind"`
	Name   string `msg:"name"`
	Digest string `msg:"digest"`
	// OwnName: it was not loaded to replace a plugin that the config uses, so it may be served under its own name.
	OwnName bool `msg:"own_name,omitempty"`
}
