package engine

import (
	"sync/atomic"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// Stats are an engine's figures.
type Stats struct {
	// These count the events that the engine has committed, children's too.
	Admitted, Succeeded, Failed, Cancelled int64
	ModelCalls, ToolCalls, ToolCallsLost   int64
	// These are trees, as they are now. Queued ones wait for a slot.
	Running, Queued, Unfinished int
}

type tally struct {
	admitted, succeeded, failed, cancelled, modelCalls, toolCalls, toolCallsLost atomic.Int64
}

func (t *tally) add(committed []run.Event) {
	for i := range committed {
		switch committed[i].Type {
		case api.EventAdmitted:
			t.admitted.Add(1)
		case api.EventSucceeded:
			t.succeeded.Add(1)
		case api.EventFailed:
			t.failed.Add(1)
		case api.EventCancelled:
			t.cancelled.Add(1)
		case api.EventModelCalled:
			t.modelCalls.Add(1)
		case api.EventToolCalled:
			t.toolCalls.Add(1)
		case api.EventToolLost:
			t.toolCallsLost.Add(1)
		}
	}
}

// Stats waits for no run and no storage.
func (e *Engine) Stats() Stats {
	t := &e.tally
	s := Stats{
		Admitted: t.admitted.Load(), Succeeded: t.succeeded.Load(), Failed: t.failed.Load(), Cancelled: t.cancelled.Load(),
		ModelCalls: t.modelCalls.Load(), ToolCalls: t.toolCalls.Load(), ToolCallsLost: t.toolCallsLost.Load(),
	}
	s.Running, s.Queued = e.slots.count()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, n := range e.unfinished {
		s.Unfinished += n
	}
	return s
}
