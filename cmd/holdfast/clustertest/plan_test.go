//go:build linux

package clustertest

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// A job is one idempotency key, and what its client does with it.
type job struct {
	key, agent, thread string
	tools              []string
	// bodies says which of two requests each host gets.
	bodies [hostCount]int
	// home is the host that the client turns to first.
	home int
	// pinned: the other hosts get the key only once home has answered, so home owns the run.
	pinned bool
	// waits: the submissions wait for the run. streams: the client follows its events.
	waits, streams bool
	// looksUp: the client asks for the key's run while it submits.
	looksUp bool
	// cancelAfter, if set, is when it cancels the run.
	cancelAfter time.Duration
	// seals: the client seals the agent while it submits. sealsFirst: it does so beforehand.
	seals, sealsFirst bool

	// answered is closed at the first answer to a submission, and done when the client has finished.
	answered, done chan struct{}
	// streamed has the events that the client was sent.
	streamed []api.Event
}

func (j *job) task(body int) string { return taskText(j.key, body, j.tools) }

// A step is some faults, and the jobs that begin around them.
type step struct {
	faults                []fault
	before, during, after []*job
	// sealed is the agent that is sealed in this step, if any.
	sealed string
}

// runsPerRound is the load in which each kind of fault comes once alone.
const runsPerRound = 4000

// schedule returns rounds of every kind of fault, each followed by some pairs.
func schedule(random *rand.Rand, runs int) (steps []*step) {
	for round := range max(1, runs/runsPerRound) {
		for _, i := range random.Perm(len(faultKinds)) {
			steps = append(steps, &step{faults: []fault{{&faultKinds[i], random.IntN(hostCount)}}})
		}
		for range min(1+2*round, 3) {
			steps = append(steps, &step{faults: pair(random)})
		}
	}
	return steps
}

// pair returns two faults at once, on different hosts. One of the database comes first, as it must be healed first.
func pair(random *rand.Rand) []fault {
	for {
		a, b := &faultKinds[random.IntN(len(faultKinds))], &faultKinds[random.IntN(len(faultKinds))]
		if hosts := random.Perm(hostCount); !b.ofDatabase {
			return []fault{{a, hosts[0]}, {b, hosts[1]}}
		}
	}
}

// plan deals the runs out to the steps. Every other step also gets an agent to
// seal, with keys of its own, since some of those will be refused.
func plan(random *rand.Rand, steps []*step, runs int) {
	const threadLength, sealedKeys = 4, 12
	var threaded int
	for i, s := range steps {
		var jobs []*job
		for n := i * runs / len(steps); n < (i+1)*runs/len(steps); n++ {
			j := randomJob(random, fmt.Sprint("k", n), mainAgent)
			if random.IntN(100) < 15 {
				j.thread = fmt.Sprint("t", threaded/threadLength)
				threaded++
			}
			jobs = append(jobs, j)
		}
		if i%2 == 0 {
			s.sealed = fmt.Sprint("temp", i)
			at := random.IntN(len(jobs) + 1)
			var extra []*job
			for n := range sealedKeys {
				j := randomJob(random, fmt.Sprint(s.sealed, "-", n), s.sealed)
				j.seals, j.sealsFirst, j.looksUp = n == sealedKeys/2, n == sealedKeys-1, true
				extra = append(extra, j)
			}
			jobs = append(jobs[:at:at], append(extra, jobs[at:]...)...)
		}
		third := len(jobs) / 3
		s.before, s.during, s.after = jobs[:third], jobs[third:2*third], jobs[2*third:]
	}
}

func randomJob(random *rand.Rand, key, agent string) *job {
	percent := func(n int) bool { return random.IntN(100) < n }
	j := &job{
		key: key, agent: agent, tools: []string{onceTool}, home: random.IntN(hostCount),
		waits: percent(10), streams: percent(10), looksUp: percent(20),
	}
	if percent(20) {
		j.tools = []string{keyedTool, onceTool}
	}
	if percent(10) {
		j.bodies[random.IntN(hostCount)] = 1
	}
	if percent(8) {
		j.cancelAfter = time.Duration(1+random.IntN(200)) * time.Millisecond
	}
	return j
}

func sealedAgents(steps []*step) (agents []string) {
	for _, s := range steps {
		if s.sealed != "" {
			agents = append(agents, s.sealed)
		}
	}
	return agents
}
