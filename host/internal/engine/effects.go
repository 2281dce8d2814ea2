package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
)

// toolBackoff is about the pause after a tool call's first failure. It doubles after each.
const toolBackoff = 250 * time.Millisecond

// mayStillSend is the last look before an effect leaves. Its intent may have
// waited long for storage, and a grant have gone meanwhile, or the agent been
// closed by a seal that the ledger has not got.
func (e *Engine) mayStillSend(r *owned, tool string) (grants *catalog.Catalog, ok bool) {
	grants = e.Catalog.Current()
	return grants, !e.sealed(&r.origin) && grants.Withdrawn(&r.origin, r.plan, tool) == ""
}

// callModel starts a model call on the run's present history. It needs r.mu.
func (e *Engine) callModel(r *owned) {
	ctx, stop := context.WithCancelCause(e.ctx)
	r.stopModel = stop
	progress := modelProgress{engine: e, run: r, attempt: r.state.Attempt}
	call := effect.ModelCall{
		Tenant:  r.origin.Tenant,
		Turn:    abi.Turn{Instructions: r.plan.Policy.Instructions, Context: r.state.Context, Messages: r.state.History, Tools: r.plan.Tools},
		Schemas: r.plan.Schemas,
	}
	// The call outlasts a cancel, to tell the provider, so it has a hold of its own.
	r.plan.Plugin.Retain()
	e.effects.Go(func() {
		defer r.plan.Plugin.Release()
		grants, ok := e.mayStillSend(r, "")
		if !ok {
			e.report(r, run.ModelLost{Attempt: progress.attempt})
			return
		}
		// The redactor is taken after the credential, and so knows it.
		progress.service = grants.Service(r.plan)
		call.Progress, call.Redactor = progress, r.plan.Redactor()
		reply, err := progress.service.Call(ctx, r.plan.Plugin, call)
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
	service catalog.Provider
}

func (p modelProgress) Text(text string, masked int) error {
	return p.proceed(run.ModelText{Attempt: p.attempt, Text: text, Masked: masked})
}

// Resend ends the call if its service has changed, and has the run begin
// another: a retry must not use a credential that has since been withdrawn.
func (p modelProgress) Resend() error {
	if p.stillGranted() {
		if err := p.proceed(run.ModelResend{Attempt: p.attempt}); err != nil || p.stillGranted() {
			return err
		}
	}
	p.engine.report(p.run, run.ModelLost{Attempt: p.attempt})
	return run.ErrStale
}

func (p modelProgress) stillGranted() bool {
	grants, ok := p.engine.mayStillSend(p.run, "")
	now := grants.Service(p.run.plan)
	return ok && now.Endpoint == p.service.Endpoint && now.Credential == p.service.Credential
}

// proceed returns nil only if the call may go on.
func (p modelProgress) proceed(in run.Input) error {
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	if _, err := p.engine.step(p.run, in); err != nil || !p.run.state.CallingModel() {
		return run.ErrStale
	}
	return nil
}

// callTool makes one attempt. Only the end of the shutdown grace cuts it short:
// even for a cancelled run, a result is better than an unknown outcome.
func (e *Engine) callTool(r *owned, call run.ToolCall) {
	grants, ok := e.mayStillSend(r, call.Tool)
	if !ok {
		e.report(r, run.ToolFailed{Key: call.Key, Unsent: true})
		return
	}
	outcome := grants.Tools[call.Tool](e.ctx, effect.ToolCall{
		Key: call.Key, Arguments: call.Arguments, Once: call.Class == run.Once, InDoubt: call.InDoubt, Redactor: r.plan.Redactor(),
	})
	if e.Catalog.Current() != grants {
		// A reload may have brought secrets that the call did not know.
		text, masked := r.plan.Redactor().JSON(outcome.Text)
		outcome.Text, outcome.Masked = text, outcome.Masked+masked
	}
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
