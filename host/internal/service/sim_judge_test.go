package service

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/run"
)

// coverage counts what the simulations came across, so that they cannot pass by doing nothing.
type coverage map[string]int

// A judge holds the rules. It knows what is durable from the disk's own side,
// and what was sent from the upstream's.
type judge struct {
	t    *testing.T
	seen coverage
	// away: it is shown no commits, and so has no opinion on calls.
	away bool

	runs   map[string]*durableRun // by id
	byTask map[string]string      // a task begins with its key, so this is the run of each key
	// sealed has the seals that are in the ledger or acknowledged.
	sealed map[string]bool
	// By effect key: intents committed, requests sent, requests that may have
	// arrived, and retries that an operator decided on.
	intents, sends, arrivals, retries map[string]int
	keyOf                             map[string]string // by arguments
	// members has the hosts of a shared ledger whose terms have not ended.
	members map[string]bool
}

type durableRun struct {
	head                     run.Head
	events                   []run.Event
	modelIntents, modelSends int
	// held: a person has paused it, and none has resumed it.
	held bool
}

func newJudge(t *testing.T, seen coverage) judge {
	return judge{
		t: t, seen: seen, runs: map[string]*durableRun{}, byTask: map[string]string{}, sealed: map[string]bool{}, members: map[string]bool{},
		intents: map[string]int{}, sends: map[string]int{}, arrivals: map[string]int{}, retries: map[string]int{}, keyOf: map[string]string{},
	}
}

// observer reads each commit as the store's codec lays it out.
func observer(s *sim) func(abi.Txn) {
	return func(txn abi.Txn) {
		var heads []run.Head
		var logs []run.Log
		for _, put := range txn.Puts {
			if bytes.Contains(put.Value, []byte(simSecret)) {
				s.t.Errorf("the secret reached the ledger under %q", put.Key)
			}
			var err error
			switch kind, rest, _ := strings.Cut(string(put.Key), "/"); kind {
			case "r":
				heads = append(heads, run.Head{})
				_, err = heads[len(heads)-1].UnmarshalMsg(put.Value[2:])
			case "e":
				logs = append(logs, run.Log{})
				_, err = logs[len(logs)-1].UnmarshalMsg(put.Value[2:])
			case "hm":
				s.with(func(j *judge) { j.members[rest] = true })
			case "x":
				s.with(func(j *judge) { _, agent, _ := strings.Cut(rest, "/"); j.sealed[agent] = true })
			}
			if err != nil {
				s.t.Error(err)
			}
		}
		s.with(func(j *judge) {
			for _, key := range txn.Deletes {
				if host, ok := strings.CutPrefix(string(key), "hm/"); ok {
					delete(j.members, host)
				}
			}
			// A takeover writes heads and no events.
			logs = append(logs, make([]run.Log, len(heads)-len(logs))...)
			for i, head := range heads {
				j.committed(head, logs[i].Events)
			}
			if len(heads) > 0 {
				j.checkFamilies()
			}
		})
	}
}

// checkFamilies holds after every commit, so no crash can find it broken.
func (j *judge) checkFamilies() {
	firstOpen := map[string]int{}
	for _, r := range j.runs {
		if h := &r.head; h.Thread != "" && !h.State.Final() {
			firstOpen[h.Thread] = min(cmp.Or(firstOpen[h.Thread], h.Seq), h.Seq)
		}
	}
	for _, r := range j.runs {
		h := &r.head
		if h.ModelCalls > h.Budget.ModelCalls || h.ToolCalls > h.Budget.ToolCalls {
			j.t.Errorf("%s has spent %+v of %+v", h.ID, h.Usage, h.Budget)
		}
		if open := firstOpen[h.Thread]; open > 0 && h.Seq > open && h.Attempt > 0 {
			j.t.Errorf("run %d of a thread began before run %d had ended", h.Seq, open)
		}
		if h.Parent == "" {
			continue
		}
		switch parent := j.runs[h.Parent].head; {
		case parent.State.Final() && !h.State.Final(), parent.State != api.Running && h.State == api.Running:
			j.t.Errorf("%s is %s, and its child %s is %s", parent.ID, parent.State, h.ID, h.State)
		}
	}
}

func (j *judge) closed(agent string, lineage []string) bool {
	return j.sealed[agent] || len(lineage) > 0 && j.closed(lineage[0], lineage[1:])
}

func (j *judge) committed(head run.Head, events []run.Event) {
	r := j.runs[head.ID]
	if r == nil {
		r = &durableRun{}
		j.runs[head.ID] = r
	}
	was := r.head
	if was.State.Final() && head.State != was.State {
		j.t.Errorf("%s left the final state %s for %s", head.ID, was.State, head.State)
	}
	if head.Attempt < was.Attempt || head.ModelCalls < was.ModelCalls || head.ToolCalls < was.ToolCalls || head.OutputTokens < was.OutputTokens || head.Fence < was.Fence {
		j.t.Errorf("%s: a count went down from %+v to %+v", head.ID, was, head)
	}
	if head.Owner != "" && !j.members[head.Owner] {
		j.t.Errorf("%s was written by %s, whose term had ended", head.ID, head.Owner)
	}
	if was.Owner != "" && was.Owner != head.Owner {
		if j.seen["takeover"]++; j.members[was.Owner] || head.Fence <= was.Fence {
			j.t.Errorf("%s was taken from a live host, or under the same fence: from %+v to %+v", head.ID, was, head)
		}
	}
	r.head = head
	for _, e := range events {
		if r.events = append(r.events, e); e.Offset != int64(len(r.events)) {
			j.t.Errorf("%s: event %d has offset %d", head.ID, len(r.events), e.Offset)
		}
		j.event(r, e, was.State.Final())
	}

	replayed, err := run.Replay(head, r.events)
	want, _ := head.MarshalMsg(nil)
	if got, _ := replayed.MarshalMsg(nil); err != nil || !bytes.Equal(got, want) {
		j.t.Errorf("%s: its events replay to %+v (%v), but its head is %+v", head.ID, replayed.Head, err, head)
	}
}

func (j *judge) event(r *durableRun, e run.Event, late bool) {
	j.seen[string(e.Type)]++
	starts := e.Type == api.EventAdmitted || e.Type == api.EventModelCalled || e.Type == api.EventToolCalled
	if (starts || e.Text != "") && j.closed(r.head.Agent, r.head.Ancestry()) {
		j.t.Errorf("%s committed %s after its agent's seal", r.head.ID, e.Type)
	}
	if r.held && e.Type == api.EventStarted {
		j.t.Errorf("%s started while a person had it paused", r.head.ID)
	}
	if e.Type == api.EventPaused && e.Pauser == run.ByPerson || e.Type == api.EventResumed && e.By != "" {
		r.held = e.Type == api.EventPaused
	}
	if late && e.Type != api.EventToolReturned && e.Type != api.EventToolLost {
		j.t.Errorf("%s committed %s after its end", r.head.ID, e.Type)
	} else if late {
		j.seen["late result"]++
	}
	switch e.Type {
	case api.EventAdmitted:
		key, _, _ := strings.Cut(e.Text, " ")
		if first := j.byTask[key]; first != "" {
			j.t.Errorf("key %s was admitted as both %s and %s", key, first, r.head.ID)
		}
		j.byTask[key] = r.head.ID
	case api.EventModelCalled:
		r.modelIntents++
	case api.EventToolCalled:
		j.intents[e.Key]++
	case api.EventResolved:
		if e.Decision == api.DecideRetry {
			j.retries[e.Key]++
		}
	case api.EventInterrupted, api.EventCancelled:
		j.seen[e.Note]++
	}
}

func (j *judge) modelCalled(turn abi.Turn) {
	if j.away {
		return
	}
	task, at := taskOf(&turn)
	if at > 0 {
		j.seen["follow-up"]++
	}
	key, _, _ := strings.Cut(task, " ")
	r := j.runs[j.byTask[key]]
	if r == nil || r.modelSends >= r.modelIntents {
		j.t.Errorf("the model was called for %q with no durable intent", task)
		return
	}
	r.modelSends++
	if r.head.Depth > 1 {
		j.seen["grandchild"]++
	}
	if strings.Contains(task, simSecret) {
		j.t.Errorf("the model saw the secret")
	}

	// Every call in the history has exactly one result, and it is its own.
	for i, message := range turn.Messages {
		if message.Role != abi.RoleAssistant {
			continue
		}
		calls := message.Parts[1:]
		if len(calls) == 0 {
			continue
		}
		if i+1 == len(turn.Messages) || len(turn.Messages[i+1].Parts) != len(calls) {
			j.t.Errorf("message %d of %q lacks one result for each call: %+v", i, task, turn.Messages)
			return
		}
		for n, result := range turn.Messages[i+1].Parts {
			own := result.Text == calls[n].Text || result.Text == "resolved" || result.IsError || calls[n].Name == "delegate" || calls[n].Name == "report_findings"
			if result.CallID != calls[n].CallID || !own && calls[n].Text != toolCall("ask_user", result.Text, "").Text {
				j.t.Errorf("call %+v has the result %+v", calls[n], result)
			}
		}
	}
}

func (j *judge) toolCalled(tool string, call effect.ToolCall) {
	if j.away {
		return
	}
	j.arrivals[call.Key]++
	if j.sends[call.Key]++; j.sends[call.Key] > j.intents[call.Key] {
		j.t.Errorf("%s was called with no durable intent", tool)
	}
	if tool == "once" && j.arrivals[call.Key] > 1+j.retries[call.Key] {
		j.t.Errorf("a once tool was sent %s again", call.Arguments)
	}
	first, again := j.keyOf[call.Arguments]
	switch {
	case again && first != call.Key:
		j.t.Errorf("the call %s had the key %s, and now has %s", call.Arguments, first, call.Key)
	case again:
		j.seen["resent "+tool]++
	case j.sends[call.Key] > 1:
		j.t.Errorf("the call %s has another call's key", call.Arguments)
	}
	j.keyOf[call.Arguments] = call.Key
}

var rightOutput = regexp.MustCompile(`^x*done$`)

// shown checks a run that the host has shown to a client.
func (j *judge) shown(view api.Run) {
	r := j.runs[view.ID]
	if r == nil || view.Events > int64(len(r.events)) {
		j.t.Errorf("%s was shown up to event %d before that was durable", view.ID, view.Events)
		return
	}
	if view.State.Final() && view.State != r.head.State {
		j.t.Errorf("%s was shown as %s, and is %s", view.ID, view.State, r.head.State)
	}
	if view.State == api.Succeeded && !rightOutput.MatchString(view.Output) {
		j.t.Errorf("%s succeeded with %q", view.ID, view.Output)
	}
}
