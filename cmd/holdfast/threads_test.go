package main

import (
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestAThreadAndItsForkHaveItsHistory(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	w.start("run", "--thread", "t", "one").exits(exitUsage, "choose an agent")
	w.run("run", "--thread", "t", "--agent", "helper", "one")
	w.run("fork", "helper", "twin", "--thread", "t")
	w.run("run", "--thread", "t", "two")
	equal(t, "the thread's", w.run("run", "--thread", "t", "history"), "one, two, history\n")
	equal(t, "the fork's", w.run("run", "--agent", "twin", "history"), "one, history\n")
}

func TestSteeringAThreadsQueue(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	w.serve()
	first := w.start("run", "--thread", "t", "--agent", "helper", "slow")
	first.prints(&first.stdout, firstHalf)
	queue := func() *process {
		p := w.start("run", "--thread", "t", "slow")
		p.prints(&p.stderr, `is queued behind run_\w+, which is`)
		return p
	}
	second, third, fourth := queue(), queue(), queue()
	w.start("run", "--thread", "t", "--require-idle", "now").exits(exitFailed, "thread_busy")
	mentions(t, w.run("threads", "list"), "busy, 3 queued")

	// Each interrupt takes the run that is then current.
	for _, p := range []*process{first, second} {
		w.run("threads", "interrupt", "t")
		p.exits(exitFailed, "cancelled")
	}
	third.prints(&third.stdout, firstHalf)
	thread := decode[api.Thread](t, w.run("threads", "clear-queue", "t", "--json"))
	fourth.exits(exitFailed, "cancelled")

	fifth, sixth := queue(), queue()
	for range 2 {
		mentions(t, w.run("threads", "interrupt", "t", "--run", thread.Current), "busy with run_", "1 queued")
	}
	third.exits(exitFailed, "cancelled")
	fifth.prints(&fifth.stdout, firstHalf)
	calls := u.modelCalls.Load()
	mentions(t, w.run("threads", "stop", "t"), ": idle")
	fifth.exits(exitFailed, "cancelled")
	sixth.exits(exitFailed, "cancelled")
	equal(t, "model calls after the stop", u.modelCalls.Load(), calls)
}
