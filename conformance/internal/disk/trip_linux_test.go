package disk

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFaults(t *testing.T) {
	for _, tc := range []struct {
		name         string
		fault        Fault
		script       string
		what, synced string
	}{
		{
			"one write", Fault{Op: Write, Nth: 2, Err: syscall.ENOSPC},
			"write f b; write f c => ENOSPC; read f => b; write f d 1; fsync f",
			"write 2, of f", "f:bd",
		},
		{
			"every write", Fault{Op: Write, Nth: 1, Err: syscall.EIO, Persist: true},
			"write f b => EIO; write f c => EIO; fsync f",
			"write 1, of f", "f:a",
		},
		{
			"a retried sync saves nothing", Fault{Op: Sync, Nth: 2, Err: syscall.EIO},
			"dirsync .; write f b; fsync f => EIO; fsync f; read f => b",
			"sync 2, of f", "f:a",
		},
		{
			"a repeated write is saved", Fault{Op: FileSync, Nth: 1, Err: syscall.ENOSPC},
			"dirsync .; write f b; fsync f => ENOSPC; write f b; fsync f",
			"file sync 1, of f", "f:b",
		},
		{
			"O_SYNC", Fault{Op: Sync},
			"open f sync; write f b => EIO",
			"sync 1, of f", "f:a",
		},
		{
			"directory sync", Fault{Op: DirSync, Nth: 1, Err: syscall.EIO},
			"rename f g; fsync f; dirsync . => EIO",
			"directory sync 1, of the data directory", "f:a",
		},
		{
			"retried directory sync", Fault{Op: DirSync, Nth: 1, Err: syscall.EIO},
			"sh mkdir d; rename f d/f; dirsync d => EIO; dirsync d",
			"directory sync 1, of d/", "d/f:a",
		},
		{"never reached", Fault{Op: Sync, Nth: 2}, "write f b; fsync f", "", "f:b"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d, c := withFile(t)
			trip := d.Fail(tc.fault)
			c.run(tc.script)
			if trip.What() != tc.what || isClosed(trip.Fired()) != (tc.what != "") {
				t.Errorf("fired: %v, at %q; want %q", isClosed(trip.Fired()), trip.What(), tc.what)
			}
			c.kill()
			check(t, d.Cut(KeepSynced))
			wantFiles(t, d, tc.synced)
			startChild(t, d.dir).run("open new; write new a; fsync new")
		})
	}
}

// withFile returns a child that has the durable file f open, holding "a".
func withFile(t *testing.T) (*Disk, *child) {
	t.Helper()
	d := mount(t, 0)
	c := startChild(t, d.dir)
	c.run("open f; write f a; fsync f; dirsync .")
	return d, c
}

// holding returns a child that has written "b" over f and waits in its sync.
func holding(t *testing.T) (*Disk, *child, *Trip) {
	t.Helper()
	d, c := withFile(t)
	hold := d.Hold(Sync, 1)
	c.run("write f b")
	c.send("fsync f")
	await(t, hold.Fired(), "the hold")
	return d, c, hold
}

// interrupt sends every thread the signal that Go's scheduler uses.
func interrupt(t *testing.T, c *child) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", c.cmd.Process.Pid))
	check(t, err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		check(t, unix.Tgkill(c.cmd.Process.Pid, id, unix.SIGURG))
	}
}

func TestHealReleaseCountsAndTimeline(t *testing.T) {
	d, c := withFile(t)
	events := make(chan string, 9)
	d.Observe(func(what string) { events <- fmt.Sprintf("%s (%d, %d)", what, d.Writes(), d.Syncs()) })
	d.Fail(Fault{Op: Write}).Release()
	d.Fail(Fault{Op: Sync, Persist: true})
	c.run("write f b; fsync f => EIO; dirsync . => EIO")
	d.Heal()
	c.run("fsync f")
	check(t, d.Cut(KeepAll))
	for _, want := range []string{
		"sync 1, of f, fails with EIO (2, 3)",
		"sync 2, of the data directory, fails with EIO (2, 4)",
		"power cut, keeping everything (2, 5)",
	} {
		if got := await(t, events, want); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAHeldSyncOutlastsSignalsUntilReleased(t *testing.T) {
	d, c, hold := holding(t)
	interrupt(t, c)
	c.silent()
	startChild(t, d.dir).run("open g; write g c; fsync g")
	hold.Release()
	if reply := await(t, c.replies, "the sync"); reply != "" {
		t.Fatal(reply)
	}
	check(t, d.Cut(KeepSynced))
	wantFiles(t, d, "f:b")
}

func TestAKillInsideASync(t *testing.T) {
	for name, crash := range map[string]func(*child, *Trip){
		"abandon, kill":    func(c *child, hold *Trip) { hold.Abandon(); c.silent(); c.kill() },
		"kill, abandon":    func(c *child, hold *Trip) { c.kill(); hold.Abandon() },
		"abandon, release": func(c *child, hold *Trip) { hold.Abandon(); hold.Release(); c.silent(); c.kill() },
		"signal, kill":     func(c *child, hold *Trip) { interrupt(c.t, c); c.silent(); c.kill(); hold.Release() },
	} {
		t.Run(name, func(t *testing.T) {
			d, c, hold := holding(t)
			crash(c, hold)
			d.Heal()
			hold.Abandon() // too late to matter
			startChild(t, d.dir).run("open f; read f => b; open g")
			check(t, d.Cut(KeepSynced))
			wantFiles(t, d, "f:a")
		})
	}
}

func TestAnAbandonedDiskTakesOnlyMappedPages(t *testing.T) {
	d, c, hold := holding(t)
	mapper := startChild(t, d.dir)
	mapper.run("open m; truncate m 2; map m 2; store ab; open w")
	hold.Abandon()
	mapper.run("write w cd => EIO")
	if reply := await(t, c.replies, "the sync"); reply != "EIO" {
		t.Errorf("the abandoned sync gave %q", reply)
	}
	c.send("rename f g")
	c.silent()
	c.kill()
	mapper.kill()
	check(t, d.Cut(KeepAll))
	wantFiles(t, d, "f:b m:ab w:")
}
