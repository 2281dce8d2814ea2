package api

import "time"

// A Resource is what a lease is on: "secret:NAME" or "service:NAME".
type Resource string

// SecretResource names an entry of the config's secrets.
func SecretResource(name string) Resource { return Resource("secret:" + name) }

// ServiceResource names an entry of the config's services.
func ServiceResource(name string) Resource { return Resource("service:" + name) }

// A Lease is one run's access to a resource.
type Lease struct {
	Run      string   `json:"run"`
	Resource Resource `json:"resource"`
	// Tool holds the lease. It is empty for the run's provider.
	Tool string `json:"tool,omitempty"`
	// InUse: a call through the lease is under way.
	InUse   bool      `json:"in_use,omitzero"`
	TakenAt time.Time `json:"taken_at"`
	// ExpiresAt is when the lease ends unless it is used, and EndsAt when it ends even if it is.
	ExpiresAt time.Time `json:"expires_at"`
	EndsAt    time.Time `json:"ends_at"`
}

// A Revoked is a resource that a run may not lease.
type Revoked struct {
	Run      string   `json:"run"`
	Resource Resource `json:"resource"`
}

// Leases are those of a run and of the runs below it, and the revocations that hold for each.
type Leases struct {
	Leases  []Lease   `json:"leases"`
	Revoked []Revoked `json:"revoked"`
}

// A Revocation takes a resource from a run and from the runs below it.
type Revocation struct {
	Resource Resource `json:"resource"`
	Reason   string   `json:"reason,omitempty"`
}
