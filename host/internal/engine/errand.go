package engine

import "context"

// An errand is what a run still owes once it has ended: the delivery of its
// result, the stopping of its remote run, or a word to the meter. The run is not
// settled until then, so the next host takes over what this one leaves undone.

// startErrands needs t.mu. A host that may run nothing runs no errand either.
func (e *Engine) startErrands(t *tree, m *member) {
	e.startMetering(t, m)
	if !m.state.Owes() || m.stopErrands != nil || e.Limits.RunningRuns == 0 {
		return
	}
	ctx, stop := context.WithCancel(e.closing)
	m.stopErrands = stop
	if m.state.DeliveryDue() {
		e.effects.Go(func() { e.deliverResult(ctx, t, m) })
	}
	if m.state.RemoteOutlives() {
		r := m.remoteRun()
		m.plan.Plugin.Retain()
		e.effects.Go(func() {
			defer m.plan.Plugin.Release()
			e.stopRemote(ctx, t, m, r)
		})
	}
}
