// Package ledgertest gives tests a ledger whose commits go wrong on demand. It
// is the stock memory ledger, run natively, so it outlives the hosts that use it.
package ledgertest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/ledger/memory"
)

// A Fault is what happens to one commit.
type Fault string

// The faults. Each leaves the host with an error, and so with an unknown outcome.
const (
	Refuse    Fault = "refuse"     // nothing is written
	LoseReply Fault = "lose reply" // it is written
	Delay     Fault = "delay"      // it is written just before the next commit
	AwayAfter Fault = "away after" // it is written, and the host is away until [Ledger.SetAway]
	DieBefore Fault = "die before" // the host is cut off, and nothing is written
	DieAfter  Fault = "die after"  // it is written, and the host is cut off
)

var errFault = errors.New("injected fault")

// A Disk is the stored data.
type Disk struct {
	// Limits are declared to the host, and enforced.
	Limits abi.LedgerInfo
	// Latency is how long each commit takes to arrive.
	Latency time.Duration
	// Observe, if set, sees each transaction as it commits.
	Observe func(abi.Txn)
	// AfterRead, if set, sees what each get or scan has found, before its reader does. It may use the disk.
	AfterRead func([]abi.Entry)

	mu      sync.Mutex
	plugin  guest.Plugin
	faults  []Fault
	full    bool
	delayed []abi.Txn
	commits int
	counts  Counts
}

// New returns an empty disk.
func New() *Disk {
	return &Disk{plugin: memory.Plugin(), Limits: abi.LedgerInfo{Durable: true, MaxKey: 512, MaxValue: 64 << 10, MaxBatch: 2 << 20}}
}

// Copy returns another disk with the same keys and values.
func (d *Disk) Copy() *Disk {
	copied, from := New(), d.Connect()
	for scan, more := (abi.Scan{Limit: 100}), true; more; {
		page, _ := from.Scan(context.Background(), scan) // a new connection cannot fail
		for _, e := range page.Entries {
			_, _ = copied.apply([]abi.Txn{{Puts: []abi.Put{{Key: e.Key, Value: e.Value}}}})
			scan.Start = append(slices.Clone(e.Key), 0)
		}
		more = page.More
	}
	return copied
}

// Inject queues faults for the next commits, in place of any that are left.
func (d *Disk) Inject(faults ...Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = faults
}

// InjectAfter is [Disk.Inject] for one fault, which spares the next n commits.
func (d *Disk) InjectAfter(n int, fault Fault) { d.Inject(append(make([]Fault, n), fault)...) }

// SetFull makes every commit fail, or work again. Reads go on working.
func (d *Disk) SetFull(full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = full
}

// Commits counts the batches that hosts have sent.
func (d *Disk) Commits() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.commits
}

// Counts are of what has reached a disk. A read is one get or scan.
type Counts struct{ Reads, Txns, Checks, Puts, Deletes int }

// Since returns what was added to earlier counts.
func (c Counts) Since(was Counts) Counts {
	return Counts{c.Reads - was.Reads, c.Txns - was.Txns, c.Checks - was.Checks, c.Puts - was.Puts, c.Deletes - was.Deletes}
}

// Counts returns the totals so far.
func (d *Disk) Counts() Counts {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts
}

// Connect returns one host's connection.
func (d *Disk) Connect() *Ledger { return &Ledger{disk: d} }

func (d *Disk) apply(txns []abi.Txn) ([]abi.TxnResult, error) {
	size := 0
	for _, txn := range txns {
		c := &d.counts
		c.Txns, c.Checks, c.Puts, c.Deletes = c.Txns+1, c.Checks+len(txn.Checks), c.Puts+len(txn.Puts), c.Deletes+len(txn.Deletes)
		for _, put := range txn.Puts {
			if size += len(put.Key) + len(put.Value); len(put.Key) > d.Limits.MaxKey || len(put.Value) > d.Limits.MaxValue || size > d.Limits.MaxBatch {
				return nil, errors.New("the commit is over the declared limits")
			}
		}
	}
	result, err := d.plugin.Ledger.Commit(&guest.Call{}, &abi.Commit{Txns: txns})
	if err != nil {
		return nil, err
	}
	for i, r := range result.Results {
		if r.Outcome == abi.Committed && d.Observe != nil {
			d.Observe(txns[i])
		}
	}
	return result.Results, nil
}

// A Ledger is one host's connection to a disk.
type Ledger struct {
	disk *Disk
	dead bool
	away bool
}

// Kill cuts the host off for good, as its death would.
func (l *Ledger) Kill() {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	l.dead, l.disk.delayed = true, nil
}

// SetAway makes every call fail, or work again, as a broken network would.
func (l *Ledger) SetAway(away bool) {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	l.away = away
}

// Dead reports whether the host has been cut off.
func (l *Ledger) Dead() bool {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	return l.dead
}

// Open declares the disk's limits.
func (l *Ledger) Open(context.Context) (abi.LedgerInfo, error) {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	if l.dead || l.away {
		return abi.LedgerInfo{}, errFault
	}
	return l.disk.Limits, nil
}

// Commit suffers the next fault, if there is one.
func (l *Ledger) Commit(_ context.Context, txns []abi.Txn) ([]abi.TxnResult, error) {
	d := l.disk
	time.Sleep(d.Latency)
	d.mu.Lock()
	defer d.mu.Unlock()
	if l.dead || l.away || d.full {
		return nil, errFault
	}
	d.commits++
	if _, err := d.apply(d.delayed); err != nil {
		return nil, err
	}
	d.delayed = nil
	if len(d.faults) == 0 {
		return d.apply(txns)
	}

	fault := d.faults[0]
	if d.faults = d.faults[1:]; fault == "" {
		return d.apply(txns)
	}
	l.dead, l.away = fault == DieBefore || fault == DieAfter, fault == AwayAfter
	var err error
	switch fault {
	case LoseReply, AwayAfter, DieAfter:
		_, err = d.apply(txns)
	case Delay:
		d.delayed = txns
	}
	return nil, errors.Join(errFault, err)
}

// Get reads keys.
func (l *Ledger) Get(_ context.Context, keys [][]byte) ([]abi.Entry, error) {
	page, err := l.read(func(ledger guest.Ledger) (*abi.Page, error) { return ledger.Get(&guest.Call{}, &abi.Get{Keys: keys}) })
	return page.Entries, err
}

// Scan reads a range.
func (l *Ledger) Scan(_ context.Context, scan abi.Scan) (abi.Page, error) {
	return l.read(func(ledger guest.Ledger) (*abi.Page, error) { return ledger.Scan(&guest.Call{}, &scan) })
}

func (l *Ledger) read(f func(guest.Ledger) (*abi.Page, error)) (abi.Page, error) {
	page, err := l.readLocked(f)
	if l.disk.AfterRead != nil {
		l.disk.AfterRead(page.Entries)
	}
	return page, err
}

func (l *Ledger) readLocked(f func(guest.Ledger) (*abi.Page, error)) (abi.Page, error) {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	if l.dead || l.away {
		return abi.Page{}, errFault
	}
	l.disk.counts.Reads++
	page, err := f(l.disk.plugin.Ledger)
	if err != nil {
		return abi.Page{}, err
	}
	return *page, nil
}
