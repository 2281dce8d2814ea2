package disk

import (
	"cmp"
	"syscall"
)

// Op is a kind of request that can be failed or held.
type Op string

// The kinds of request.
const (
	Write    Op = "write"
	Sync     Op = "sync" // of a file or a directory
	FileSync Op = "file sync"
	DirSync  Op = "directory sync"
)

// Fault describes a failure to come.
type Fault struct {
	Op      Op
	Nth     int           // from 1, counted from the call to Fail; zero means 1
	Err     syscall.Errno // EIO or ENOSPC; zero means EIO
	Persist bool          // every later one fails too, until Heal
}

// Trip is a fault or a hold that has been armed.
type Trip struct {
	disk     *Disk
	epoch    *epoch
	fault    Fault // with no Err, a hold
	fired    chan struct{}
	released chan struct{}

	// Guarded by disk.mu.
	seen int
	what string
}

// epoch is the time from one Heal or Cut to the next. Trips end with theirs.
type epoch struct {
	trips     []*Trip
	abandoned chan struct{}
	ended     chan struct{}
}

func newEpoch() *epoch {
	return &epoch{abandoned: make(chan struct{}), ended: make(chan struct{})}
}

func (d *Disk) nextEpoch() {
	close(d.epoch.ended)
	d.epoch = newEpoch()
}

// Fail arms a fault. A failed write writes nothing. A failed sync of a file
// loses its unsynced pages; one of a directory leaves its entries pending.
func (d *Disk) Fail(f Fault) *Trip {
	f.Err = cmp.Or(f.Err, syscall.EIO)
	return d.arm(f)
}

// Hold makes the nth request of a kind, counted from now, wait before it takes
// effect. If its process is killed meanwhile, it never does.
func (d *Disk) Hold(op Op, nth int) *Trip {
	return d.arm(Fault{Op: op, Nth: nth})
}

func (d *Disk) arm(f Fault) *Trip {
	f.Nth = max(1, f.Nth)
	d.mu.Lock()
	defer d.mu.Unlock()
	t := &Trip{disk: d, epoch: d.epoch, fault: f, fired: make(chan struct{}), released: make(chan struct{})}
	d.epoch.trips = append(d.epoch.trips, t)
	return t
}

// Heal returns the disk to working order: it releases every Trip and ends the
// effect of Abandon. What was abandoned or lost stays so.
func (d *Disk) Heal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nextEpoch()
}

// Fired is closed when the request has come, and is failed or held.
func (t *Trip) Fired() <-chan struct{} { return t.fired }

// What names the request, as in "sync 2, of ledger.db-wal". It is empty until
// the Trip has fired.
func (t *Trip) What() string {
	t.disk.mu.Lock()
	defer t.disk.mu.Unlock()
	return t.what
}

// Release lets a held request take effect, and disarms the Trip.
func (t *Trip) Release() {
	t.disk.mu.Lock()
	defer t.disk.mu.Unlock()
	closeOnce(t.released)
}

// Abandon stops the disk just before or after a kill. The held request neither
// takes effect nor succeeds, and nor does any other change until the next Cut
// or Heal; after one of those, Abandon does nothing. Mapped pages are the
// exception: they belong to the page cache, and still arrive as unsynced data.
//
// The requests wait a second for the kill before they fail, so that the target
// does not act on an error that a real crash would not have shown it.
func (t *Trip) Abandon() {
	t.disk.mu.Lock()
	defer t.disk.mu.Unlock()
	if t.epoch == t.disk.epoch {
		closeOnce(t.epoch.abandoned)
	}
}

func closeOnce(c chan struct{}) {
	if !isClosed(c) {
		close(c)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
