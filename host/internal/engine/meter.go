package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/backoff"
	"github.com/holdfast/holdfast/host/internal/run"
)

// The meter is the embedder's usage hook. It is never called under a tree's lock,
// and each call has a goroutine that nothing waits for once the host has closed.

const (
	// The pause before the meter is told a verdict again doubles between these.
	minMeterPause = 250 * time.Millisecond
	maxMeterPause = time.Minute
	// meterGrace lets a shutdown settle the calls that have just ended.
	meterGrace = time.Second
)

func (e *Engine) openMeter() {
	if e.Meter == nil {
		return
	}
	var stop context.CancelFunc
	e.metering, stop = context.WithCancel(e.ctx)
	context.AfterFunc(e.closing, func() { time.AfterFunc(meterGrace, stop) })
}

// Metered leaves out a remote agent: its model calls are made, and metered, where it runs.
func (w *world) Metered(o *run.Origin) bool {
	return w.engine.Meter != nil && !w.plan(o).Policy.Remote
}

func (w *world) Incarnation() string { return w.engine.Store.Incarnation() }

// A tab is what this host has under way with the meter for one run. It needs the tree's lock.
type tab struct {
	// ctx ends when the run leaves the engine, or soon after shutdown begins.
	ctx  context.Context
	stop context.CancelFunc
	// reserving has a channel for each charge that Reserve was called for, closed once that has returned.
	reserving map[string]<-chan struct{}
	// telling has the charges whose verdicts this host has set out to tell.
	telling map[string]bool
}

func (e *Engine) tabOf(m *member) *tab {
	if m.tab == nil {
		m.tab = &tab{reserving: map[string]<-chan struct{}{}, telling: map[string]bool{}}
		m.tab.ctx, m.tab.stop = context.WithCancel(e.metering)
	}
	return m.tab
}

func (m *member) modelCall(key string, credential api.CredentialSource) api.ModelCall {
	return api.ModelCall{Key: key, Origin: m.origin.Public(), Provider: m.plan.Policy.Provider, Credential: credential}
}

// A meteredCall is the part of a model call's progress that only a metered one has.
type meteredCall struct {
	ctx context.Context
	// unsent: the present sending has certainly not left the host.
	unsent bool
}

func (p modelProgress) unsent() bool { return p.metered != nil && p.metered.unsent }

// reserve follows the intent of each sending, and returns nil only if that may leave. The
// reservation is committed first, so that after a crash a charge without one was never sent.
func (p modelProgress) reserve() error {
	if p.metered == nil {
		return nil
	}
	p.metered.unsent = true
	ctx, cancel := context.WithTimeout(p.metered.ctx, hookWait)
	defer cancel()
	key, asked := p.askToReserve(ctx)
	if asked == nil {
		return run.ErrStale
	}
	err := asked.wait(ctx)
	if p.metered.ctx.Err() != nil {
		return run.ErrStale
	}
	answer := run.ModelReserved{Key: key, Credential: p.service.CredentialSource}
	if err != nil {
		answer.Refusal = refusalOf(err)
		answer.Refusal.Message, answer.Masked = p.run.redactor().Text(answer.Refusal.Message)
	}
	if err := p.intend(answer); err != nil {
		return err
	}
	p.metered.unsent = false
	return nil
}

// askToReserve returns nil if the call has ended. Under the lock, so that no verdict overtakes it.
func (p modelProgress) askToReserve(ctx context.Context) (key string, asked *meterCall) {
	p.tree.mu.Lock()
	defer p.tree.mu.Unlock()
	open := p.run.state.OpenCharge()
	if open == nil || p.metered.ctx.Err() != nil {
		return "", nil
	}
	call := p.run.modelCall(open.Key, p.service.CredentialSource)
	asked = p.engine.callMeter(call, func() error { return p.engine.Meter.Reserve(ctx, call) })
	p.engine.tabOf(p.run).reserving[call.Key] = asked.returned
	return call.Key, asked
}

func refusalOf(err error) *run.Failure {
	if coded, ok := errors.AsType[*api.Error](err); ok && coded.Code == api.CodeUsageRefused {
		return &run.Failure{Code: coded.Code, Message: "the model call was refused: " + coded.Message}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the usage hook did not answer in time")
	}
	return &run.Failure{Message: "the model call was not reserved: " + err.Error()}
}

// startMetering has each new verdict told. It needs t.mu. A host that has no
// meter, or may run nothing, leaves them in the head for one that can.
func (e *Engine) startMetering(t *tree, m *member) {
	if e.Meter == nil || e.Limits.RunningRuns == 0 {
		return
	}
	for _, charge := range m.state.Charges {
		if tab := e.tabOf(m); charge.Verdict != "" && !tab.telling[charge.Key] {
			reserving := tab.reserving[charge.Key]
			delete(tab.reserving, charge.Key)
			tab.telling[charge.Key] = true
			e.effects.Go(func() {
				if e.tell(tab.ctx, m, charge, reserving) {
					e.report(t, m, run.Metered{Key: charge.Key})
				}
			})
		}
	}
}

// tell gives the meter a verdict until it is acknowledged, and reports whether it
// was. It waits even for a call that is past its time, so a key never has two at once.
func (e *Engine) tell(ctx context.Context, m *member, charge run.Charge, reserving <-chan struct{}) bool {
	if reserving != nil {
		select {
		case <-reserving:
		case <-ctx.Done():
		}
	}
	call := m.modelCall(charge.Key, charge.Credential)
	tokens := api.Tokens{Input: charge.InputTokens, Output: charge.OutputTokens, Unknown: charge.InputTokens == 0 && charge.OutputTokens == 0}
	for failures := 0; ctx.Err() == nil; failures++ {
		err := e.callMeter(call, func() error {
			ctx, cancel := context.WithTimeout(ctx, hookWait)
			defer cancel()
			if charge.Verdict == run.Release {
				return e.Meter.Release(ctx, call)
			}
			return e.Meter.Settle(ctx, call, tokens)
		}).wait(ctx)
		if err == nil {
			return true
		}
		e.Logger.Warn("the usage hook has not acknowledged a model call, and will be told again",
			"tenant", m.origin.Tenant, "run", m.origin.ID, "call", charge.Key, "verdict", string(charge.Verdict), "error", err)
		select {
		case <-time.After(backoff.Pause(minMeterPause, maxMeterPause, failures)):
		case <-e.closing.Done():
			return false
		case <-ctx.Done():
		}
	}
	return false
}

// A meterCall is one call of the hook. Its err may be read once it has returned.
type meterCall struct {
	returned chan struct{}
	err      error
}

func (e *Engine) callMeter(about api.ModelCall, hook func() error) *meterCall {
	// The error stands if the hook panics, or ends its goroutine.
	c := &meterCall{returned: make(chan struct{}), err: errors.New("the usage hook crashed; the host's log says why")}
	go func() {
		defer close(c.returned)
		defer func() {
			if cause := recover(); cause != nil {
				e.Logger.Error("the usage hook panicked", "tenant", about.Origin.Caller.Tenant, "run", about.Origin.RunID, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			}
		}()
		c.err = hook()
	}()
	return c
}

func (c *meterCall) wait(ctx context.Context) error {
	select {
	case <-c.returned:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
