package effect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// A Tool is an HTTP endpoint that a model may call.
type Tool struct {
	Endpoint  *egress.Endpoint
	MaxResult int64 // limits.tool_result
}

// A ToolCall is one attempt at a call.
type ToolCall struct {
	// Key is the same on every attempt.
	Key       string
	Arguments string
	// Once is set if the call can never be sent again.
	Once bool
	// InDoubt is set if an earlier attempt may have taken effect.
	InDoubt  bool
	Redactor *redact.Redactor
	// Credential is the caller's own, and empty if the tool has no secret.
	Credential string

	// The rest is for a tool in the host's own process. Seal seals the run's agent.
	Origin api.Origin
	Seal   func(ctx context.Context, reason string) error
	// Lease takes one, within limits that are zero for the config's.
	Lease func(r api.Resource, idle, lifetime time.Duration) (*Lease, error)
}

// A Fate says what is known of an attempt.
type Fate int

// The fates.
const (
	Returned Fate = iota // the tool answered, for better or worse
	NotSent              // the tool has seen nothing
	Lost                 // the tool may or may not have acted
)

// A ToolOutcome is the end of an attempt.
type ToolOutcome struct {
	Fate Fate
	// Text is the result, or a short reason why there is none. It is redacted.
	Text string
	// IsError is set if the tool returned something other than a result.
	IsError bool
	Masked  int
}

// Call sends the arguments to the tool, once.
func (t *Tool) Call(ctx context.Context, call ToolCall) ToolOutcome {
	status, body, err := t.Endpoint.With(call.Credential).Post(ctx, egress.Post{
		Key: call.Key, JSON: call.Arguments, Fresh: call.Once, MaxBody: t.MaxResult,
	})
	noResult := func(fate Fate, reason string, masked int) ToolOutcome {
		text, more := safeMessage(call.Redactor, reason)
		return ToolOutcome{Fate: fate, Text: text, Masked: masked + more}
	}
	tooLarge := errors.Is(err, egress.ErrTooLarge)
	switch {
	case errors.Is(err, egress.ErrNotSent):
		return noResult(NotSent, err.Error(), 0)
	case err != nil && !tooLarge:
		return noResult(Lost, err.Error(), 0)
	}

	text, masked := call.Redactor.JSON(string(body))
	text = validUTF8(text)
	switch {
	case status < 200 || status >= 500 || call.InDoubt && PutsOff(status):
		return noResult(Lost, WithStatus(status, text), masked)
	case tooLarge:
		return ToolOutcome{IsError: true, Text: fmt.Sprintf(
			"the tool answered with HTTP %d, but its result is over limits.tool_result (%d bytes) and was dropped",
			status, t.MaxResult)}
	case status >= 300:
		return ToolOutcome{IsError: true, Text: WithStatus(status, text), Masked: masked}
	}
	return ToolOutcome{Text: text, Masked: masked}
}

// PutsOff reports whether a status means "not now", which says nothing of an
// earlier attempt. A keyed receiver answers 409 while the first is still running.
func PutsOff(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status == http.StatusTooEarly || status == http.StatusTooManyRequests
}

// WithStatus puts an HTTP status before a body, which may be empty.
func WithStatus(status int, body string) string {
	line := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	if body == "" {
		return line
	}
	return line + ": " + body
}
