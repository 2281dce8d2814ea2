package disk

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/conformance/internal/disk/model"
)

// abandonGrace is how long a request to an abandoned disk waits for its
// process to be killed.
const abandonGrace = time.Second

// request is one call from the kernel.
type request struct {
	*fuse.InHeader
	interrupted <-chan struct{}
}

// locked runs do on the node of a request that Abandon does not stop.
func (f *front) locked(id uint64, do func(*model.Node) syscall.Errno) fuse.Status {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.boot != f.disk.boot {
		return fuse.EIO
	}
	return fuse.Status(do(f.fs.Node(id)))
}

// change runs do on the node of a request that changes the disk.
func (f *front) change(r request, do func(*model.Node) syscall.Errno) fuse.Status {
	return f.changeSince(nil, r, do)
}

// changeSince is change for a request that arrived in the epoch since, which
// may have been abandoned and healed while the request waited.
func (f *front) changeSince(since *epoch, r request, do func(*model.Node) syscall.Errno) fuse.Status {
	var stopped *epoch
	status := f.locked(r.NodeId, func(n *model.Node) syscall.Errno {
		for _, e := range []*epoch{since, f.disk.epoch} {
			if e != nil && isClosed(e.abandoned) {
				stopped = e
				return syscall.EIO
			}
		}
		return do(n)
	})
	if stopped != nil {
		r.wait(stopped.ended, nil, nil, time.After(abandonGrace))
	}
	return status
}

// tripped is change for a write or a sync, which a Trip may hold or fail. It
// passes do the error that the request is to fail with, if any.
func (f *front) tripped(r request, op Op, do func(n *model.Node, fault syscall.Errno) syscall.Errno) fuse.Status {
	var (
		since *epoch
		hits  []hit
	)
	if status := f.change(r, func(n *model.Node) syscall.Errno {
		since, hits = f.disk.epoch, f.disk.count(op, n)
		return 0
	}); !status.Ok() {
		return status
	}
	var fault syscall.Errno
	var holds []*Trip
	for _, h := range hits {
		if errno := h.trip.fault.Err; errno != 0 {
			fault = cmp.Or(fault, errno)
			f.disk.report(h.what + ", fails with " + unix.ErrnoName(errno))
		} else {
			holds = append(holds, h.trip)
			f.disk.report(h.what + ", is held")
		}
	}
	// Without a hold, Fired follows the fault's effect, so that a caller who
	// cuts the power at once finds the pages lost.
	announce := func() {
		for _, h := range hits {
			if h.first {
				close(h.trip.fired)
			}
		}
	}
	if len(holds) == 0 {
		defer announce()
	} else {
		announce()
	}
	for _, t := range holds {
		if killed := r.wait(since.ended, since.abandoned, t.released, nil); killed {
			return fuse.EIO
		}
	}
	return f.changeSince(since, r, func(n *model.Node) syscall.Errno { return do(n, fault) })
}

// hit is a Trip that applies to a request.
type hit struct {
	trip  *Trip
	what  string
	first bool
}

// count counts a request, and returns the trips that it sets off.
func (d *Disk) count(op Op, n *model.Node) []hit {
	if op == Write {
		d.writes++
	} else {
		d.syncs++
	}
	var hits []hit
	for _, t := range d.epoch.trips {
		matches := t.fault.Op == op || t.fault.Op == Sync && op != Write
		if !matches || isClosed(t.released) {
			continue
		}
		t.seen++
		first := t.seen == t.fault.Nth
		if first || t.fault.Persist && t.seen > t.fault.Nth {
			what := fmt.Sprintf("%s %d, of %s", t.fault.Op, t.seen, describe(n))
			t.what = cmp.Or(t.what, what)
			hits = append(hits, hit{t, what, first})
		}
	}
	return hits
}

func describe(n *model.Node) string {
	switch {
	case n.Parent() == n:
		return "the data directory"
	case n.IsDir():
		return n.Path() + "/"
	}
	return n.Path()
}

// wait blocks until one of the channels is ready, or reports that the caller
// has been killed: it cannot die until it is answered. The kernel interrupts a
// request only once, and for any signal, such as those that Go's scheduler
// sends, so after an interrupt the caller has to be watched.
func (r request) wait(ended, abandoned, released <-chan struct{}, timeout <-chan time.Time) (killed bool) {
	interrupted := r.interrupted
	var again <-chan time.Time
	for {
		select {
		case <-ended:
			return false
		case <-abandoned:
			return false
		case <-released:
			return false
		case <-timeout:
			return false
		case <-interrupted:
			interrupted = nil
		case <-again:
		}
		if dying(r.Pid) {
			return true
		}
		again = time.After(5 * time.Millisecond)
	}
}

// pendingSignals captures the low 16 bits of a thread's pending signals.
var pendingSignals = regexp.MustCompile(`(?m)^SigPnd:\s*\w*(\w{4})$`)

// dying reports whether a thread has SIGKILL pending, which is how the kernel
// marks every thread of a process that is ending.
func dying(thread uint32) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
	match := pendingSignals.FindSubmatch(status)
	if match == nil {
		return false
	}
	mask, _ := strconv.ParseUint(string(match[1]), 16, 16)
	return mask&(1<<(syscall.SIGKILL-1)) != 0
}
