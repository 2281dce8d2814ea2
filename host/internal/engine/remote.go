package engine

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
)

// remoteRun needs t.mu, though the run may be parked.
func (m *member) remoteRun() effect.RemoteRun {
	r := effect.RemoteRun{RemoteCall: abi.RemoteCall{Key: m.origin.RemoteKey(), ConfirmWrites: m.plan.Policy.Writes}, Started: m.state.RemoteStarted()}
	if m.origin.Thread != "" {
		// Not the id itself, which another Holdfast would take for one of its own.
		r.Thread = catalog.Sum(m.origin.Thread)
	}
	if known := m.state.Remote; known != nil {
		if r.Pin = known.Identity; known.RunID != "" {
			r.Checkpoint = &abi.Checkpoint{RunID: known.RunID, Data: known.Data}
		}
	}
	return r
}

// attach is a model call for a remote agent. It returns what the run is to be told, or nil.
func (p modelProgress) attach(ctx context.Context, call effect.ModelCall, r effect.RemoteRun) run.Input {
	if p.grant(&call) != nil {
		return nil
	}
	reply, err := p.service.Remote(p.run.plan.Plugin).Attach(ctx, call, r, p)
	if away, ok := errors.AsType[*effect.AwayError](err); ok {
		reason, _ := maskAgain(p.run.redactor(), away.Reason)
		return run.RemoteAway{Attempt: p.attempt, Reason: reason}
	}
	ended, ok := p.ended(ctx, reply.Reply, err)
	if !ok {
		return nil
	}
	ended.Question, ended.Remote = reply.Question, run.RemoteEnded{State: reply.State, Reason: reply.Reason}
	if !p.clean(&ended) {
		return nil
	}
	return ended
}

func (p modelProgress) Read() error {
	if !p.stillGranted() {
		return p.lose()
	}
	return nil
}

func (p modelProgress) Send(identity string) error {
	return p.intend(run.RemoteSend{Attempt: p.attempt, Identity: identity})
}

func (p modelProgress) Checkpoint(c abi.Checkpoint) error {
	if p.watch.changed() && p.run.redactor().Contains([]byte(c.RunID+"\n"+c.Data)) {
		return p.lose()
	}
	return p.proceed(run.RemoteCheckpoint{Attempt: p.attempt, Checkpoint: c})
}

// stopRemote cancels a remote run that has outlived its own. It needs no
// authority but the operator's grant of the service, and goes on past a seal.
func (e *Engine) stopRemote(ctx context.Context, t *tree, m *member, r effect.RemoteRun) {
	for ctx.Err() == nil {
		end, p := run.RemoteEnded{State: api.RemoteUnknown}, stopProgress{live: e.Catalog, run: m}
		if p.service, end.Reason = e.Catalog.Current().Service(m.origin.Caller(), m.plan); end.Reason == "" {
			call := effect.ModelCall{Tenant: m.origin.Tenant, Redactor: m.redactor(), Progress: p}
			end.State, end.Reason = p.service.Remote(m.plan.Plugin).Stop(ctx, call, r, p)
			end.Reason, _ = maskAgain(m.redactor(), end.Reason)
			if end.State == api.RemoteUnknown && p.Read() != nil {
				continue
			}
		}
		// After a shutdown, the next host tries again.
		if ctx.Err() == nil {
			e.report(t, m, end)
		}
		return
	}
}

// stopProgress commits nothing. It ends a cancel whose service has changed, for it to begin again.
type stopProgress struct {
	live    *catalog.Live
	run     *member
	service catalog.Provider
}

func (p stopProgress) Read() error {
	if now, withdrawn := p.live.Current().Service(p.run.origin.Caller(), p.run.plan); withdrawn != "" || !now.Same(p.service) {
		return run.ErrStale
	}
	return nil
}

func (p stopProgress) Send(string) error             { return p.Read() }
func (stopProgress) Checkpoint(abi.Checkpoint) error { return nil }
func (stopProgress) Text(string, int) error          { return nil }
func (stopProgress) Resend() error                   { return nil }
