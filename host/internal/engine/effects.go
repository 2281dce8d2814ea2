package engine

import (
	"cmp"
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

// send starts the effects of a change that is durable, and ends a model call
// that the run no longer wants. It needs t.mu.
func (e *Engine) send(t *tree, m *member, change *run.Change, planned *catalog.Catalog) {
	if !m.state.CallingModel() || change.CallModel {
		m.endModelCall()
	}
	if change.CallModel {
		e.callModel(t, m, planned)
	}
	for _, call := range change.CallTools {
		e.effects.Go(func() { e.callTool(t, m, call) })
	}
}

// mayStillSend is the last look before an effect leaves. Its intent may have
// waited long for storage, and a grant have gone meanwhile, or the agent been
// closed by a seal that the ledger has not got.
func (e *Engine) mayStillSend(m *member, tool string) (grants *catalog.Catalog, ok bool) {
	grants = e.Catalog.Current()
	return grants, !e.sealed(&m.origin) && grants.Withdrawn(&m.origin, m.plan, tool) == ""
}

// callModel starts a model call on the run's present history. The tools are
// described by the catalog whose fingerprints the step recorded.
func (e *Engine) callModel(t *tree, m *member, planned *catalog.Catalog) {
	ctx, stop := context.WithCancelCause(e.ctx)
	m.stopModel, m.past = stop, cmp.Or(m.past, new(past))
	past, progress := m.past, modelProgress{engine: e, tree: t, run: m, attempt: m.state.Attempt}
	call := effect.ModelCall{
		Tenant: m.origin.Tenant,
		Turn:   abi.Turn{Instructions: m.plan.Policy.Instructions, Context: m.state.Context, Messages: m.state.History},
	}
	// The call outlasts a cancel, to tell the provider, so it has a hold of its own.
	m.plan.Plugin.Retain()
	e.effects.Go(func() {
		defer m.plan.Plugin.Release()
		var reply effect.Reply
		var err error
		call.Turn.Tools, call.Schemas = planned.Offer(m.plan)
		if call.Turn.Messages, err = e.withPast(ctx, m, past, call.Turn.Messages); err == nil {
			reply, err = progress.call(ctx, call)
		}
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
			e.Logger.Error("a model call ended with an error that has no code", "run", m.origin.ID, "error", err)
			ended.Failure = &run.Failure{Code: api.CodeInternal, Message: "the model call failed; the host's log says why"}
		}
		e.report(t, m, ended)
	})
}

// modelProgress commits what a model call has to say before its end.
type modelProgress struct {
	engine  *Engine
	tree    *tree
	run     *member
	attempt int
	service catalog.Provider
}

func (p modelProgress) call(ctx context.Context, call effect.ModelCall) (effect.Reply, error) {
	grants, ok := p.engine.mayStillSend(p.run, "")
	if !ok {
		return effect.Reply{}, p.lose()
	}
	// The redactor is taken after the credential, and so knows it.
	p.service = grants.Service(p.run.plan)
	call.Progress, call.Redactor = p, p.run.plan.Redactor()
	return p.service.Call(ctx, p.run.plan.Plugin, call)
}

func (p modelProgress) lose() error {
	p.engine.report(p.tree, p.run, run.ModelLost{Attempt: p.attempt})
	return run.ErrStale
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
	return p.lose()
}

func (p modelProgress) stillGranted() bool {
	grants, ok := p.engine.mayStillSend(p.run, "")
	now := grants.Service(p.run.plan)
	return ok && now.Endpoint == p.service.Endpoint && now.Credential == p.service.Credential
}

// proceed returns nil only if the call may go on.
func (p modelProgress) proceed(in run.Input) error {
	p.tree.mu.Lock()
	defer p.tree.mu.Unlock()
	if _, err := p.engine.step(p.tree, p.run.origin.ID, in); err != nil || !p.run.state.CallingModel() {
		return run.ErrStale
	}
	return nil
}

// callTool makes one attempt. Only the end of the shutdown grace cuts it short:
// even for a cancelled run, a result is better than an unknown outcome.
func (e *Engine) callTool(t *tree, m *member, call run.ToolCall) {
	grants, ok := e.mayStillSend(m, call.Tool)
	if !ok {
		e.report(t, m, run.ToolFailed{Key: call.Key, Unsent: true})
		return
	}
	tool := grants.Tools[call.Tool]
	outcome := tool.Call(e.ctx, effect.ToolCall{
		Key: call.Key, Arguments: call.Arguments, Once: call.Class == run.Once, InDoubt: call.InDoubt, Redactor: m.plan.Redactor(),
		Origin: m.origin.Public(),
		Seal:   func(ctx context.Context, reason string) error { return e.Seal(ctx, &m.origin, reason) },
	})
	if e.Catalog.Current() != grants {
		// A reload may have brought secrets that the call did not know.
		text, masked := m.plan.Redactor().JSON(outcome.Text)
		outcome.Text, outcome.Masked = text, outcome.Masked+masked
	}
	if outcome.Fate == effect.Returned {
		e.report(t, m, run.ToolReturned{Key: call.Key, Text: outcome.Text, IsError: outcome.IsError, Ends: tool.EndsRun, Masked: outcome.Masked})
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
		e.report(t, m, run.ToolFailed{Key: call.Key, Reason: outcome.Text, Unsent: unsent, Masked: outcome.Masked})
	}
}
