package host

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
)

// ErrRejected says, in the chain of an error, that a lease was refused or that a
// call through one certainly sent nothing. Every other error of such a call is an
// [ErrOutcomeUnknown]. So a tool that makes one call can return its error as it is.
var ErrRejected = effect.ErrRejected

// LeaseLimits ask for less than limits.lease_idle and limits.lease_lifetime. Zero, or more than those, gives those.
type LeaseLimits struct {
	// Idle counts from the end of the last call through the lease, and Lifetime from its taking.
	Idle, Lifetime time.Duration
}

// A ServiceLease sends requests to a service of the config, with a credential
// that the tool never sees. It works only during the [Call] that gave it.
type ServiceLease struct{ lease *effect.Lease }

// A SecretLease lends a secret. It works only during the [Call] that gave it.
type SecretLease struct{ lease *effect.Lease }

// A ServiceRequest is for [ServiceLease.Send].
type ServiceRequest struct {
	// Method is GET by default.
	Method string
	// Path, which may have a query, is appended to the service's URL, and must stay under it.
	Path   string
	Header http.Header
	Body   []byte
}

// A ServiceReply has its secrets masked.
type ServiceReply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Service returns the tool's lease on one of its [ToolSpec.Services]. That is
// the one from earlier in the run if it is still in force, or else a new one.
func (c *Call) Service(name string, limits LeaseLimits) (*ServiceLease, error) {
	l, err := c.take(api.ServiceResource(name), limits)
	if err != nil {
		return nil, err
	}
	return &ServiceLease{l}, nil
}

// Secret is [Call.Service] for one of the tool's [ToolSpec.Secrets].
func (c *Call) Secret(name string, limits LeaseLimits) (*SecretLease, error) {
	l, err := c.take(api.SecretResource(name), limits)
	if err != nil {
		return nil, err
	}
	return &SecretLease{l}, nil
}

func (c *Call) take(r api.Resource, limits LeaseLimits) (*effect.Lease, error) {
	switch {
	case c.lease == nil:
		return nil, fmt.Errorf("%w: only a call that the host made can take a lease", ErrRejected)
	case limits.Idle < 0 || limits.Lifetime < 0:
		return nil, fmt.Errorf("%w: a lease's limit is negative; give zero for the config's", ErrRejected)
	}
	return c.lease(r, limits.Idle, limits.Lifetime)
}

// Send sends a request once, and follows no redirect. A reply with a status
// under 500 is no error. With any other the outcome is unknown, and the reply is returned too.
func (l *ServiceLease) Send(ctx context.Context, r ServiceRequest) (ServiceReply, error) {
	request := &abi.HTTPRequest{Method: cmp.Or(r.Method, http.MethodGet), Path: r.Path, Body: r.Body}
	for name, values := range r.Header {
		for _, value := range values {
			request.Headers = append(request.Headers, abi.Header{Name: name, Value: value})
		}
	}
	reply, err := l.lease.Send(ctx, request)
	return ServiceReply(reply), err
}

// Use calls f with the secret's fields as they are now, which f must not keep.
// A secret of one value has it as [api.DefaultField]. An error from f is an unknown
// outcome, unless f wraps [ErrRejected] to say that it did nothing. Only its text is kept, masked.
func (l *SecretLease) Use(ctx context.Context, f func(ctx context.Context, fields map[string]string) error) error {
	return l.lease.Use(ctx, f)
}

func (s ToolSpec) resources() (all []api.Resource) {
	for _, name := range s.Secrets {
		all = append(all, api.SecretResource(name))
	}
	for _, name := range s.Services {
		all = append(all, api.ServiceResource(name))
	}
	return all
}

// Leases describes those of a run and of the runs below it, and their revocations.
func (c *Client) Leases(ctx context.Context, id string) (api.Leases, error) {
	leases, err := c.host.service.Leases(ctx, c.caller, id)
	return leases, c.public(err)
}

// Revoke takes a secret or a service from a run and from those below it, durably.
// They pause where they need it, until an operator's [Client.Resume] gives it
// back. It takes the operator role, and is safe to repeat.
func (c *Client) Revoke(ctx context.Context, id string, r api.Revocation) (api.Leases, error) {
	leases, err := c.host.service.Revoke(ctx, c.caller, id, r)
	return leases, c.public(err)
}
