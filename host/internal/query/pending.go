package query

import (
	"context"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Pending is a tracked run whose result has not reached its client.
type Pending struct {
	Run  api.Run
	Task string
}

// Pending returns the caller's newest pending runs of an agent, without their
// output, and how many more there are.
func (q *Reader) Pending(ctx context.Context, by api.Caller, agent string, may func(*run.Head) bool) (pending []Pending, omitted int, err error) {
heads:
	for head, err := range q.Store.Heads(ctx, store.Selection{Tenant: by.Tenant, Subject: by.Subject, Pending: true, Agent: agent}) {
		switch {
		case err != nil:
			return nil, 0, err
		case head.Subject != by.Subject || head.Agent != agent || !may(head):
			continue
		case len(pending) == defaultLimit:
			omitted++
			continue
		}
		p := Pending{Run: head.View()}
		for admitted, err := range q.Store.Events(ctx, head.ID, 0, 1) {
			if api.CodeOf(err) == api.CodeRunExpired {
				continue heads
			}
			if err != nil && api.CodeOf(err) != api.CodeRecordDamaged {
				return nil, 0, err
			}
			p.Task = excerpt(admitted.Text)
		}
		pending = append(pending, p)
	}
	return pending, omitted, nil
}

func excerpt(text string) string {
	const size = 200
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// Bindings counts the caller's pending runs by agent and policy, in order of agent and then of their newest run.
func (q *Reader) Bindings(ctx context.Context, by api.Caller, may func(*run.Head) bool) (bindings []api.Binding, _ error) {
	places := map[api.Binding]int{}
	for head, err := range q.Store.Heads(ctx, store.Selection{Tenant: by.Tenant, Subject: by.Subject, Pending: true}) {
		if err != nil {
			return nil, err
		}
		if head.Subject != by.Subject || !may(head) {
			continue
		}
		b := api.Binding{Agent: head.Agent, Policy: head.Policy}
		if _, seen := places[b]; !seen {
			places[b], bindings = len(bindings), append(bindings, b)
		}
		bindings[places[b]].Pending++
	}
	slices.Reverse(bindings)
	// The index is not quite in that order: it has "a-b" before "a".
	slices.SortStableFunc(bindings, func(a, b api.Binding) int { return strings.Compare(a.Agent, b.Agent) })
	return bindings, nil
}
