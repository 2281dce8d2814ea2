package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/stack"
)

// maxStreaming pieces of text fill a commit. The rest wait their turn outside the
// ledger's queue, where they hold less memory and do not stand before a cancel.
const maxStreaming = 512

// callModel starts a model call on the run's present history. The tools are
// described by the catalog whose fingerprints the step recorded.
func (e *Engine) callModel(t *tree, m *member, planned *catalog.Catalog) {
	ctx, stop := context.WithCancelCause(e.ctx)
	m.stopModel, m.past = stop, cmp.Or(m.past, new(past))
	past, progress := m.past, modelProgress{engine: e, tree: t, run: m, attempt: m.state.Attempt, lease: new(ownLease)}
	call := effect.ModelCall{
		Tenant: m.origin.Tenant,
		Turn:   abi.Turn{Instructions: m.plan.Policy.Instructions, Context: m.state.Context, Messages: m.state.History},
	}
	if m.state.OpenCharge() != nil {
		progress.metered = &meteredCall{ctx: ctx, unsent: true}
		call.Unsent = &progress.metered.unsent
	}
	var remote effect.RemoteRun
	if m.plan.Policy.Remote {
		remote = m.remoteRun()
		remote.Answer = m.state.RemoteAnswer()
	}
	// The call outlasts a cancel, to tell the provider, so it has a hold of its own.
	m.plan.Plugin.Retain()
	e.effects.Go(func() {
		stack.Reserve()
		defer m.plan.Plugin.Release()
		defer progress.lease.end()
		if m.plan.Policy.Remote {
			if in := progress.attach(ctx, call, remote); in != nil {
				e.report(t, m, in)
			}
			return
		}
		var reply effect.Reply
		var err error
		call.Turn.Tools, call.Schemas = planned.Offer(m.plan)
		if call.Turn.Messages, err = e.withPast(ctx, m, past, call.Turn.Messages); err == nil {
			err = progress.grant(&call)
		}
		if err == nil {
			err = progress.reserve()
		}
		if err == nil {
			reply, err = progress.service.Call(ctx, m.plan.Plugin, call)
		}
		if ended, ok := progress.ended(ctx, reply, err); ok && progress.clean(&ended) {
			e.report(t, m, ended)
		}
	})
}

// modelProgress commits what a model call has to say before its end.
type modelProgress struct {
	engine  *Engine
	tree    *tree
	run     *member
	attempt int
	service catalog.Provider
	watch   *secretWatch
	metered *meteredCall
	lease   *ownLease
}

// grant gives the call its service as that is now.
func (p *modelProgress) grant(call *effect.ModelCall) error {
	var ok bool
	if p.service, ok = p.granted(); !ok {
		return p.lose()
	}
	// The redactor is taken after the credential, and so knows it.
	secrets := p.engine.Catalog.Current().Secrets
	p.watch = &secretWatch{secrets: secrets, tenant: call.Tenant, began: secrets.For(call.Tenant)}
	call.Progress, call.Credential, call.Redactor = *p, p.service.Credential, p.run.redactor()
	return nil
}

func (p modelProgress) granted() (catalog.Provider, bool) {
	grants, ok := p.engine.mayStillSend(p.run, "")
	service, withdrawn := grants.Service(p.run.origin.Caller(), p.run.plan)
	return service, ok && withdrawn == "" && p.lease.renew(p.engine, p.run, "", service.Endpoint.Secret)
}

// clean reports false if the call has had to begin again, for a secret that it did not know.
func (p modelProgress) clean(ended *run.ModelEnded) bool {
	if p.watch == nil || p.watch.release(ended) {
		return true
	}
	p.engine.report(p.tree, p.run, run.ModelLost{Attempt: p.attempt, Unsent: ended.Unsent, InputTokens: ended.InputTokens, OutputTokens: ended.OutputTokens})
	return false
}

// ended reports false if the run no longer waits for the call.
func (p modelProgress) ended(ctx context.Context, reply effect.Reply, err error) (run.ModelEnded, bool) {
	if ctx.Err() != nil || errors.Is(err, run.ErrStale) {
		return run.ModelEnded{}, false
	}
	ended := run.ModelEnded{
		Attempt: p.attempt, Tail: reply.Tail, Masked: reply.Masked, Unsent: p.unsent(),
		Parts: reply.Parts, Rejected: reply.Rejected, Truncated: reply.Truncated,
		InputTokens: reply.InputTokens, OutputTokens: reply.OutputTokens,
	}
	if failure, ok := errors.AsType[*api.Error](err); ok {
		ended.Failure = &run.Failure{Code: failure.Code, Message: failure.Message}
	} else if err != nil {
		p.engine.Logger.Error("a model call ended with an error that has no code", "tenant", p.run.origin.Tenant, "run", p.run.origin.ID, "error", err)
		ended.Failure = &run.Failure{Code: api.CodeInternal, Message: "the model call failed; the host's log says why"}
	}
	return ended, true
}

func (p modelProgress) lose() error {
	p.engine.report(p.tree, p.run, run.ModelLost{Attempt: p.attempt, Unsent: p.unsent()})
	return run.ErrStale
}

func (p modelProgress) Text(text string, masked int) error {
	// The tree is locked last, or a cancel would wait with the text.
	p.tree.streaming.Lock()
	defer p.tree.streaming.Unlock()
	p.engine.streaming <- struct{}{}
	defer func() { <-p.engine.streaming }()
	p.tree.mu.Lock()
	defer p.tree.mu.Unlock()
	// Only now, since a secret may have been set during the wait.
	if p.watch.hold(text, masked) {
		return nil
	}
	return p.proceedLocked(run.ModelText{Attempt: p.attempt, Text: text, Masked: masked})
}

func (p modelProgress) Resend() error {
	if p.watch.changed() {
		return p.lose()
	}
	if err := p.intend(run.ModelResend{Attempt: p.attempt, Unsent: p.unsent()}); err != nil {
		return err
	}
	return p.reserve()
}

// intend commits the intent of a request. It ends the call if its service has changed, and
// has the run begin another: a retry must not use a credential that has since been withdrawn.
func (p modelProgress) intend(in run.Input) error {
	if p.stillGranted() {
		if err := p.proceed(in); err != nil || p.stillGranted() {
			return err
		}
	}
	return p.lose()
}

func (p modelProgress) stillGranted() bool {
	now, ok := p.granted()
	return ok && now.Same(p.service)
}

// proceed returns nil only if the call may go on.
func (p modelProgress) proceed(in run.Input) error {
	p.tree.mu.Lock()
	defer p.tree.mu.Unlock()
	return p.proceedLocked(in)
}

func (p modelProgress) proceedLocked(in run.Input) error {
	if _, err := p.engine.step(p.tree, p.run.origin.ID, in); err != nil || !p.run.state.CallingModel() {
		return run.ErrStale
	}
	return nil
}
