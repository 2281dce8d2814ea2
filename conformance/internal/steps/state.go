package steps

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/cucumber/godog"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

// maxPages ends a list whose cursor never does.
const maxPages = 1000

const finalStates = "succeeded or failed or cancelled"

// A run is one that a scenario has named.
type run struct {
	name, id, owner string
	events          []event // those read so far, from offset 1
	output          string  // as last seen in a state that a step asked for
}

func (r *run) path() string { return "/v1/runs/" + url.PathEscape(r.id) }

// challenge returns what a request for retirement has put in the run's output, or "".
func (r *run) challenge() string {
	_, value, _ := strings.Cut(r.output, "\nChallenge: ")
	return value
}

func (w *World) run(name string) (*run, error) {
	if r := w.runs[name]; r != nil {
		return r, nil
	}
	return nil, kitErrorf("no step has named a run %q", name)
}

// nameRun keeps names and ids one to one.
func (w *World) nameRun(name, id, owner string) error {
	for _, r := range w.runs {
		if r.name == name && r.id != id {
			return fmt.Errorf("want run %q, which is %s, but the reply holds run %s", name, r.id, id)
		}
		if r.name != name && r.id == id {
			return fmt.Errorf("want a run of its own, but the reply holds run %q (%s)", r.name, id)
		}
	}
	if w.runs[name] == nil {
		w.runs[name] = &run{name: name, id: id, owner: owner}
	}
	return nil
}

func active(state string) bool { return state == "queued" || state == "running" }

func (w *World) runBecomes(ctx context.Context, name, verb, states, output string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	if err := w.expand(&output); err != nil {
		return err
	}
	if verb == "is still" {
		// To wait would excuse a run that left the state and came back to it.
		return w.checkRun(ctx, r, "", states, output)
	}
	return w.awaitRun(ctx, r, states, output)
}

// awaitRun waits until the run has come to rest, then checks its state and any given output.
func (w *World) awaitRun(ctx context.Context, r *run, states, output string) error {
	return w.eventually(ctx, func() error { return w.checkRun(ctx, r, "?wait=1s", states, output) })
}

// checkRun reads the run once. Its error is a [notYet] if the run is on its way.
func (w *World) checkRun(ctx context.Context, r *run, query, states, output string) error {
	reply, err := w.get(ctx, r.owner, r.path()+query)
	if err != nil {
		return err
	}
	if state := field(reply, "state"); !oneOf(states, state) {
		err := fmt.Errorf("want run %q to be %s, but %s", r.name, states, reply)
		if active(state) {
			return notYet{err}
		}
		return err
	}
	r.output = field(reply, "output")
	if diff := cmp.Diff(output, r.output); output != "" && diff != "" {
		return fmt.Errorf("the output of run %q differs (-want +got):\n%s", r.name, diff)
	}
	return nil
}

func (w *World) readRun(ctx context.Context, name string) (*run, *client.Reply, error) {
	r, err := w.run(name)
	if err != nil {
		return nil, nil, err
	}
	reply, err := w.get(ctx, r.owner, r.path())
	return r, reply, err
}

func (w *World) runHas(ctx context.Context, name string, table *godog.Table) error {
	_, reply, err := w.readRun(ctx, name)
	if err != nil {
		return err
	}
	return w.compareFields(reply, table)
}

// seesRuns counts the caller's runs. Given a state, or "unfinished", it counts
// only those, and waits for runs that are still on their way.
func (w *World) seesRuns(ctx context.Context, caller string, want int, state string) error {
	return w.eventually(ctx, func() error {
		runs, err := w.listRuns(ctx, caller)
		if err != nil {
			return err
		}
		var states []string
		got := 0
		for _, r := range runs {
			states = append(states, r.state)
			if state == "" || r.state == state || state == "unfinished" && !oneOf(finalStates, r.state) {
				got++
			}
		}
		if got == want {
			return nil
		}
		err = fmt.Errorf("the %s sees %d such runs, not %d; all that it sees are %v", caller, got, want, states)
		if state != "" && slices.ContainsFunc(states, active) {
			return notYet{err}
		}
		return err
	})
}

// A listed run is one in a list.
type listed struct {
	id, agent, state, parent, role string
	usage                          usage
}

func (w *World) listRuns(ctx context.Context, caller string) (all []listed, err error) {
	path := "/v1/runs"
	for range maxPages {
		reply, err := w.get(ctx, caller, path)
		if err != nil {
			return nil, err
		}
		runs := gjson.GetBytes(reply.Body, "runs")
		if !runs.IsArray() {
			return nil, fmt.Errorf(`want a list under "runs", but %s`, reply)
		}
		for _, r := range runs.Array() {
			all = append(all, listed{
				id: r.Get("id").String(), agent: r.Get("agent").String(), state: r.Get("state").String(),
				parent: r.Get("parent").String(), role: r.Get("role").String(),
				usage: usage{r.Get("usage.model_calls").Int(), r.Get("usage.tool_calls").Int(), r.Get("usage.input_tokens").Int() + r.Get("usage.output_tokens").Int()},
			})
		}
		cursor := field(reply, "next_cursor")
		if cursor == "" {
			return all, nil
		}
		path = "/v1/runs?cursor=" + url.QueryEscape(cursor)
	}
	return nil, fmt.Errorf("the list of runs did not end within %d pages", maxPages)
}

func (w *World) seesAgent(ctx context.Context, caller, agent, state string) error {
	reply, err := w.get(ctx, caller, "/v1/agents/"+agent)
	if err != nil {
		return err
	}
	if field(reply, "name") != agent || field(reply, "state") != state {
		return fmt.Errorf("want agent %q to be %s, but %s", agent, state, reply)
	}
	return nil
}
