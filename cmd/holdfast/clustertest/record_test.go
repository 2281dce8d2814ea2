//go:build linux

package clustertest

import (
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// A record is all that was seen in one test. The judges look at nothing else.
type record struct {
	// From the clients.
	jobs    []*job
	history []op
	// statuses counts replies, with 0 for a broken connection.
	statuses map[int]int

	// From the hosts, at the end.
	endings []ending
	listed  []string

	arrivals []arrival
	commits  []commit
	strikes  []strike
}

// An ending is what became of a job's key.
type ending struct {
	job    *job
	views  [hostCount]api.Run
	events []api.Event
}

func (e *ending) run() *api.Run { return &e.views[0] }

// task returns the one that was admitted.
func (e *ending) task() string {
	if len(e.events) == 0 {
		return ""
	}
	return e.events[0].Text
}

func (e *ending) eventsOf(kind api.EventType, tool string) (events []api.Event) {
	for _, event := range e.events {
		if event.Type == kind && event.Tool == tool {
			events = append(events, event)
		}
	}
	return events
}

// takeovers counts the runs that each host lost to another.
func (r *record) takeovers() map[string]int {
	lost, owners := map[string]int{}, map[string]string{}
	for _, c := range r.commits {
		for _, h := range c.heads {
			if before := owners[h.Origin.ID]; before != "" && before != h.Owner {
				lost[before]++
			}
			owners[h.Origin.ID] = h.Owner
		}
	}
	return lost
}

// A tally adds up the strikes of one kind.
type tally struct{ played, bit, takeovers, refusals, trapped int }

func (r *record) tallies() map[string]tally {
	tallies, lost := map[string]tally{}, r.takeovers()
	for _, s := range r.strikes {
		t, bit := tallies[s.kind.name], s.trapped > 0
		switch {
		case s.kind.evicts:
			t.takeovers += lost[s.member]
			bit = lost[s.member] > 0
		case s.kind.ofDatabase:
			bit = s.refusals > 0
		}
		if bit {
			t.bit++
		}
		t.played, t.refusals, t.trapped = t.played+1, t.refusals+s.refusals, t.trapped+s.trapped
		tallies[s.kind.name] = t
	}
	return tallies
}

func (r *record) outcomes(kind opKind) map[outcome]int {
	counts := map[outcome]int{}
	for _, o := range r.history {
		if o.kind == kind {
			counts[o.outcome]++
		}
	}
	return counts
}

func (r *record) summary() string {
	states, calls := map[api.State]int{}, map[string]int{}
	var requests, heads, left, takeovers int
	for _, e := range r.endings {
		if e.run().ID != "" {
			states[e.run().State]++
		}
	}
	for _, a := range r.arrivals {
		calls[a.callee]++
	}
	for _, n := range r.statuses {
		requests += n
	}
	for _, c := range r.commits {
		heads, left = heads+len(c.heads), left+len(c.left)
	}
	for _, n := range r.takeovers() {
		takeovers += n
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d keys, %d runs: %v\n", len(r.jobs), len(r.listed), states)
	fmt.Fprintf(&b, "%d requests, by status (0 is a broken connection): %v\n", requests, r.statuses)
	fmt.Fprintf(&b, "%d operations in the history; with no outcome for unknown, submits %v, cancels %v, seals %v\n",
		len(r.history), r.outcomes(opSubmit), r.outcomes(opCancel), r.outcomes(opSeal))
	fmt.Fprintf(&b, "calls: %v\n", calls)
	fmt.Fprintf(&b, "%d commits, %d heads written, %d memberships ended, %d takeovers of a run\n", len(r.commits), heads, left, takeovers)
	tallies := r.tallies()
	for _, kind := range faultKinds {
		fmt.Fprintf(&b, "%-24s %+v\n", kind.name, tallies[kind.name])
	}
	return b.String()
}
