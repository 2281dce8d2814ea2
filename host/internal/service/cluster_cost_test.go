package service

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/host/internal/ledgertest"
)

// docs/cluster.md gives these counts.
func TestWhatAHostAsksOfTheLedger(t *testing.T) {
	oneStep := func(s *sim, task string) ledgertest.Counts {
		before := s.disk.Counts()
		s.mustBegin(task)
		s.play(answer{})
		return s.disk.Counts().Since(before)
	}
	scripted(t, func(t *testing.T, s *sim) {
		oneStep(s, "first")
		equal(t, "a run on a ledger's only host", oneStep(s, "second"), ledgertest.Counts{Reads: 1, Txns: 2, Checks: 5, Puts: 7, Deletes: 1})
		before := s.disk.Counts()
		time.Sleep(simLease)
		equal(t, "that host, idle", s.disk.Counts(), before)
	})
	for _, size := range []int{1, 3, 9} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, 0, coverage{}, size)
			oneStep(f.on(0), "first")
			equal(t, "a run on a shared ledger", oneStep(f.on(0), "second"), ledgertest.Counts{Reads: 1, Txns: 2, Checks: 7, Puts: 7, Deletes: 1})
			before, beats := f.disk.Counts(), 10*size
			f.pass(simLease)
			polls := int(simLease/simPoll) * size
			equal(t, "idle hosts, for one lease", f.disk.Counts().Since(before), ledgertest.Counts{Reads: 2*polls + 2*beats, Txns: beats, Checks: beats, Puts: beats})
		})
	}
}
