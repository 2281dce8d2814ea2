package host

import (
	"context"
	"errors"
	"net/http"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/server"
)

// A Client acts on a host as one caller, within that caller's role and the
// Authorize hook. Its errors are the context's own, or an [*api.Error].
//
// A context that ends stops the waiting, never the work: a submission, cancel
// or seal that was under way may still take effect, and is safe to repeat.
type Client struct {
	host   *Host
	caller api.Caller
}

// As returns a client for a caller whom you have authenticated.
func (h *Host) As(caller api.Caller) *Client { return &Client{h, caller} }

// Handler is [Host.Handler] with no authentication: every request is this client's.
func (c *Client) Handler() http.Handler {
	doors := c.host.doors
	doors.Authenticate = func(*http.Request) (api.Caller, error) { return c.caller, nil }
	return server.New(doors)
}

func (c *Client) public(err error) error { return c.host.public(c.caller.Tenant, err) }

func (h *Host) public(tenant string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return h.service.Public(tenant, err)
}
