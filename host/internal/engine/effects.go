package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
)

// toolBackoff is about the pause after a tool call's first failure. It doubles after each.
const toolBackoff = 250 * time.Millisecond

// callModel starts a model call on the run's present history. It needs r.mu.
func (e *Engine) callModel(r *owned) {
	ctx, stop := context.WithCancelCause(e.ctx)
	r.stopModel = stop
	progress := modelProgress{e, r, r.state.Attempt}
	call := effect.ModelCall{
		Tenant:  r.origin.Tenant,
		Turn:    abi.Turn{Instructions: r.plan.Policy.Instructions, Context: r.state.Context, Messages: r.state.History, Tools: r.plan.Tools},
		Schemas: r.plan.Schemas, Redactor: r.plan.Redactor, Progress: progress,
	}
	e.effects.Go(func() {
		if e.sealed(&r.origin) {
			return // as in callTool; the seal cancels the run
		}
		reply, err := e.Catalog.Providers[r.plan.Policy.Provider].Call(ctx, call)
		if ctx.Err() != nil || errors.Is(err, run.ErrStale) {
			return
		}
		ended := run.ModelEnded{
			Attempt: progress.attempt, Tail: reply.Tail, Masked: reply.Masked,
			Parts: reply.Parts, Rejected: reply.Rejected, Truncated: reply.Truncated,
			InputTokens: reply.InputTokens, OutputTokens: reply.OutputTokens,
		}
		if failure, ok := errors.AsType[*api.Error](err); ok {
			ended.Failure = &run.Failure{Code: failure.Code, Message: failure.Message}
		} else if err != nil {
			e.Logger.Error("a model call ended with an error that has no code", "run", r.origin.ID, "error", err)
			ended.Failure = &run.Failure{Code: api.CodeInternal, Message: "the model call failed; the host's log says why"}
		}
		e.report(r, ended)
	})
}

// modelProgress commits what a model call has to say before its end.
type modelProgress struct {
	engine  *Engine
	run     *owned
	attempt int
}

func (p modelProgress) Text(text string, masked int) error {
	return p.proceed(run.ModelText{Attempt: p.attempt, Text: text, Masked: masked})
}

func (p modelProgress) Resend() error { return p.proceed(run.ModelResend{Attempt: p.attempt}) }

// proceed returns nil only if the call may go on.
func (p modelProgress) proceed(in run.Input) error {
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	if _, err := p.engine.step(p.run, in); err != nil || !p.run.state.CallingModel() || p.engine.sealed(&p.run.origin) {
		return run.ErrStale
	}
	return nil
}

// callTool makes one attempt. Only the end of the shutdown grace cuts it short:
// even for a cancelled run, a result is better than an unknown outcome.
func (e *Engine) callTool(r *owned, call run.ToolCall) {
	// An intent can wait long for storage, and the agent be closed meanwhile by a
	// seal that the ledger has not got.
	if e.sealed(&r.origin) {
		e.report(r, run.ToolFailed{Key: call.Key, Unsent: true})
		return
	}
	outcome := e.Catalog.Tools[call.Tool](e.ctx, effect.ToolCall{
		Key: call.Key, Arguments: call.Arguments, Once: call.Class == run.Once, InDoubt: call.InDoubt, Redactor: r.plan.Redactor,
	})
	if outcome.Fate == effect.Returned {
		e.report(r, run.ToolReturned{Key: call.Key, Text: outcome.Text, IsError: outcome.IsError, Masked: outcome.Masked})
		return
	}
	unsent := outcome.Fate == effect.NotSent
	// The pause comes before the report, because the report commits the next
	// intent, and that must be checked against a seal at the last moment.
	if call.WillRetry(unsent) {
		pause := toolBackoff << call.Failures
		select {
		case <-time.After(pause - rand.N(pause/4)):
		case <-e.closing.Done():
		}
	}
	if e.ctx.Err() == nil {
		e.report(r, run.ToolFailed{Key: call.Key, Reason: outcome.Text, Unsent: unsent, Masked: outcome.Masked})
	}
}
