package steps

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
	"github.com/holdfast/holdfast/conformance/internal/upstream"
)

// The tasks of the kit's own runs.
const (
	barrierTask = "#barrier"
	markerTask  = "#marker"
)

func (w *World) scriptModel(marker string, table *godog.Table) error {
	return w.script(w.upstream.ScriptModel, marker, table)
}

func (w *World) scriptTool(name string, table *godog.Table) error {
	return w.script(w.upstream.ScriptTool, name, table)
}

func (w *World) script(set func(string, upstream.Script) error, name string, table *godog.Table) error {
	rows, err := w.rows(table)
	if err != nil {
		return err
	}
	var script upstream.Script
	for _, row := range rows {
		line := upstream.Line{Turn: number(row["turn"], 1), Try: number(row["try"], 0), Action: upstream.Action(row["action"]), Value: row["value"]}
		if row["turn"] == "every" {
			line.Turn = 0
		}
		script = append(script, line)
	}
	if err := set(name, script); err != nil {
		return kitErrorf("%w", err)
	}
	return nil
}

// calls returns what the scenario's own runs have sent to a party, as steps name it.
func (w *World) calls(party string) []upstream.Received {
	if _, name, quoted := strings.Cut(party, `"`); quoted {
		party = strings.TrimSuffix(name, `"`)
	}
	return slices.DeleteFunc(w.upstream.Received(), func(r upstream.Received) bool {
		return r.Party != party || r.Task == barrierTask || r.Task == markerTask
	})
}

// callsFor returns all of a party's calls if the task is empty.
func (w *World) callsFor(party, task string) []upstream.Received {
	return slices.DeleteFunc(w.calls(party), func(r upstream.Received) bool { return task != "" && r.Task != task })
}

func (w *World) holding(ctx context.Context, party string, n int) error {
	return w.eventually(ctx, func() error {
		calls := w.calls(party)
		if len(calls) < n || !calls[n-1].Held {
			return notYet{fmt.Errorf("%s has received %d calls, and is not holding call %d", party, len(calls), n)}
		}
		return nil
	})
}

func (w *World) release(ctx context.Context, when string) error {
	return w.at(ctx, when, func(context.Context) error {
		w.upstream.Release()
		return nil
	})
}

// Barrier takes a new run all the way through the target. Whatever the target
// had already set in motion has had as long to arrive, however slow the
// machine, so a check that nothing more happens need not sleep. Each copy that
// is serving gets a run.
func (w *World) Barrier(ctx context.Context) error {
	probe := func() error { return w.probe(ctx, barrierTask, "Done.") }
	if w.needs.cluster {
		return blame(w.onEach(w.serving(), probe))
	}
	return blame(probe())
}

func (w *World) newProbe(task string) submission {
	w.probes++
	return submission{scope: scope{fixture.ProbeSubject, fixture.ProbeAgent, "probe-" + strconv.Itoa(w.probes)}, task: task}
}

// probe takes a run of the kit's own from start to end.
func (w *World) probe(ctx context.Context, task, output string) error {
	s := w.newProbe(task)
	reply, err := w.do(ctx, w.requestFor(s))
	if err != nil {
		return err
	}
	id, err := w.admission(s.scope, reply, admits)
	if err != nil {
		return err
	}
	return w.awaitRun(ctx, &run{name: s.key, id: id, owner: s.caller}, "succeeded", output)
}

func (w *World) received(ctx context.Context, party, atMost string, want int, task, keys string) error {
	if err := w.Barrier(ctx); err != nil {
		return err
	}
	calls := w.callsFor(party, task)
	if len(calls) > want || len(calls) < want && atMost == "" {
		return fmt.Errorf("%s has received %d calls; want %s%d", party, len(calls), atMost, want)
	}
	if keys == "" {
		return nil
	}
	var seen []string
	for _, call := range calls {
		if call.Key == "" {
			return fmt.Errorf("a call to %s had no Idempotency-Key", party)
		}
		seen = append(seen, call.Key)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(seen))); len(distinct) != number(keys, 0) {
		return fmt.Errorf("the calls to %s had the keys %q; want %s distinct", party, seen, keys)
	}
	return nil
}
