package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/conformance/internal/upstream"
)

// hasDelegated waits for a run to have a child of an agent or a role, and names it.
func (w *World) hasDelegated(ctx context.Context, parentName, name, to string) error {
	parent, err := w.run(parentName)
	if err != nil {
		return err
	}
	return w.eventually(ctx, func() error {
		// The parent is read first, since a list is no snapshot: it may show the parent's end, and yet be from before its child.
		reply, err := w.get(ctx, parent.owner, parent.path())
		if err != nil {
			return err
		}
		runs, err := w.listRuns(ctx, parent.owner)
		if err != nil {
			return err
		}
		children := slices.DeleteFunc(runs, func(r listed) bool { return r.parent != parent.id || r.agent != to && r.role != to })
		if len(children) == 1 {
			return w.nameRun(name, children[0].id, parent.owner)
		}
		err = fmt.Errorf("the %s's list has %d children of run %q that are %q's; want 1", parent.owner, len(children), parentName, to)
		if len(children) == 0 && active(field(reply, "state")) {
			return notYet{err}
		}
		return err
	})
}

// A usage is what a run has spent.
type usage struct{ modelCalls, toolCalls, tokens int64 }

// checkUsageGrows compares every run's usage with what was last seen of it.
func (w *World) checkUsageGrows(ctx context.Context) error {
	runs, err := w.listRuns(ctx, "operator")
	for _, r := range runs {
		was, now := w.usage[r.id], r.usage
		if now.modelCalls < was.modelCalls || now.toolCalls < was.toolCalls || now.tokens < was.tokens {
			return fmt.Errorf("the usage of run %s went down from %+v to %+v", r.id, was, now)
		}
		w.usage[r.id] = now
	}
	return err
}

// countedEveryCall lets the usage be the greater, since a call may be counted and then lost in a crash.
func (w *World) countedEveryCall(ctx context.Context, name string) error {
	_, reply, err := w.readRun(ctx, name)
	if err != nil {
		return err
	}
	modelCalls, toolCalls := len(w.calls(upstream.Model)), 0
	for _, tool := range w.initial.Tools {
		toolCalls += len(w.calls(tool.Name))
	}
	if number(field(reply, "usage.model_calls"), 0) < modelCalls || number(field(reply, "usage.tool_calls"), 0) < toolCalls {
		return fmt.Errorf("the upstream has received %d model calls and %d tool calls, but the usage of run %q is %s",
			modelCalls, toolCalls, name, field(reply, "usage"))
	}
	return nil
}
