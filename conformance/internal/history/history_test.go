package history

import (
	"strings"
	"testing"
	"time"
)

func submit(key, task string, outcome Outcome, run string) Op {
	return Op{Kind: Submit, Agent: "a", Key: key, Task: task, Outcome: outcome, Run: run, State: "running"}
}

func read(state string) Op  { return Op{Kind: ReadRun, Run: "r1", State: state} }
func agent(state string) Op { return Op{Kind: ReadAgent, Agent: "a", State: state} }
func list(ids ...string) Op { return Op{Kind: List, Agent: "a", Runs: ids} }

var (
	admitted   = submit("k", "x", Acknowledged, "r1")
	replayed   = submit("k", "x", Replayed, "r1")
	unanswered = submit("k", "x", Unknown, "")
	refused    = submit("k", "x", Closed, "")
	cancelled  = Op{Kind: Cancel, Run: "r1", Outcome: Acknowledged, State: "cancelled"}
	cancelLost = Op{Kind: Cancel, Run: "r1"}
	sealed     = Op{Kind: Seal, Agent: "a", Outcome: Acknowledged}
	sealLost   = Op{Kind: Seal, Agent: "a"}
	crash      = Op{Kind: restart}
)

// inOrder returns a history in which each operation ends before the next begins.
func inOrder(ops ...Op) *History {
	h := new(History)
	for _, op := range ops {
		h.Begin()(op)
	}
	return h
}

func TestHistoriesThatHold(t *testing.T) {
	for name, ops := range map[string][]Op{
		"a replay and a conflict":         {admitted, crash, replayed, submit("k", "y", Conflicted, "r1"), list("r1")},
		"an unknown submission landed":    {unanswered, crash, list("r1"), crash, replayed, list("r1")},
		"an unknown submission was lost":  {unanswered, crash, list(), admitted, list("r1")},
		"a pending run is seen, and lost": {unanswered, list("r0"), crash, list(), admitted},
		"either unknown task landed":      {unanswered, submit("k", "y", Unknown, ""), crash, submit("k", "y", Conflicted, "r1"), replayed},
		"an unknown cancel landed":        {admitted, cancelLost, crash, read("cancelled"), crash, read("cancelled")},
		"a pending cancel is lost":        {admitted, cancelLost, read("cancelled"), crash, read("running"), read("succeeded")},
		"a cancel comes too late":         {admitted, {Kind: Cancel, Run: "r1", Outcome: Acknowledged, State: "succeeded"}},
		"a pending seal is lost":          {sealLost, refused, agent("sealed"), crash, agent("active"), admitted},
		"a seal erases nothing":           {admitted, sealed, read("cancelled"), crash, submit("j", "x", Closed, ""), list("r1")},
		"a seal covers one agent":         {{Kind: Seal, Agent: "b", Outcome: Acknowledged}, admitted},
	} {
		if err := inOrder(ops...).Check(time.Minute); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestHistoriesThatMustFail(t *testing.T) {
	done := func(output string) Op { return Op{Kind: ReadRun, Run: "r1", State: "succeeded", Output: output} }
	for name, c := range map[string]struct {
		want string
		ops  []Op
	}{
		"a key is admitted twice":         {"belongs to run r1", []Op{admitted, crash, submit("k", "x", Acknowledged, "r2")}},
		"a replay names another run":      {"belongs to run r1", []Op{admitted, submit("k", "x", Replayed, "r2")}},
		"a conflict is replayed":          {"belongs to run r1", []Op{admitted, submit("k", "y", Replayed, "r1")}},
		"a repeat conflicts":              {"belongs to run r1", []Op{admitted, submit("k", "x", Conflicted, "r1")}},
		"a seal hides a key":              {"belongs to run r1", []Op{admitted, sealed, refused}},
		"two keys share a run":            {"already", []Op{admitted, submit("j", "x", Acknowledged, "r1")}},
		"a replay of nothing":             {"has not been admitted", []Op{replayed}},
		"a conflict with nothing":         {"no other request", []Op{unanswered, submit("k", "x", Conflicted, "r1")}},
		"an acknowledged run is lost":     {"r1 had been admitted", []Op{admitted, crash, list()}},
		"a replayed run is lost":          {"r1 had been admitted", []Op{unanswered, replayed, crash, list()}},
		"a recovered run is lost":         {"r1 had been admitted", []Op{unanswered, crash, list("r1"), crash, list()}},
		"a lost run returns":              {"account for 0 runs", []Op{unanswered, crash, list(), crash, list("r1")}},
		"a run outlives its key":          {"account for 1 runs", []Op{unanswered, crash, admitted, list("r0", "r1")}},
		"a refusal makes a run":           {"account for 0 runs", []Op{sealed, refused, list("r1")}},
		"a sealed agent admits in secret": {"account for 0 runs", []Op{sealed, unanswered, crash, list("r1")}},
		"a cancel is lost":                {"had been cancelled", []Op{admitted, cancelled, crash, read("running")}},
		"a success overtakes a cancel":    {"had been cancelled", []Op{admitted, cancelled, read("succeeded")}},
		"a recovered cancel is lost":      {"had been cancelled", []Op{admitted, cancelLost, crash, read("cancelled"), crash, read("running")}},
		"a lost cancel returns":           {"nothing has cancelled", []Op{admitted, cancelLost, crash, read("running"), read("cancelled")}},
		"a cancel ends nothing":           {"ends its run", []Op{admitted, {Kind: Cancel, Run: "r1", Outcome: Acknowledged, State: "running"}}},
		"a success is lost":               {"had succeeded", []Op{admitted, done("one"), crash, read("running")}},
		"an output changes":               {`the output "one"`, []Op{admitted, done("one"), crash, done("two")}},
		"a seal is lost":                  {"was sealed", []Op{sealed, crash, agent("active")}},
		"a sealed agent admits":           {"was sealed", []Op{sealed, admitted}},
		"a recovered seal is lost":        {"was sealed", []Op{sealLost, crash, refused, crash, agent("active")}},
		"a lost seal returns":             {"was not sealed", []Op{sealLost, crash, agent("active"), crash, refused}},
		"a run outlives a seal":           {"ends its runs", []Op{admitted, sealed, read("queued")}},
	} {
		c.ops[len(c.ops)-1].Text = "the last answer"
		err := inOrder(c.ops...).Check(time.Minute)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasSuffix(err.Error(), "but the last answer") {
			t.Errorf("%s: got %v; want %q of the last answer", name, err, c.want)
		}
		if err := inOrder(c.ops[:len(c.ops)-1]...).Check(time.Minute); err != nil {
			t.Errorf("%s: before the last answer: %v", name, err)
		}
	}
}

func TestOperationsThatOverlapTakeAnyOrder(t *testing.T) {
	for name, c := range map[string]struct {
		ops   []Op
		holds bool
	}{
		"a replay returns before its admission": {[]Op{replayed, admitted}, true},
		"a seal returns before an admission":    {[]Op{sealed, admitted}, true},
		"both racers are admitted":              {[]Op{admitted, submit("k", "x", Acknowledged, "r2")}, false},
		"both racers are replays":               {[]Op{replayed, replayed}, false},
	} {
		h := new(History)
		first, second := h.Begin(), h.Begin()
		first(c.ops[0])
		second(c.ops[1])
		if err := h.Check(time.Minute); (err == nil) != c.holds {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASealIsSeenInSteps(t *testing.T) {
	h := inOrder(admitted)
	end := h.Begin()
	for _, op := range []Op{agent("sealed"), read("running"), read("cancelled")} {
		h.Begin()(op)
	}
	end(sealed)
	if err := h.Check(time.Minute); err != nil {
		t.Error(err)
	}
}
