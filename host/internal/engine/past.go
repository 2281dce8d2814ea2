package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// A past is the history that a run has from its thread or its fork. It is read
// from the earlier runs' own events, once for as long as the run keeps running.
type past struct{ messages atomic.Pointer[[]abi.Message] }

// withPast returns a run's own history after its past.
func (e *Engine) withPast(ctx context.Context, m *member, p *past, own []abi.Message) ([]abi.Message, error) {
	if len(m.origin.Past) == 0 {
		return own, nil
	}
	if p.messages.Load() == nil {
		err := e.read(ctx, func() error {
			messages, err := e.readPast(ctx, m)
			if err == nil {
				p.messages.Store(&messages)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(*p.messages.Load(), own), nil
}

func (e *Engine) readPast(ctx context.Context, m *member) (messages []abi.Message, _ error) {
	// Opaque data, such as a thinking signature, means something only to the model that wrote it.
	sameModel, now := map[string]bool{m.origin.Policy: true}, m.plan.Policy
	var size config.Size
	for _, span := range m.origin.Past {
		for earlier, err := range e.Store.Past(ctx, m.origin.Tenant, span) {
			if err != nil {
				return nil, err
			}
			if _, known := sameModel[earlier.Policy]; !known {
				then, err := e.Store.Policy(ctx, earlier.Policy)
				if err != nil {
					return nil, err
				}
				sameModel[earlier.Policy] = then.Provider == now.Provider && then.Plugin == now.Plugin && then.PluginConfig == now.PluginConfig
			}
			for _, message := range earlier.Transcript(sameModel[earlier.Policy]) {
				messages, size = append(messages, message), size+config.Size(len(message.Context))
				for _, part := range message.Parts {
					size += config.Size(len(part.Text) + len(part.Opaque))
				}
			}
			if limit := e.Limits.ThreadHistory; size > limit {
				return nil, api.Errorf(api.CodeTooLarge, "the thread's history is larger than %v (limits.thread_history); begin a new thread", limit)
			}
		}
	}
	return messages, nil
}
