//go:build linux

package clustertest

import (
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

// soundRecord has two runs of one thread. Host "a" admits both, and "b" takes them over.
func soundRecord() *record {
	r := &record{commits: []commit{{joined: []string{"a", "b"}}, {}, {left: []string{"a"}}, {}, {}, {sealed: []string{mainAgent}}}}
	var history []string
	for i, key := range []string{"k0", "k1"} {
		j, id := &job{key: key, agent: mainAgent, thread: "t", tools: []string{onceTool}}, "run_"+key
		task := j.task(0)
		run := api.Run{ID: id, State: api.Succeeded, Output: finalText([]string{toolResult(onceTool, task)}), Events: 5}
		events := []api.Event{
			{Offset: 1, Type: api.EventAdmitted, Text: task},
			{Offset: 2, Type: api.EventModelCalled},
			{Offset: 3, Type: api.EventToolCalled, Tool: onceTool, Effect: "e" + key},
			{Offset: 4, Type: api.EventToolReturned, Tool: onceTool},
			{Offset: 5, Type: api.EventSucceeded},
		}
		j.streamed = slices.Clone(events[:2])
		r.endings, r.listed = append(r.endings, ending{j, [hostCount]api.Run{run, run, run}, events}), append(r.listed, id)
		r.history = append(r.history, op{kind: opSubmit, agent: mainAgent, key: key, outcome: admitted, run: id})
		r.arrivals = append(r.arrivals,
			arrival{call: call{key, modelCallee}, task: task, history: history},
			arrival{call: call{key, onceTool}, task: task, effect: "e" + key})
		history = append(history, task)

		write := func(c *commit, owner string, fence uint64, state api.State, events []api.Event) {
			h, log := head{Owner: owner, Fence: fence}, eventLog{run: id}
			h.Origin.ID, h.Origin.Agent, h.Origin.Thread, h.Origin.Seq = id, mainAgent, "t", i+1
			for _, e := range events {
				h.Progress.State, h.Progress.Offset, log.Events = state, e.Offset, append(log.Events, storedEvent{e.Offset, e.Type})
			}
			c.heads, c.logs = append(c.heads, h), append(c.logs, log)
		}
		write(&r.commits[1], "a", 1, api.Queued, events[:1])
		write(&r.commits[3+i], "b", 2, api.Succeeded, events[1:])
	}
	return r
}

func TestJudgesObjectToDoctoredRecords(t *testing.T) {
	everywhere := func(change func(*api.Run)) func(*record) {
		return func(r *record) {
			for i := range hostCount {
				change(&r.endings[0].views[i])
			}
		}
	}
	swap := func(i, j int) func(*record) {
		return func(r *record) { r.commits[i], r.commits[j] = r.commits[j], r.commits[i] }
	}
	for _, c := range []struct {
		examine   func(*record, objector)
		objection string
		doctor    func(*record)
	}{
		{judgeRuns, "has no run", everywhere(func(run *api.Run) { run.ID = "" })},
		{judgeRuns, "host2 shows", func(r *record) { r.endings[0].views[2].State = api.Running }},
		{judgeRuns, "share run", everywhere(func(run *api.Run) { run.ID = "run_k1" })},
		{judgeRuns, "ends with run", func(r *record) { r.history[0].run = "run_lost" }},
		{judgeRuns, "is no key's run", func(r *record) { r.listed[0] = "run_second" }},
		{judgeRuns, "1 runs are listed", func(r *record) { r.listed = r.listed[1:] }},
		{judgeRuns, "is running", everywhere(func(run *api.Run) { run.State = api.Running })},
		{judgeRuns, "is failed", everywhere(func(run *api.Run) { run.State = api.Failed })},
		{judgeRuns, "wrong output", everywhere(func(run *api.Run) { run.Output += "." })},
		{judgeRuns, "no once call in doubt", everywhere(func(run *api.Run) { run.State = api.Unknown })},
		{judgeRuns, "lacks event 2", func(r *record) { r.endings[0].events = slices.Delete(r.endings[0].events, 1, 2) }},
		{judgeRuns, "lacks event 5", func(r *record) { r.endings[0].events = r.endings[0].events[:4] }},
		{judgeRuns, "was streamed as", func(r *record) { r.endings[0].job.streamed[1].Type = api.EventText }},
		{judgeRuns, "another key's task", func(r *record) { r.endings[0].job.key = "k2" }},

		{judgeEffects, "arrived 2 times", func(r *record) {
			r.arrivals = append(r.arrivals, arrival{call: call{"k0", onceTool}, effect: "another"})
		}},
		{judgeEffects, "have 0 intents", func(r *record) { r.endings[0].events = r.endings[0].events[:2] }},
		{judgeEffects, "2 model calls", func(r *record) { r.arrivals = append(r.arrivals, r.arrivals[0]) }},
		{judgeEffects, "never arrived", func(r *record) { r.arrivals = r.arrivals[:3] }},
		{judgeEffects, "not all of the intent", func(r *record) { r.arrivals[1].effect = "another" }},
		{judgeEffects, "not all of the intent", func(r *record) { r.arrivals[1].task = r.endings[0].job.task(1) }},

		{judgeThreads, "before run_k0 had ended", swap(3, 4)},
		{judgeThreads, "has place 1", func(r *record) { r.commits[1].heads[1].Origin.Seq = 1 }},
		{judgeThreads, "saw the history []", func(r *record) { r.arrivals[2].history = nil }},

		{judgeOwners, "was no member", swap(1, 2)},
		{judgeOwners, "still a member", swap(2, 3)},
		{judgeOwners, "a member again", func(r *record) { r.commits[3].joined = []string{"a"} }},
		{judgeOwners, "to b at fence 1", func(r *record) { r.commits[3].heads[0].Fence = 1 }},
		{judgeOwners, "to b at fence 0", func(r *record) { r.commits[3].heads[0].Fence = 0 }},
		{judgeOwners, "went back", func(r *record) { r.commits[1].heads[0].Progress.State = api.Cancelled }},
		{judgeOwners, "overwritten", func(r *record) { r.commits[3].logs[0].overwrites = true }},
		{judgeOwners, "event 2 of run run_k0 was written after event 5", func(r *record) { r.commits[5].logs = r.commits[3].logs }},
		{judgeOwners, "audit missed", func(r *record) { r.commits = nil }},

		{judgeSeals, "after the seal", swap(4, 5)},
		{judgeSeals, "never committed", func(r *record) { r.history[0] = op{kind: opSeal, agent: "temp", outcome: sealed} }},
		{judgeSeals, "its agent is sealed", everywhere(func(run *api.Run) { run.State = api.Unknown })},
	} {
		j, r := judge{examine: c.examine}, soundRecord()
		if objections := j.verdict(r); len(objections) > 0 {
			t.Fatalf("the sound record got %q", objections)
		}
		c.doctor(r)
		if objections := j.verdict(r); !strings.Contains(strings.Join(objections, "\n"), c.objection) {
			t.Errorf("want an objection with %q, and got %q", c.objection, objections)
		}
	}
}

func TestAFaultMustBite(t *testing.T) {
	for _, kind := range faultKinds {
		for s, bit := range map[strike]bool{
			{kind: &kind, member: "b"}:                          false,
			{kind: &kind, member: "a", refusals: 1, trapped: 1}: true,
		} {
			r := soundRecord()
			r.strikes = []strike{s}
			objections := strings.Join(judge{examine: judgeBite}.verdict(r), "\n")
			if strings.Contains(objections, kind.name) == bit || !strings.Contains(objections, "no run was unknown") {
				t.Errorf("%s, %+v: got %s", kind.name, s, objections)
			}
		}
	}
}

func TestHistories(t *testing.T) {
	submit := func(body int, result outcome, run string) op {
		return op{kind: opSubmit, key: "k", body: body, outcome: result, run: run}
	}
	see := func(kind opKind, events int64, state api.State, cause api.Code) op {
		return op{kind: kind, key: "k", outcome: shown, run: "r", view: view{events: events, state: state, cause: cause}}
	}
	// early makes an op overlap all those before it.
	early := func(o op) op {
		o.call = -1
		return o
	}
	var (
		admit, replay, lost = submit(0, admitted, "r"), submit(0, replayed, "r"), submit(0, unknown, "")
		refuse              = submit(0, sealed, "")
		refuseOther         = op{kind: opSubmit, key: "other", outcome: sealed}
		none                = op{kind: opLookUp, key: "k", outcome: absent}
		running, succeeded  = see(opRead, 3, api.Running, ""), see(opRead, 9, api.Succeeded, "")
		cancelled           = see(opRead, 4, api.Cancelled, api.CodeCancelled)
		cancelledBySeal     = see(opRead, 4, api.Cancelled, api.CodeAgentSealed)
		lostCancel          = op{kind: opCancel, key: "k"}
		seal, lostSeal      = op{kind: opSeal, outcome: sealed}, op{kind: opSeal}
	)
	for name, c := range map[string]struct {
		legal bool
		ops   []op
	}{
		"a plain run":                      {true, []op{none, admit, running, replay, submit(1, conflicted, "r"), succeeded}},
		"a replay that overlaps":           {true, []op{replay, early(admit)}},
		"a lost submission lands late":     {true, []op{lost, none, replay}},
		"a lost submission never lands":    {true, []op{submit(1, unknown, ""), admit}},
		"a lost submission precedes seal":  {true, []op{lost, seal, replay}},
		"a lost cancel lands late":         {true, []op{admit, lostCancel, running, cancelled}},
		"a cancel is read before its end":  {true, []op{admit, cancelled, early(see(opCancel, 5, api.Cancelled, api.CodeCancelled))}},
		"a cancel is too late":             {true, []op{admit, see(opCancel, 9, api.Succeeded, "")}},
		"a seal cancels":                   {true, []op{admit, refuseOther, running, cancelledBySeal, early(seal), replay}},
		"a lost seal has landed":           {true, []op{lostSeal, refuse, seal}},
		"two admissions":                   {false, []op{admit, early(submit(0, admitted, "r2"))}},
		"a replay of nothing":              {false, []op{replay}},
		"a replay of another run":          {false, []op{admit, submit(0, replayed, "r2")}},
		"a replay of another body":         {false, []op{lost, submit(1, replayed, "r")}},
		"both bodies win":                  {false, []op{lost, submit(1, unknown, ""), replay, submit(1, replayed, "r")}},
		"a conflict with itself":           {false, []op{admit, submit(0, conflicted, "r")}},
		"an acknowledged run is absent":    {false, []op{admit, none}},
		"a stale read":                     {false, []op{admit, see(opRead, 4, api.Running, ""), running}},
		"a final state is left":            {false, []op{admit, lostCancel, cancelled, succeeded}},
		"a cancel that nobody asked for":   {false, []op{admit, cancelled}},
		"a cancel that ends nothing":       {false, []op{admit, see(opCancel, 3, api.Running, "")}},
		"a cancel by no seal":              {false, []op{admit, cancelledBySeal, seal}},
		"a refusal by no seal":             {false, []op{refuse}},
		"an admission after a seal":        {false, []op{seal, admit}},
		"a lost submission after a seal":   {false, []op{seal, lost, replay}},
		"a refused key has a run":          {false, []op{lost, seal, refuse, replay}},
		"a seal refuses a replay":          {false, []op{admit, seal, refuse}},
		"a run succeeds under a seal":      {false, []op{admit, refuseOther, running, succeeded, early(seal)}},
		"a run outlasts a seal":            {false, []op{admit, seal, running}},
		"a sealed agent shows as active":   {false, []op{admit, seal, {kind: opReadAgent, outcome: active}}},
		"a seal holds for one key and not": {false, []op{refuseOther, admit, early(seal)}},
	} {
		for i := range c.ops {
			o := &c.ops[i]
			if o.end = int64(2*i + 1); o.call == 0 {
				o.call = o.end - 1
			}
		}
		if objections := (judge{examine: judgeHistory}).verdict(&record{history: c.ops}); (len(objections) == 0) != c.legal {
			t.Errorf("%s: got %q", name, objections)
		}
	}
}
