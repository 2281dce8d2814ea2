package effect

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// ErrRejected marks a call through a lease that certainly sent nothing.
var ErrRejected = errors.New("the call was rejected, and nothing was sent")

// A Reach is what a lease gives for one call: a service with its credential, or a secret's fields.
type Reach struct {
	Service *egress.Endpoint
	Fields  map[string]string
}

// A Lease is a tool call's way to a service or a secret. Each call through it
// ends with nil, [ErrRejected] or [ErrOutcomeUnknown].
type Lease struct {
	// Call ends with the tool call, and breaks off whatever is then under way.
	Call context.Context
	// Begin admits one call, which End must follow.
	Begin    func() (Reach, error)
	End      func()
	Redactor func() *redact.Redactor
	// Once and MaxReply are as for the tool.
	Once     bool
	MaxReply int64
}

// A ServiceReply is redacted.
type ServiceReply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Rejection makes an [ErrRejected] of a cause. It keeps only the text, or a
// deadline in the chain would make the tool's outcome unknown.
func Rejection(r *redact.Redactor, cause error) error {
	text, _ := safeMessage(r, cause.Error())
	return fmt.Errorf("%w: %s", ErrRejected, text)
}

func (l *Lease) unknown(cause string) error {
	text, _ := safeMessage(l.Redactor(), cause)
	return fmt.Errorf("%w: %s", ErrOutcomeUnknown, text)
}

func (l *Lease) through(ctx context.Context, call func(context.Context, Reach) error) error {
	if ctx.Err() != nil {
		return Rejection(l.Redactor(), context.Cause(ctx))
	}
	reach, err := l.Begin()
	if err != nil {
		return Rejection(l.Redactor(), err)
	}
	defer l.End()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.Call, func() { cancel(context.Cause(l.Call)) })()
	return call(ctx, reach)
}

// Use lends a secret's fields to f. The host cannot see what f did, so an error
// from it is an unknown outcome, unless it is an [ErrRejected].
func (l *Lease) Use(ctx context.Context, f func(context.Context, map[string]string) error) error {
	return l.through(ctx, func(ctx context.Context, reach Reach) error {
		defer clear(reach.Fields)
		err := f(ctx, reach.Fields)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, ErrRejected) && !errors.Is(err, ErrOutcomeUnknown):
			text, _ := safeMessage(l.Redactor(), err.Error())
			return rejected(text)
		}
		return l.unknown(err.Error())
	})
}

// rejected is an [ErrRejected] whose text says so already.
type rejected string

func (r rejected) Error() string { return string(r) }
func (rejected) Unwrap() error   { return ErrRejected }

// Send sends a request to a service, once. The reply has whatever arrived, even with an error.
func (l *Lease) Send(ctx context.Context, r *abi.HTTPRequest) (reply ServiceReply, _ error) {
	err := l.through(ctx, func(ctx context.Context, reach Reach) error {
		request, err := reach.Service.Prepare(r)
		if err != nil {
			return Rejection(l.Redactor(), err)
		}
		head, body, err := request.Do(ctx, l.Once, l.MaxReply)
		reply = redactReply(l.Redactor(), head, body)
		switch {
		case errors.Is(err, egress.ErrNotSent):
			return Rejection(l.Redactor(), err)
		case errors.Is(err, egress.ErrTooLarge):
			return l.unknown(fmt.Sprintf("the service answered with HTTP %d, but its reply is over limits.tool_result (%d bytes) and was dropped", head.Status, l.MaxReply))
		case err != nil:
			return l.unknown(err.Error())
		case head.Status < 200 || head.Status >= 500:
			return l.unknown(WithStatus(head.Status, string(reply.Body)))
		}
		return nil
	})
	return reply, err
}

func redactReply(r *redact.Redactor, head abi.Response, body []byte) ServiceReply {
	text, _ := r.JSON(string(body))
	reply := ServiceReply{Status: head.Status, Header: http.Header{}, Body: []byte(text)}
	for _, h := range head.Headers {
		if !r.Contains([]byte(h.Name)) {
			value, _ := r.Text(h.Value)
			reply.Header.Add(h.Name, value)
		}
	}
	return reply
}
