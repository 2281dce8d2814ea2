package store

// The types in this file are stored. Their field names are a format: add
// fields freely, and never rename or reuse one.

//go:generate go tool msgp -file expiry_record.go -o expiry_record_gen.go -io=false -tests=false

// A RunTombstone is what stays of a run that was deleted or has expired: enough to
// tell who may hear of that, and nothing that the run was told or said.
type RunTombstone struct {
	Tenant  string `msg:"tenant"`
	Subject string `msg:"subject"`
	Agent   string `msg:"agent"`
	Thread  string `msg:"thread,omitempty"`
	// By is who deleted it, and empty if it expired.
	By string `msg:"by,omitempty"`
	// At is in microseconds since 1970.
	At int64 `msg:"at"`
}

// A Swept says how far the sweep has come through a tenant's runs or threads.
type Swept struct {
	Position string `msg:"position"`
}
