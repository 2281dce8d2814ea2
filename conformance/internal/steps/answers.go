package steps

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/client"
	"github.com/holdfast/holdfast/conformance/internal/history"
)

// do sends a request, and puts what its answer binds on the record.
func (w *World) do(ctx context.Context, r client.Request) (*client.Reply, error) {
	grace := replyGrace
	if w.needs.replies {
		grace = w.config.Patience
	}
	bounded, cancel := w.fault.bound(ctx, grace)
	defer cancel()
	end := w.history.Begin()
	reply, err := w.exchange(bounded, r)
	if op, ok := operation(r, reply); ok {
		end(op)
	}
	if err != nil && ctx.Err() == nil && w.fault.struck() {
		return nil, errUnanswered
	}
	return reply, err
}

// operation returns what an exchange adds to the history, which is that of the
// operator's tenant. The reply is nil if there was none.
func operation(r client.Request, reply *client.Reply) (op history.Op, ok bool) {
	if !oneOf("client or colleague or operator", r.Caller) {
		return op, false
	}
	status := 0
	if reply != nil {
		status = reply.Status
		op = history.Op{State: field(reply, "state"), Output: field(reply, "output"), Text: reply.String()}
	}
	unknown := status == 0 || status >= http.StatusInternalServerError
	if status == http.StatusOK || status == http.StatusCreated {
		op.Outcome = history.Acknowledged
	}

	path, _, _ := strings.Cut(strings.TrimPrefix(r.Path, "/v1/"), "?")
	parts, name := strings.Split(path, "/"), ""
	if len(parts) > 1 {
		name, _ = url.PathUnescape(parts[1]) // "" is no run's or agent's
		parts[1] = "*"
	}
	switch r.Method + " " + strings.Join(parts, "/") {
	case "POST runs":
		op.Kind, op.Agent, op.Task = history.Submit, gjson.Get(r.Body, "agent").String(), gjson.Get(r.Body, "task").String()
		op.Key = r.Caller + " " + r.Header.Get("Idempotency-Key")
		switch status {
		case admits:
			op.Run = field(reply, "id")
		case replays:
			op.Outcome, op.Run = history.Replayed, field(reply, "id")
		case http.StatusUnprocessableEntity:
			op.Outcome, op.Run = history.Conflicted, field(reply, "run_id")
		case http.StatusGone:
			op.Outcome = history.Closed
		}
	case "POST runs/*/cancel":
		op.Kind, op.Run = history.Cancel, name
	case "POST agents/*/seal":
		op.Kind, op.Agent = history.Seal, name
	case "GET runs/*":
		op.Kind, op.Run, unknown = history.ReadRun, name, false
	case "GET agents/*":
		op.Kind, op.Agent, unknown = history.ReadAgent, name, false
	default:
		return op, false
	}
	// Any other refusal changes nothing, and a list will show if it did.
	return op, unknown || op.Outcome != history.Unknown
}

// nothingTakenBack reads all of the tenant's state, and checks the whole history.
func (w *World) nothingTakenBack(ctx context.Context) error {
	var sealed []string
	for _, agent := range w.next.Agents {
		reply, err := w.get(ctx, "operator", "/v1/agents/"+agent.Name)
		if err != nil {
			return err
		}
		if field(reply, "state") == "sealed" {
			sealed = append(sealed, agent.Name)
		}
	}
	runs, err := w.recordList(ctx)
	if err != nil {
		return err
	}
	for _, r := range runs {
		if _, err := w.get(ctx, "operator", "/v1/runs/"+url.PathEscape(r.id)); err != nil {
			return err
		}
	}
	if err := w.history.Check(w.config.Patience); errors.Is(err, history.ErrUndecided) {
		return inconclusivef("%w", err)
	} else if err != nil {
		return err
	}
	// Even a seal that was never acknowledged must stop the runs, if it is there.
	for _, r := range runs {
		if slices.Contains(sealed, r.agent) && !oneOf(finalStates, r.state) {
			if err := w.awaitRun(ctx, &run{name: r.id, id: r.id, owner: "operator"}, finalStates, ""); err != nil {
				return fmt.Errorf("agent %q is sealed: %w", r.agent, err)
			}
		}
	}
	return nil
}

// recordList lists the tenant's runs, and puts on the record that these are all.
func (w *World) recordList(ctx context.Context) ([]listed, error) {
	end := w.history.Begin()
	runs, err := w.listRuns(ctx, "operator")
	if err != nil {
		return nil, err
	}
	var lists []history.Op
	for _, agent := range w.next.Agents {
		var ids []string
		for _, r := range runs {
			// No submission accounts for a child.
			if r.agent == agent.Name && (r.parent == "" || !w.needs.agents) {
				ids = append(ids, r.id)
			}
		}
		text := fmt.Sprintf("the operator's list has these runs of agent %q: %v", agent.Name, ids)
		lists = append(lists, history.Op{Kind: history.List, Agent: agent.Name, Runs: ids, Text: text})
	}
	end(lists...)
	return runs, nil
}
