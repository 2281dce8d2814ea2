package api

import "time"

// DefaultField is the field of a secret that a provider or an HTTP tool is given.
const DefaultField = "value"

// A SecretRef names a secret in the caller's tenant.
type SecretRef struct {
	Name string
	// Subject is empty for the tenant's own. A client has only its own subject's, and may leave it out.
	Subject string
	// IfVersion, if set, must be the secret's version, or 0 if it has no value.
	IfVersion *int
}

// A SecretValue is what a secret is set to: a Value, or several Fields.
type SecretValue struct {
	Value  string            `json:"value,omitempty"`
	Fields map[string]string `json:"fields,omitempty"`
}

// A Secret is all that can be read of one.
type Secret struct {
	Name    string `json:"name"`
	Subject string `json:"subject,omitempty"`
	// Version counts from 1, and goes on after a deletion.
	Version int           `json:"version"`
	Fields  []SecretField `json:"fields,omitempty"`
	Deleted bool          `json:"deleted,omitzero"`
	// Error says why the value cannot be used.
	Error     string    `json:"error,omitempty"`
	UpdatedBy string    `json:"updated_by,omitempty"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
	// Tombstones has the last 16 versions that were replaced or deleted, newest last.
	Tombstones []Tombstone `json:"tombstones,omitempty"`
}

// A SecretField is one value of a secret.
type SecretField struct {
	Name string `json:"name"`
	// Last4 is its last four characters, if it has at least 16.
	Last4 string `json:"last4,omitempty"`
}

// A Tombstone is all that is left of a version that was replaced, or else Deleted.
type Tombstone struct {
	Version int       `json:"version"`
	Deleted bool      `json:"deleted,omitzero"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
}

// A Vault is a tenant's secrets, as far as the caller may see them.
type Vault struct {
	// Secrets is in order of subject and name. It has the deleted ones too.
	Secrets []Secret `json:"secrets"`
	// Generation is that of the tenant's key, or 0 if it has none.
	Generation int    `json:"generation"`
	Shred      *Shred `json:"shred,omitempty"`
}

// A NewShred asks for a shred.
type NewShred struct {
	// Reason is recorded with the shred.
	Reason string `json:"reason,omitempty"`
}

// A Shred records that a tenant's vault was destroyed for good.
type Shred struct {
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

// A NewRotation asks for a new key.
type NewRotation struct {
	// ID makes the request safe to repeat. Over HTTP it is the Idempotency-Key header.
	ID string `json:"-"`
	// Root rotates the root key, which all tenants share, in place of the tenant's.
	Root bool `json:"root,omitzero"`
}

// A Rotation is the receipt of one that has finished.
type Rotation struct {
	ID   string `json:"id"`
	Root bool   `json:"root,omitzero"`
	// Generation is that of the tenant's new key.
	Generation int `json:"generation,omitzero"`
	// Verified counts the secrets, or for the root the tenants' keys, that were read back under the new key alone.
	Verified int `json:"verified"`
	// Advice says what is left for the operator to do.
	Advice     string    `json:"advice,omitempty"`
	By         string    `json:"by"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	// Replayed is set if it had finished before this request. Over HTTP it is the Idempotent-Replayed header.
	Replayed bool `json:"-"`
}
