package api

import "context"

// A Meter accounts for model calls. Each call is reserved before it is sent, and
// then either settled or released, never both.
//
// Settle and Release are called until they return nil. If the host stops before
// it has recorded that, the next host calls again with the same arguments, so a
// meter that is to be exact ends each key only once.
//
// The interface never gains methods.
type Meter interface {
	// Reserve is called at most once for a key, and the call is sent only if it returns
	// nil. An [*Error] with [CodeUsageRefused] fails the run; any other error pauses it.
	Reserve(context.Context, ModelCall) error
	// Settle ends a call that was reserved, and was or may have been sent.
	Settle(context.Context, ModelCall, Tokens) error
	// Release ends a call that certainly was not sent. Reserve may have refused
	// its key, or never have seen it.
	Release(context.Context, ModelCall) error
}

// A ModelCall is one sending of a request to a model. A retry is another.
type ModelCall struct {
	// Key is unique to the sending, and the same on every host.
	Key    string
	Origin Origin
	// Provider is the name in the config, or empty for a plugin that is served without one.
	Provider string
	// Credential may be empty in [Meter.Release] even if the provider has one.
	Credential CredentialSource
}

// A CredentialSource says whose credential a call is sent with. It is empty if there is none.
type CredentialSource string

// The sources of a credential.
const (
	FromConfig CredentialSource = "config" // the operator's
	FromVault  CredentialSource = "vault"  // the tenant's or the subject's own
)

// Tokens are what a provider reported for one call.
type Tokens struct {
	Input, Output int64
	// Unknown: it reported none, so the call may have cost anything, or nothing.
	Unknown bool
}
