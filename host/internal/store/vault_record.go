package store

// The types in this file are stored, as those in record.go are. Their times are
// in microseconds since 1970.

//go:generate go tool msgp -file vault_record.go -o vault_record_gen.go -io=false -tests=false

// TenantKeys are what a tenant's secrets are encrypted under. There is a second only during a rotation.
type TenantKeys struct {
	// Keys has the newest last.
	Keys []WrappedKey `msg:"keys"`
}

// A WrappedKey is one generation of a tenant's key, wrapped by the root key.
type WrappedKey struct {
	Generation int    `msg:"gen"`
	Wrapped    []byte `msg:"wrapped"`
}

// A Secret is the last version of one. With no Fields it has been deleted.
type Secret struct {
	Subject    string        `msg:"subject,omitempty"`
	Version    int           `msg:"version"`
	Generation int           `msg:"gen,omitempty"`
	Fields     []SealedField `msg:"fields,omitempty"`
	By         string        `msg:"by"`
	At         int64         `msg:"at"`
	// Tombstones has the newest last.
	Tombstones []Tombstone `msg:"tombstones,omitempty"`
}

// A SealedField is one value of a secret.
type SealedField struct {
	Name       string `msg:"name"`
	Ciphertext []byte `msg:"ciphertext"`
}

// A Tombstone is all that is left of a version.
type Tombstone struct {
	Version int    `msg:"version"`
	Deleted bool   `msg:"deleted,omitempty"`
	By      string `msg:"by"`
	At      int64  `msg:"at"`
}

// A Rotation is the intent of one, and once it has Finished, its receipt.
type Rotation struct {
	ID string `msg:"id"`
	// Generation is that of a tenant's new key. OldRoot is the print of the root key that is to go.
	Generation int    `msg:"gen,omitempty"`
	OldRoot    string `msg:"old_root,omitempty"`
	// Covered counts the secrets, or the tenants' keys, that were verified under the new key.
	Covered  int    `msg:"covered,omitempty"`
	Advice   string `msg:"advice,omitempty"`
	By       string `msg:"by"`
	Started  int64  `msg:"started"`
	Finished int64  `msg:"finished,omitempty"`
}

// A Shred closes a tenant's vault for good.
type Shred struct {
	Tenant string `msg:"tenant"`
	Reason string `msg:"reason"`
	By     string `msg:"by"`
	At     int64  `msg:"at"`
}
