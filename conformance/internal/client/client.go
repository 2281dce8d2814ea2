// Package client speaks HTTP to the target and keeps every reply.
//
// Each request has a connection of its own, written by hand, so that nothing
// is ever sent twice behind a scenario's back and a request can stop halfway.
package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// maxReply is far more than any scenario's reply should hold.
const maxReply = 16 << 20

// A Request is what to send.
type Request struct {
	// Caller is a name for messages. Token may be empty.
	Caller, Token string
	Method, Path  string
	Header        http.Header
	Body          string
	// Sent, if set, is called between the sending and the reading of the reply.
	// The request must be small enough to send while the server reads nothing.
	Sent func()
}

func (r Request) String() string {
	return timeline.Clip(fmt.Sprintf("the %s's %s %s", r.Caller, r.Method, r.Path))
}

// A Reply is a whole response.
type Reply struct {
	Request Request
	Status  int
	Header  http.Header
	Body    []byte
}

func (r *Reply) String() string {
	return fmt.Sprintf("%s was answered %d %s", r.Request, r.Status, timeline.Clip(string(r.Body)))
}

// A Client is safe for concurrent use.
type Client struct {
	address  string
	patience time.Duration
	log      *timeline.Timeline

	mu      sync.Mutex
	replies []*Reply
}

// New returns a client for the address, which gives each exchange up after patience.
func New(address string, patience time.Duration, log *timeline.Timeline) *Client {
	return &Client{address: address, patience: patience, log: log}
}

// Replies returns every reply so far.
func (c *Client) Replies() []*Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.replies)
}

// Do sends the request and reads the reply. It hangs up when ctx ends.
func (c *Client) Do(ctx context.Context, r Request) (*Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.patience, fmt.Errorf("none came within %s", c.patience))
	defer cancel()
	reply, err := c.exchange(ctx, r)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = fmt.Errorf("%s got no HTTP reply: %w", r, err)
		c.log.Add(timeline.Reply, "%v", err)
		return nil, err
	}
	c.log.Add(timeline.Reply, "%s", reply)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies = append(c.replies, reply)
	return reply, nil
}

func (c *Client) exchange(ctx context.Context, r Request) (*Reply, error) {
	conn, wire, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A server may refuse a request before it has read it all, so the reply
	// alone decides the outcome.
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = conn.Write(wire)
	}()
	if r.Sent != nil {
		<-written
		r.Sent()
	}

	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, err
	}
	// Closing the body would drain it, and it may have no end.
	defer func() { conn.Close(); response.Body.Close() }()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("read a body of up to %d bytes: %w", maxReply, err)
	}
	if cutShort(response, body) {
		return nil, fmt.Errorf("the connection closed after the status %d and %d bytes, before a whole JSON body", response.StatusCode, len(body))
	}
	return &Reply{Request: r, Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

// cutShort reports whether a body of no stated length stops before its JSON
// does. HTTP alone cannot tell the end of such a body from a kill.
func cutShort(response *http.Response, body []byte) bool {
	if response.ContentLength >= 0 || len(response.TransferEncoding) > 0 || strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return false
	}
	err := json.NewDecoder(bytes.NewReader(body)).Decode(new(json.RawMessage))
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// Abandon sends the request, but for the last withheld bytes, and reads
// nothing. The caller closes the connection.
func (c *Client) Abandon(ctx context.Context, r Request, withheld int) (io.Closer, error) {
	conn, wire, err := c.open(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("send %s: %w", r, err)
	}
	if err = conn.SetWriteDeadline(time.Now().Add(c.patience)); err == nil {
		_, err = conn.Write(wire[:len(wire)-withheld])
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("send %s: %w", r, err)
	}
	c.log.Add(timeline.Fault, "%s is abandoned with %d bytes unsent", r, withheld)
	return conn, nil
}

// open returns a new connection and the bytes to send on it.
func (c *Client) open(ctx context.Context, r Request) (net.Conn, []byte, error) {
	request, err := http.NewRequest(r.Method, "http://"+c.address+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return nil, nil, err
	}
	request.Close = true
	maps.Copy(request.Header, r.Header)
	if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	if r.Body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	var wire, header bytes.Buffer
	if err := request.Write(&wire); err != nil {
		return nil, nil, err
	}
	_ = r.Header.Write(&header) // a buffer takes every write
	c.log.Add(timeline.Request, "%s %s%s", r, strings.ReplaceAll(header.String(), "\r\n", "; "), r.Body)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	return conn, wire.Bytes(), err
}
