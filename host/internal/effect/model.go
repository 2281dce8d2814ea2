package effect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// ErrCancelled is the cause that ends a call's context if the run was cancelled,
// and not merely interrupted. The provider is then told.
var ErrCancelled = errors.New("the run was cancelled")

// A Plugin is a provider that is bound to its name and config. Call puts
// that name in the request.
type Plugin interface {
	Call(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error)
}

// A Model is a provider and its service. It is safe for concurrent use.
type Model struct {
	Plugin Plugin
	// Endpoint is nil if the provider has no url.
	Endpoint *egress.Endpoint
	MaxReply int64 // limits.model_reply
	MaxDepth int   // limits.json_depth
}

// A ModelCall asks for a model's next message.
type ModelCall struct {
	Tenant string
	// Credential is the caller's own, for whoever gives the model its endpoint.
	Credential string
	Turn       abi.Turn
	// Schemas check the arguments of Turn's tools, by name.
	Schemas  map[string]*schema.Schema
	Redactor *redact.Redactor
	Progress Progress
	// Unsent, unless nil, is kept true while the last request, if any, has certainly not left the host.
	Unsent *bool
}

// Progress follows a call. An error from either method means that the run was
// stopped: the call is abandoned, and returns that error.
type Progress interface {
	// Text adds redacted output, never empty, and returns once it is durable.
	Text(text string, masked int) error
	// Resend comes before every request but the call's first, and before that
	// too if there has been text. It commits a new intent, voids the text so far
	// and charges the budget.
	Resend() error
}

// A Reply is a model's message, redacted.
type Reply struct {
	// Parts' text, joined, is all the text given to Progress since the last
	// Resend, and then Tail.
	Parts []abi.Part
	// Tail and Masked are what Progress has not been told of.
	Tail   string
	Masked int
	// Rejected has the calls that must not run, by id, each with the error that
	// the model gets in place of a result.
	Rejected map[string]string
	// Truncated is set if a length limit cut the text.
	Truncated                 bool
	InputTokens, OutputTokens int64
}

// Call drives the provider until it finishes or fails. A failure is an
// [*api.Error], and comes with a Reply that has Tail and Masked. Any other error
// is ctx's or Progress's.
func (m *Model) Call(ctx context.Context, call ModelCall) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	s := &session{Model: m, ModelCall: call, draft: newDraft(call.Redactor, m.MaxReply)}
	s.noteUnsent(true)
	end, err := s.run(ctx, abi.Event{Kind: abi.EventStart, Turn: &s.Turn})
	if err == nil && end.Kind == abi.ActionFinish {
		return s.reply(end.Finish)
	} else if err == nil {
		err = &failure{api.CodeUpstreamFailed, end.Error.Message}
	}
	if failed, ok := errors.AsType[*failure](err); ok && ctx.Err() == nil {
		s.draft.endText(false)
		if s.answeredBy != "" && failed.code != api.CodeUpstreamFailed {
			failed = failf(failed.code, "provider %s: step: %s", s.answeredBy, failed.message)
		}
		return s.fail(failed)
	}
	if errors.Is(context.Cause(ctx), ErrCancelled) {
		s.cancel(ctx)
	}
	if stopped, ok := errors.AsType[progressError](err); ok {
		return Reply{}, stopped.error
	}
	return Reply{}, ctx.Err()
}

// A failure ends a call. Its message is not yet redacted.
type failure struct {
	code    api.Code
	message string
}

func (f *failure) Error() string { return f.message }

func failf(code api.Code, format string, args ...any) *failure {
	return &failure{code, fmt.Sprintf(format, args...)}
}

// A progressError came from Progress, and goes back to the caller untouched.
type progressError struct{ error }

func (s *session) fail(f *failure) (Reply, error) {
	message, inMessage := safeMessage(s.Redactor, f.message)
	tail, masked := s.draft.take()
	return Reply{Tail: tail, Masked: masked + inMessage}, &api.Error{Code: f.code, Message: message}
}

func (s *session) reply(finish *abi.Finish) (reply Reply, err error) {
	s.draft.endText(!finish.Truncated)
	if finish.Truncated && s.draft.hasToolCall() {
		reply, err = s.fail(failf(api.CodeTruncated, "a length limit cut the model's reply, so its tool calls were not run: "+
			"raise the token limit in the provider's config, give the model a larger context, or ask for less at once"))
	} else {
		reply.Parts = s.draft.finishParts(s.sawEcho)
		reply.Rejected = s.checkCalls(reply.Parts)
		reply.Tail, reply.Masked = s.draft.take()
	}
	reply.Truncated = finish.Truncated
	// A negative count would refill the budget.
	reply.InputTokens, reply.OutputTokens = max(finish.InputTokens, 0), max(finish.OutputTokens, 0)
	return reply, err
}

// cancelGrace leaves room for Call to return within two seconds of a cancel.
const cancelGrace = 1500 * time.Millisecond

// cancel lets the provider tell its service. Nothing that happens here changes
// the outcome, so errors are dropped.
func (s *session) cancel(ctx context.Context) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
	defer stop()
	actions, err := s.ask(ctx, abi.Event{Kind: abi.EventCancel})
	if err != nil || len(actions) == 0 || actions[len(actions)-1].Kind != abi.ActionRequest {
		return
	}
	req, err := s.prepare(actions[len(actions)-1].Request)
	if err != nil {
		return
	}
	if resp, err := req.Send(ctx, s.maxFrame()); err == nil {
		resp.Release()
	}
}
