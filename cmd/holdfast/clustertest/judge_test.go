//go:build linux

package clustertest

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

type objector func(format string, args ...any)

type judge struct {
	name    string
	examine func(*record, objector)
}

var judges = []judge{
	{"no run is lost", judgeRuns},
	{"no effect is doubled", judgeEffects},
	{"threads keep their order", judgeThreads},
	{"no stale owner commits", judgeOwners},
	{"nothing begins after a seal", judgeSeals},
	{"the history is linearizable", judgeHistory},
	{"the faults bit", judgeBite},
}

func (j judge) verdict(r *record) (objections []string) {
	j.examine(r, func(format string, args ...any) { objections = append(objections, fmt.Sprintf(format, args...)) })
	return objections
}

// judgeRuns holds each key to one run, which all hosts show, and which has come to a proper end.
func judgeRuns(r *record, object objector) {
	runOf, keyOf := map[string]string{}, map[string]string{}
	for _, e := range r.endings {
		key, run := e.job.key, e.run()
		for host, v := range e.views {
			if v.ID != run.ID || v.State != run.State || v.Output != run.Output {
				object("key %s: host0 shows %+v, but host%d shows %+v", key, *run, host, v)
			}
		}
		if run.ID == "" {
			if e.job.agent == mainAgent {
				object("key %s has no run", key)
			}
			continue
		}
		if other := keyOf[run.ID]; other != "" {
			object("keys %s and %s share run %s", other, key, run.ID)
		}
		runOf[key], keyOf[run.ID] = run.ID, key
		if flaw := e.flawInEvents(); flaw != "" {
			object("key %s: run %s %s: %+v", key, run.ID, flaw, e.events)
		} else if flaw := e.flawInResult(); flaw != "" {
			object("key %s: run %s %s: %+v\n%+v", key, run.ID, flaw, *run, e.events)
		}
	}
	for _, o := range r.history {
		if o.run != "" && o.run != runOf[o.key] {
			object("key %s ends with run %q, after %v", o.key, runOf[o.key], o)
		}
	}
	for _, id := range r.listed {
		if keyOf[id] == "" {
			object("run %s is listed, and is no key's run", id)
		}
	}
	if len(r.listed) != len(keyOf) {
		object("%d runs are listed, and the keys have %d", len(r.listed), len(keyOf))
	}
}

func (e *ending) flawInEvents() string {
	for i, event := range e.events {
		if event.Offset != int64(i+1) {
			return fmt.Sprintf("lacks event %d", i+1)
		}
	}
	same := func(a, b api.Event) bool {
		return a.Offset == b.Offset && a.Type == b.Type && a.Text == b.Text && a.At.Equal(b.At)
	}
	switch streamed := e.job.streamed; {
	case int64(len(e.events)) < e.run().Events:
		return fmt.Sprintf("lacks event %d", e.run().Events)
	case len(streamed) > len(e.events) || !slices.EqualFunc(streamed, e.events[:len(streamed)], same):
		return fmt.Sprintf("was streamed as %+v", streamed)
	case e.task() != e.job.task(0) && e.task() != e.job.task(1):
		return "has another key's task"
	}
	return ""
}

// flawInResult leaves it to the history whether anything asked for a cancel.
func (e *ending) flawInResult() string {
	switch run := e.run(); run.State {
	case api.Cancelled:
	case api.Succeeded:
		var results []string
		for _, tool := range e.job.tools {
			results = append(results, toolResult(tool, e.task()))
		}
		if run.Output != finalText(results) {
			return "has the wrong output"
		}
	case api.Unknown:
		if len(run.UnknownEffects) != 1 || run.UnknownEffects[0].Tool != onceTool || len(e.eventsOf(api.EventToolReturned, onceTool)) > 0 {
			return "is unknown with no once call in doubt"
		}
	default:
		return "is " + string(run.State)
	}
	return ""
}

// judgeEffects counts by the key in the task, so a second run of a key cannot hide behind effect keys of its own.
func judgeEffects(r *record, object objector) {
	byCall := map[call][]arrival{}
	for _, a := range r.arrivals {
		byCall[a.call] = append(byCall[a.call], a)
	}
	for _, e := range r.endings {
		key := e.job.key
		for _, callee := range []string{modelCallee, keyedTool, onceTool} {
			arrivals, intents := byCall[call{key, callee}], e.eventsOf(api.EventToolCalled, callee)
			if callee == modelCallee {
				intents = e.eventsOf(api.EventModelCalled, "")
			}
			switch {
			case callee == onceTool && len(arrivals) > 1:
				object("key %s: the once call arrived %d times: %+v", key, len(arrivals), arrivals)
			case len(arrivals) > len(intents):
				object("key %s: %d %s calls arrived, and the events have %d intents", key, len(arrivals), callee, len(intents))
			case len(arrivals) == 0 && len(e.eventsOf(api.EventToolReturned, callee)) > 0:
				object("key %s: the %s call has a result, and never arrived", key, callee)
			case slices.ContainsFunc(arrivals, func(a arrival) bool { return a.task != e.task() || a.effect != intents[0].Effect }):
				object("key %s: the %s calls %+v are not all of the intent %+v", key, callee, arrivals, intents[0])
			}
		}
	}
}

// judgeThreads takes a thread's order from the ledger. Each run must begin after
// those before it have ended, and its model must see the tasks of those that began.
func judgeThreads(r *record, object objector) {
	turns, ended, origins := map[string][]string{}, map[string]bool{}, map[string]head{}
	for _, c := range r.commits {
		for _, h := range c.heads {
			o := h.Origin
			if _, known := origins[o.ID]; !known && o.Thread != "" {
				origins[o.ID] = h
				if turns[o.Thread] = append(turns[o.Thread], o.ID); o.Seq != len(turns[o.Thread]) {
					object("run %s was admitted to thread %s in place %d, and has place %d", o.ID, o.Thread, len(turns[o.Thread]), o.Seq)
				}
			}
			ended[o.ID] = h.Progress.State.Final()
		}
		for _, log := range c.logs {
			thread := turns[origins[log.run].Origin.Thread]
			for _, earlier := range thread[:max(0, slices.Index(thread, log.run))] {
				if log.has(api.EventModelCalled) && !ended[earlier] {
					object("run %s called its model before %s had ended", log.run, earlier)
				}
			}
		}
	}

	endings, histories := map[string]ending{}, map[string][]string{}
	for _, e := range r.endings {
		endings[e.run().ID] = e
	}
	for _, thread := range turns {
		var tasks []string
		for _, id := range thread {
			if e, ok := endings[id]; ok && len(e.eventsOf(api.EventModelCalled, "")) > 0 {
				histories[e.job.key], tasks = tasks, append(slices.Clip(tasks), e.task())
			}
		}
	}
	for _, a := range r.arrivals {
		if a.callee == modelCallee && !slices.Equal(a.history, histories[a.key]) {
			object("key %s: the model saw the history %q, and not %q", a.key, a.history, histories[a.key])
		}
	}
}

func (l eventLog) has(kinds ...api.EventType) bool {
	return slices.ContainsFunc(l.Events, func(e storedEvent) bool { return slices.Contains(kinds, e.Type) })
}

// judgeOwners replays the database's own account of what was committed.
func judgeOwners(r *record, object objector) {
	members, heads, offsets := map[string]bool{}, map[string]head{}, map[string]int64{}
	for n, c := range r.commits {
		for _, host := range c.joined {
			if is, was := members[host]; was && !is {
				object("commit %d: %s is a member again under the same name", n, host)
			}
			members[host] = true
		}
		for _, h := range c.heads {
			id := h.Origin.ID
			before, known := heads[id]
			switch heads[id] = h; {
			case !members[h.Owner]:
				object("commit %d: %q wrote run %s, and was no member", n, h.Owner, id)
			case h.Fence < before.Fence, known && h.Owner != before.Owner && h.Fence == before.Fence:
				object("commit %d: run %s went from %s at fence %d to %s at fence %d", n, id, before.Owner, before.Fence, h.Owner, h.Fence)
			case known && h.Owner != before.Owner && members[before.Owner] && !slices.Contains(c.left, before.Owner):
				object("commit %d: %s took run %s from %s, which was still a member", n, h.Owner, id, before.Owner)
			case h.Progress.Offset < before.Progress.Offset, before.Progress.State.Final() && h.Progress.State != before.Progress.State:
				object("commit %d: run %s went back from %v to %v", n, id, before.Progress, h.Progress)
			}
		}
		for _, log := range c.logs {
			if log.overwrites {
				object("commit %d: an event record of run %s was overwritten", n, log.run)
			}
			for _, e := range log.Events {
				if e.Offset != offsets[log.run]+1 {
					object("commit %d: event %d of run %s was written after event %d", n, e.Offset, log.run, offsets[log.run])
				}
				offsets[log.run] = e.Offset
			}
		}
		for _, host := range c.left {
			members[host] = false
		}
	}
	for _, e := range r.endings {
		if id := e.run().ID; id != "" && min(heads[id].Progress.Offset, offsets[id]) < int64(len(e.events)) {
			object("the audit missed commits of run %s", id)
		}
	}
}

func judgeSeals(r *record, object objector) {
	isSealed, agentOf := map[string]bool{}, map[string]string{}
	for n, c := range r.commits {
		for _, h := range c.heads {
			agentOf[h.Origin.ID] = h.Origin.Agent
		}
		for _, log := range c.logs {
			if isSealed[agentOf[log.run]] && log.has(api.EventAdmitted, api.EventModelCalled, api.EventToolCalled) {
				object("commit %d: run %s has %v after the seal of %s", n, log.run, log.Events, agentOf[log.run])
			}
		}
		for _, agent := range c.sealed {
			isSealed[agent] = true
		}
	}
	for _, o := range r.history {
		if o.kind == opSeal && o.outcome == sealed && !isSealed[o.agent] {
			object("the seal of %s was acknowledged, and never committed", o.agent)
		}
	}
	for _, e := range r.endings {
		if run := e.run(); isSealed[e.job.agent] && run.ID != "" && !run.State.Final() {
			object("run %s is %s, and its agent is sealed", run.ID, run.State)
		}
	}
}

// judgeBite keeps the other judges from passing for want of anything to judge.
func judgeBite(r *record, object objector) {
	tallies := r.tallies()
	for _, kind := range faultKinds {
		if tallies[kind.name].bit == 0 {
			object("no fault of the kind %q bit: %+v", kind.name, tallies[kind.name])
		}
	}
	submits := r.outcomes(opSubmit)
	for _, o := range []outcome{unknown, admitted, replayed, conflicted, sealed} {
		if submits[o] == 0 {
			object("no submission had the outcome %q", o)
		}
	}
	for what, happened := range map[string]func(ending) bool{
		"was unknown":          func(e ending) bool { return e.run().State == api.Unknown },
		"was cancelled":        func(e ending) bool { return e.run().State == api.Cancelled },
		"was streamed":         func(e ending) bool { return len(e.job.streamed) > 0 },
		"resent a keyed call":  func(e ending) bool { return len(e.eventsOf(api.EventToolCalled, keyedTool)) > 1 },
		"succeeded on a retry": func(e ending) bool { return e.run().State == api.Succeeded && e.run().Attempt > 1 },
	} {
		if !slices.ContainsFunc(r.endings, happened) {
			object("no run %s", what)
		}
	}
	if !slices.ContainsFunc(r.arrivals, func(a arrival) bool { return len(a.history) > 0 }) {
		object("no run followed another in a thread")
	}
}
