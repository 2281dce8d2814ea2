package service

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
)

// A fleet is a sim whose ledger several hosts share. The sim's own host is whichever was last picked.
type fleet struct {
	*sim
	hosts []*simHost
}

func newFleet(t *testing.T, seed uint64, seen coverage, size int) *fleet {
	f := &fleet{sim: newHostlessSim(t, seed, seen), hosts: make([]*simHost, size)}
	f.disk.Limits.Shared = true
	t.Cleanup(func() {
		for i := range f.hosts {
			f.kill(i)
		}
	})
	for i := range f.hosts {
		f.bringUp(i, nil)
	}
	f.pass(2 * simPoll)
	return f
}

// onFleet runs a script on three hosts.
func onFleet(t *testing.T, script func(t *testing.T, f *fleet)) {
	synctest.Test(t, func(t *testing.T) { script(t, newFleet(t, 0, coverage{}, 3)) })
}

// on picks the host that the sim's helpers use.
func (f *fleet) on(i int) *sim {
	f.host = f.hosts[i]
	return f.sim
}

// bringUp starts a host on a data directory, or with none on a new one.
func (f *fleet) bringUp(i int, dir *sealDir) {
	f.host, f.dir = nil, cmp.Or(dir, &sealDir{path: f.t.TempDir()})
	f.start()
	f.hosts[i] = f.host
	synctest.Wait()
}

func (f *fleet) kill(i int) {
	f.on(i).crash()
	f.hosts[i] = nil
}

func (f *fleet) shutDown(i int) {
	f.on(i).stop(time.Second)
	f.hosts[i] = nil
}

func (f *fleet) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// As TestPromisesHoldUnderFaults, with each request sent to any of three hosts.
func TestPromisesHoldAcrossHosts(t *testing.T) {
	seen, ran := coverage{}, uint64(0)
	for seed := range *seeds / 4 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ran++
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, seed, seen, 3)
				for i := 0; i < 200 && !t.Failed(); i++ {
					f.step()
				}
				f.finish()
			})
		})
	}
	t.Log(seen)
	for _, wanted := range []string{
		"takeover", "lapse", "forwarded", "succeeded", "unknown", "resolved", "paused", "crash", "shutdown", "resent keyed",
		"replay", "agent_sealed", "storage_failed", "delegated", "answered", "follow-up",
	} {
		if ran >= 25 && seen[wanted] == 0 {
			t.Errorf("no history came across %q", wanted)
		}
	}
}

func (f *fleet) step() {
	i := f.rand.IntN(len(f.hosts))
	switch n := f.rand.IntN(100); {
	case n < 4:
		dir, end := pick(f.sim, f.hosts[i].dir, nil), pick(f.sim, f.kill, f.shutDown)
		f.logf("host %d goes, and comes back on the same directory: %v", i, dir != nil)
		end(i)
		f.bringUp(i, dir)
	case n < 10:
		faults := make([]ledgertest.Fault, 1+f.rand.IntN(3))
		for i := range faults {
			faults[i] = pick(f.sim, ledgertest.Refuse, ledgertest.LoseReply, ledgertest.LoseReply, ledgertest.Delay, ledgertest.DieBefore, ledgertest.DieAfter)
		}
		f.logf("inject %q", faults)
		f.disk.Inject(faults...)
	case n < 18:
		away := f.rand.IntN(3) == 0
		f.logf("host %d is cut off: %v", i, away)
		f.hosts[i].ledger.SetAway(away)
	case n < 26:
		d := pick(f.sim, time.Second, time.Second, simLease+2*time.Second)
		f.logf("%v passes", d)
		time.Sleep(d)
	default:
		var moves []func()
		for range 1 + f.rand.IntN(3) {
			i := f.rand.IntN(len(f.hosts))
			f.logf("on host %d:", i)
			moves = append(moves, f.on(i).move())
		}
		f.together(moves)
	}
	f.revive()
}

func (f *fleet) revive() {
	for synctest.Wait(); ; {
		i := slices.IndexFunc(f.hosts, func(h *simHost) bool { return h.ledger.Dead() })
		if i < 0 {
			return
		}
		dir := pick(f.sim, f.hosts[i].dir, nil)
		f.kill(i)
		f.bringUp(i, dir)
	}
}

// finish also checks that the hosts leave nothing behind.
func (f *fleet) finish() {
	f.disk.Inject()
	f.revive()
	for _, h := range f.hosts {
		h.ledger.SetAway(false)
	}
	f.pass(2 * simLease)
	f.on(0).finish()
	f.pass(simLease)
	for i, h := range f.hosts {
		stats, _ := h.Cluster()
		f.with(func(j *judge) {
			j.seen["lapse"] += int(stats.Lapses)
			j.seen["forwarded"] += int(stats.Forwarded)
		})
		if holders := h.plugin.holders.Load(); holders != 0 || stats.Hosts != 3 || h.Ready() != nil {
			f.t.Errorf("at the end, host %d has %d holds on its plugin, sees %d hosts, and its readiness is %v", i, holders, stats.Hosts, h.Ready())
		}
	}
	if left := f.keysUnder("i/"); len(left) > 0 {
		f.t.Errorf("letters are left: %q", left)
	}
}

func (f *fleet) keysUnder(prefix string) (keys []string) {
	for _, e := range must(f.disk.Connect().Scan(f.t.Context(), abi.Scan{Start: []byte(prefix), End: []byte(prefix + "\xff"), Limit: 1000})).Entries {
		keys = append(keys, string(e.Key))
	}
	return keys
}
