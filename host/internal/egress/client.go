// Package egress sends every request that leaves the host. It holds each to
// the URL that the operator gave, adds the credential, follows no redirect,
// bounds what comes back, and never sends a request twice.
package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

var (
	// ErrNotSent marks a failure that came before any connection was got, so the
	// server has seen nothing. After any other failure it may have seen it all.
	ErrNotSent = errors.New("could not connect")
	// ErrTooLarge marks a body or frame that is over the caller's limit.
	ErrTooLarge = errors.New("the response is too large")

	errClientClosed = errors.New("the host is shutting down")
)

// A Client holds the connections of all its endpoints. It is safe for concurrent use.
type Client struct {
	pooled http.RoundTripper
	fresh  http.RoundTripper // one HTTP/1 connection for each request

	open  context.Context // ends at Close
	close context.CancelCauseFunc
}

// NewClient returns a client that honours the usual proxy variables.
func NewClient() *Client {
	pooled := newTransport()
	pooled.Protocols.SetHTTP2(true)
	fresh := newTransport()
	fresh.DisableKeepAlives = true

	c := NewClientOver(pooled)
	c.fresh = fresh
	return c
}

// NewClientOver returns a client that sends everything through rt, for tests
// that must decide how a body is cut into reads.
func NewClientOver(rt http.RoundTripper) *Client {
	c := &Client{pooled: rt, fresh: rt}
	c.open, c.close = context.WithCancelCause(context.Background())
	return c
}

func newTransport() *http.Transport {
	t := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:        &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout:    30 * time.Second,
		MaxIdleConnsPerHost:    1024,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		Protocols:              new(http.Protocols),
		// A stream holds both for as long as it lasts. What is larger goes past them.
		ReadBufferSize:  1 << 10,
		WriteBufferSize: 1 << 10,
	}
	t.Protocols.SetHTTP1(true)
	return t
}

// Close breaks off every request in progress and closes the idle connections.
func (c *Client) Close() {
	c.close(errClientClosed)
	if t, ok := c.pooled.(*http.Transport); ok {
		t.CloseIdleConnections()
	}
}

// A flight is the life of one request. It ends with the caller's context unless
// it is detached first, and always with the client.
type flight struct {
	ctx    context.Context
	abort  context.CancelCauseFunc
	detach func() bool
}

func (c *Client) newFlight(caller context.Context) flight {
	ctx, abort := context.WithCancelCause(c.open)
	if caller.Err() != nil {
		abort(context.Cause(caller)) // AfterFunc would race with the send
	}
	return flight{ctx, abort, context.AfterFunc(caller, func() { abort(context.Cause(caller)) })}
}

func (f flight) end() {
	f.detach()
	f.abort(nil)
}

// explain replaces the error that an abort provoked with the reason for the abort.
func (f flight) explain(err error) error {
	if cause := context.Cause(f.ctx); cause != nil {
		return cause
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection early")
	}
	return err
}

// send makes one attempt. It goes straight to a transport, since following
// redirects is the work of http.Client.
//
// A transport sends a request again by itself if a reused connection fails, or
// an HTTP/2 stream is reset, and it can produce the body again. So a body never
// has GetBody, and a request without a body never meets either case.
func (c *Client) send(f flight, r *Request, fresh bool) (*http.Response, error) {
	var connected atomic.Bool
	ctx := httptrace.WithClientTrace(f.ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req := (&http.Request{Method: r.method, URL: r.url, Header: r.header}).WithContext(ctx)
	if len(r.body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	transport := c.pooled
	if fresh || len(r.body) == 0 {
		transport = c.fresh
	}
	resp, err := transport.RoundTrip(req)
	switch {
	case err == nil:
		return resp, nil
	case connected.Load():
		return nil, f.explain(err)
	}
	return nil, fmt.Errorf("%w: %w", ErrNotSent, f.explain(err))
}
