package store

// The types in this file are stored, as those in record.go are.

//go:generate go tool msgp -file hosts_record.go -o hosts_record_gen.go -io=false -tests=false

// A Member is a host that may own runs. Its record is never rewritten.
type Member struct {
	Host string `msg:"-"`
	// Lease is how long it may be silent, in nanoseconds.
	Lease int64 `msg:"lease"`
	// Standby: it runs nothing, and so takes no share of orphans.
	Standby bool `msg:"standby,omitempty"`
	// Root is the print of its root key, unless a key service has that.
	Root string `msg:"root,omitempty"`
}

// A Letter is a request from one host to another, and later its reply.
type Letter struct {
	// Taken: the addressee may have acted on it. Answered: Body is the reply.
	Taken    bool   `msg:"taken,omitempty"`
	Answered bool   `msg:"answered,omitempty"`
	Body     []byte `msg:"body,omitempty"`

	// Key and Version say which record this is, and which version of it was read.
	Key     []byte `msg:"-"`
	Version uint64 `msg:"-"`
}
