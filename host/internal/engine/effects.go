package engine

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/host/internal/backoff"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
)

// The pause after a tool call's failure doubles between these.
const minToolPause, maxToolPause = 250 * time.Millisecond, time.Second

// send starts the effects of a change that is durable, and ends a model call
// that the run no longer wants. It needs t.mu.
func (e *Engine) send(t *tree, m *member, change *run.Change, planned *catalog.Catalog) {
	m.updateLeases()
	if !m.state.CallingModel() || change.CallModel {
		m.endModelCall()
	}
	if change.CallModel {
		e.callModel(t, m, planned)
	}
	for _, call := range change.CallTools {
		e.effects.Go(func() { e.callTool(t, m, call) })
	}
	e.startErrands(t, m)
}

// mayStillSend is the last look before an effect leaves. Its intent may have
// waited long for storage, and a grant have gone meanwhile, or the agent been
// closed by a seal that the ledger has not got, or the run been taken over.
func (e *Engine) mayStillSend(m *member, tool string) (grants *catalog.Catalog, ok bool) {
	owned := e.owns(m, e.Peers.Likely)
	grants = e.Catalog.Current()
	return grants, owned && !e.sealed(&m.origin) && grants.Withdrawn(&m.origin, m.plan, tool) == ""
}

// callTool makes one attempt. Only the end of the shutdown grace cuts it short:
// even for a cancelled run, a result is better than an unknown outcome.
func (e *Engine) callTool(t *tree, m *member, call run.ToolCall) {
	grants, ok := e.mayStillSend(m, call.Tool)
	tool := grants.Tools[call.Tool]
	credential, err := grants.Credential(m.origin.Caller(), tool.Secret)
	var own ownLease
	if !ok || err != nil || !own.renew(e, m, call.Tool, tool.Secret) {
		e.report(t, m, run.ToolFailed{Key: call.Key, Unsent: true})
		return
	}
	known := grants.Secrets.For(m.origin.Tenant)
	live, end := context.WithCancelCause(e.ctx)
	outcome := tool.Call(e.ctx, effect.ToolCall{
		Key: call.Key, Arguments: call.Arguments, Once: call.Class == run.Once, InDoubt: call.InDoubt, Redactor: m.redactor(),
		Credential: credential, Origin: m.origin.Public(), Lease: lessor{e, m, call, live}.lease,
		Seal: func(ctx context.Context, reason string) error { return e.Seal(ctx, &m.origin, reason) },
	})
	end(errCallEnded)
	own.end()
	if grants.Secrets.For(m.origin.Tenant) != known {
		text, masked := maskAgain(m.redactor(), outcome.Text)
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
		select {
		case <-time.After(backoff.Pause(minToolPause, maxToolPause, call.Failures)):
		case <-e.closing.Done():
		}
	}
	if e.ctx.Err() == nil {
		e.report(t, m, run.ToolFailed{Key: call.Key, Reason: outcome.Text, Unsent: unsent, Masked: outcome.Masked})
	}
}
