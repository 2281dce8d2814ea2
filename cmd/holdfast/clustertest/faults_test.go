//go:build linux

package clustertest

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

// A faultKind is played in three parts, between which the load goes on.
type faultKind struct {
	name string
	// begin causes the fault, endure waits for it to bite, and heal ends it.
	begin, endure, heal func(*victim)
	// ofDatabase: it hits all hosts.
	ofDatabase bool
	// evicts: it has bitten only if the host's runs were taken over.
	evicts bool
}

var faultKinds = []faultKind{
	{name: "kill, restart at once", begin: (*victim).kill, endure: nothing, heal: (*victim).start, evicts: true},
	{name: "kill, replace the disk", begin: (*victim).kill, endure: (*victim).awaitTakeover, heal: (*victim).startAfresh, evicts: true},
	{name: "clean stop", begin: (*victim).beginStop, endure: (*victim).awaitHandover, heal: (*victim).start, evicts: true},
	{name: "freeze", begin: (*victim).freeze, endure: (*victim).awaitTakeover, heal: (*victim).thaw, evicts: true},
	{name: "database refused", begin: (*victim).refuse, endure: (*victim).awaitCutOff, heal: (*victim).reconnect, evicts: true},
	{name: "database black-holed", begin: (*victim).blackHole, endure: (*victim).awaitCutOff, heal: (*victim).reconnect, evicts: true},
	{name: "replies dropped", begin: nothing, endure: (*victim).dropReplies, heal: nothing},
	{name: "commits delayed", begin: nothing, endure: (*victim).delayCommits, heal: nothing},
	{name: "commit outlives lease", begin: nothing, endure: (*victim).delayPastEviction, heal: nothing, evicts: true},
	{name: "database restart", begin: (*victim).stopDatabase, endure: (*victim).await503, heal: (*victim).startDatabase, ofDatabase: true},
	{name: "database crash", begin: (*victim).crashDatabase, endure: (*victim).await503, heal: (*victim).startDatabase, ofDatabase: true},
}

type fault struct {
	kind *faultKind
	host int
}

// A strike is a fault that was played.
type strike struct {
	kind *faultKind
	// member is the host's name in the ledger as the fault began.
	member string
	// refusals counts the host's 503s, and trapped the commits that were meddled with.
	refusals, trapped int
}

// A driver plays the schedule, on the test's own goroutine.
type driver struct {
	fleet   *fleet
	load    *load
	pins    int
	strikes []strike
}

// play ties the faults to the load's progress, and not to the clock, so that
// they fall among requests on a machine of any speed.
func (d *driver) play(s *step) {
	t := d.fleet.t
	const backlog = 200
	await(t, "earlier runs to end", func() bool { return d.load.unfinished.Load() < backlog })
	var victims []*victim
	for _, f := range s.faults {
		v := &victim{driver: d, host: d.fleet.hosts[f.host], index: f.host, strike: strike{kind: f.kind}}
		v.bait()
		victims = append(victims, v)
	}
	d.load.add(slices.Concat(s.before, s.during)...)
	if n := len(s.before); n > 0 {
		await(t, "the load to reach the next fault", func() bool { return closed(s.before[n-1].answered) })
	}
	for _, v := range victims {
		t.Logf("%s %s (%s): %s", time.Now().Format("15:04:05.000"), v.name, v.member, v.kind.name)
		v.refusedBefore = v.unavailable.Load()
		v.kind.begin(v)
		close(v.releaseTools)
		// A host that has lost its place must not admit these.
		v.pin(onceTool)
		v.pin(onceTool)
	}
	for i, v := range victims {
		v.kind.endure(v)
		close(v.releaseModel)
		if i == 0 {
			d.load.add(s.after...)
		}
		v.kind.heal(v)
	}
	for _, v := range victims {
		await(t, v.name+" to admit again", func() bool {
			return !slices.ContainsFunc(v.pinned, func(j *job) bool { return !closed(j.answered) })
		})
		v.refusals = int(v.unavailable.Load() - v.refusedBefore)
		d.strikes = append(d.strikes, v.strike)
	}
}

// A victim is a host during a fault.
type victim struct {
	*host
	strike
	driver        *driver
	index         int
	pinned        []*job
	refusedBefore int64
	// Closing these answers the calls of the bait.
	releaseTools, releaseModel chan struct{}
}

func (v *victim) newJob(tools ...string) *job {
	v.driver.pins++
	j := &job{key: fmt.Sprint("pin", v.driver.pins), agent: mainAgent, tools: tools, home: v.index, pinned: true}
	v.pinned = append(v.pinned, j)
	return j
}

// pin begins a job that only this host can admit.
func (v *victim) pin(tools ...string) *job {
	j := v.newJob(tools...)
	v.driver.load.add(j)
	return j
}

// bait gives the host a run that waits on each kind of call. So every fault finds
// something to take over, and a stale owner has results that it would commit.
func (v *victim) bait() {
	v.releaseTools, v.releaseModel = make(chan struct{}), make(chan struct{})
	// On a busy machine a host can lose its lease unprovoked, and its bait with it.
	for v.member == "" {
		var jobs []*job
		var arrivals []<-chan struct{}
		for callee, release := range map[string]chan struct{}{modelCallee: v.releaseModel, keyedTool: v.releaseTools, onceTool: v.releaseTools} {
			j := v.newJob(keyedTool, onceTool)
			jobs, arrivals = append(jobs, j), append(arrivals, v.fleet.upstream.hold(call{j.key, callee}, release))
		}
		v.driver.load.add(jobs...)
		for i, j := range jobs {
			await(v.fleet.t, "a call of "+j.key, func() bool { return closed(arrivals[i]) || closed(j.done) })
		}
		run := v.driver.load.lookUp(jobs[0], v.index, 0)
		if owner := v.fleet.ledger.firstOwner(run.ID); v.fleet.ledger.isMember(owner) {
			v.member = owner
		}
	}
}

func nothing(*victim) {}

func (v *victim) freeze()        { v.signal(syscall.SIGSTOP) }
func (v *victim) thaw()          { v.signal(syscall.SIGCONT) }
func (v *victim) refuse()        { v.proxy.Refuse() }
func (v *victim) blackHole()     { v.proxy.BlackHole() }
func (v *victim) reconnect()     { v.proxy.Pass() }
func (v *victim) stopDatabase()  { v.fleet.database.Stop(v.fleet.t) }
func (v *victim) crashDatabase() { v.fleet.database.Crash(v.fleet.t) }
func (v *victim) startDatabase() { v.fleet.database.Start(v.fleet.t) }

func (v *victim) startAfresh() {
	v.replaceDisk()
	v.start()
}

func (v *victim) awaitTakeover() {
	await(v.fleet.t, "the eviction of "+v.name, func() bool { return !v.fleet.ledger.isMember(v.member) })
}

func (v *victim) awaitHandover() {
	v.awaitStopped()
	v.awaitTakeover()
}

func (v *victim) await503() {
	await(v.fleet.t, "a 503 from "+v.name, func() bool { return v.unavailable.Load() > v.refusedBefore })
}

func (v *victim) awaitCutOff() {
	v.await503()
	v.awaitTakeover()
}

func (v *victim) dropReplies() { v.trapCommits(v.proxy.DropReply) }

// delayCommits lets commits land after the host has given them up and sent them again.
func (v *victim) delayCommits() {
	for _, trap := range v.trapCommits(v.proxy.Delay) {
		trap.Release()
	}
}

// delayPastEviction has an admission reach the database after its host has lost its place.
// No version of a head stands in its way, so only the check of the membership can refuse it.
func (v *victim) delayPastEviction() {
	trap := v.proxy.Delay("admitted")
	v.pin(onceTool)
	select {
	case <-trap.Sprung:
	case <-time.After(patience):
		v.fleet.t.Fatalf("%s sent no admission", v.name)
	}
	v.blackHole()
	v.awaitTakeover()
	v.reconnect()
	trap.Release()
	v.trapped++
}

// trapCommits catches a commit at each stage of a run, known by the event in it.
func (v *victim) trapCommits(set func(marker string) *pgtest.Trap) (traps []*pgtest.Trap) {
	for _, event := range []string{"admitted", "tool_called", "tool_returned", "succeeded"} {
		trap := set(event)
		j := v.pin(onceTool)
		await(v.fleet.t, "a commit with "+event, func() bool {
			if closed(j.done) && !closed(trap.Sprung) {
				j = v.pin(onceTool)
			}
			return closed(trap.Sprung)
		})
		// Or the next trap would only catch this commit's resend.
		await(v.fleet.t, j.key+" to end", func() bool { return closed(j.done) })
		traps = append(traps, trap)
		v.trapped++
	}
	return traps
}
