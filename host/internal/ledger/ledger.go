// Package ledger mounts a ledger plugin. It grants the plugin its storage, and
// checks each reply before the store relies on it.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/sandbox"
)

const (
	// closeWait is how long Close waits for a call that cannot be interrupted,
	// such as a sync on a disk that has hung.
	closeWait = 5 * time.Second

	// exclusive is the whole weight of Ledger.gate.
	exclusive = math.MaxInt32
)

var (
	errNotOpen = errors.New("the ledger is not open")
	errClosed  = errors.New("the ledger is closed")
)

// Options say which ledger to mount, and where.
type Options struct {
	Module *sandbox.Module
	// Name may be empty if the module holds one ledger.
	Name   string
	Config string
	// DataDir exists, and the caller holds its lock.
	DataDir string
	// Database is for a ledger with [abi.FeaturePostgres], and for no other.
	Database *postgres.Target
	// AllowVolatile accepts a ledger that does not survive a power cut.
	AllowVolatile bool
}

// A callFunc is [sandbox.Plugin.Call], or stands in front of it.
type callFunc func(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error)

// A Ledger is a mounted ledger plugin. It is safe for concurrent use.
//
// A method's context bounds its wait for a turn. It does not interrupt a call
// that has begun, so an impatient caller cannot make an outcome unknown.
type Ledger struct {
	name          string
	call          callFunc
	allowVolatile bool

	life      context.Context // ends at Close
	stop      context.CancelCauseFunc
	closeOnce sync.Once
	closeErr  error

	committing *semaphore.Weighted

	// gate is a read-write lock that can be waited for with a context. Calls
	// share it; Open and Close take all of it to change the fields below.
	gate    *semaphore.Weighted
	storage storage
	info    *abi.LedgerInfo // nil unless the last Open succeeded
}

// Mount binds the plugin, and grants it the storage capability that it wants. It
// touches no file until [Ledger.Open].
func Mount(opts Options) (*Ledger, error) {
	capability, err := wanted(opts)
	if err != nil {
		return nil, err
	}
	l := newLedger(opts)
	l.storage = storage{dataDir: opts.DataDir, capability: capability}
	if opts.Database != nil {
		l.storage.client = postgres.NewClient(opts.Database)
	}
	plugin, err := opts.Module.Bind(sandbox.Binding{
		Kind: abi.KindLedger, Name: opts.Name, Config: opts.Config,
		Grant: &sandbox.Grant{
			Capability: capability,
			Begin:      func(context.Context) sandbox.Session { return l.storage.begin(l.life) },
		},
	})
	if err != nil {
		return nil, err
	}
	l.name, l.call = plugin.Info().Name, plugin.Call
	if capability == abi.CapFiles {
		l.keepResident()
	}
	return l, nil
}

func newLedger(opts Options) *Ledger {
	l := &Ledger{
		name: opts.Name, allowVolatile: opts.AllowVolatile,
		committing: semaphore.NewWeighted(1), gate: semaphore.NewWeighted(exclusive),
	}
	l.life, l.stop = context.WithCancelCause(context.Background())
	return l
}

// Open opens the ledger, or reopens it after an error. Calls in flight finish
// first, and new ones wait for it. If it fails, so do they until it succeeds.
func (l *Ledger) Open(ctx context.Context) (abi.LedgerInfo, error) {
	if err := l.enter(ctx, exclusive); err != nil {
		return abi.LedgerInfo{}, l.failed(abi.OpOpen, err)
	}
	defer l.gate.Release(exclusive)

	// Whatever went wrong with the old storage, opening it anew must repair it.
	_ = l.release()
	if err := l.storage.open(l.life, l.name); err != nil {
		return abi.LedgerInfo{}, l.failed(abi.OpOpen, err)
	}
	reply, err := l.call(ctx, "", &abi.Request{Op: abi.OpOpen})
	if err != nil {
		return abi.LedgerInfo{}, err
	}
	if err := checkInfo(reply.Open, l.allowVolatile); err != nil {
		return abi.LedgerInfo{}, l.failed(abi.OpOpen, err)
	}
	if err := l.storage.opened(l.name, reply.Open); err != nil {
		return abi.LedgerInfo{}, l.failed(abi.OpOpen, err)
	}
	l.info = reply.Open
	return *l.info, nil
}

// Commit applies a batch, and returns one result for each transaction. After an
// error their outcomes are unknown. Batches run one at a time.
func (l *Ledger) Commit(ctx context.Context, txns []abi.Txn) ([]abi.TxnResult, error) {
	if err := l.committing.Acquire(ctx, 1); err != nil {
		return nil, l.failed(abi.OpCommit, err)
	}
	defer l.committing.Release(1)

	reply, err := l.ask(ctx, &abi.Request{Op: abi.OpCommit, Commit: &abi.Commit{Txns: txns}})
	if err != nil {
		return nil, err
	}
	if err := checkCommit(len(txns), reply.Commit); err != nil {
		return nil, l.malformed(abi.OpCommit, err)
	}
	return reply.Commit.Results, nil
}

// Get returns the entries of those keys that exist, in the order asked.
func (l *Ledger) Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error) {
	reply, err := l.ask(ctx, &abi.Request{Op: abi.OpGet, Get: &abi.Get{Keys: keys}})
	if err != nil {
		return nil, err
	}
	if err := checkGet(keys, reply.Get); err != nil {
		return nil, l.malformed(abi.OpGet, err)
	}
	return reply.Get.Entries, nil
}

// Scan returns one page of a range. If More is set, the page is not empty.
func (l *Ledger) Scan(ctx context.Context, scan abi.Scan) (abi.Page, error) {
	reply, err := l.ask(ctx, &abi.Request{Op: abi.OpScan, Scan: &scan})
	if err != nil {
		return abi.Page{}, err
	}
	if err := checkScan(scan, reply.Scan); err != nil {
		return abi.Page{}, l.malformed(abi.OpScan, err)
	}
	return *reply.Scan, nil
}

// Close interrupts the SQL or file operations in flight and closes the storage. If a call will
// not end, Close returns an error, and the storage is closed when it does.
func (l *Ledger) Close() error {
	l.closeOnce.Do(func() {
		l.stop(errClosed)
		done := make(chan error, 1)
		go func() {
			_ = l.gate.Acquire(context.Background(), exclusive) // cannot fail
			defer l.gate.Release(exclusive)
			done <- l.release()
		}()
		var err error
		select {
		case err = <-done:
		case <-time.After(closeWait):
			err = fmt.Errorf("its storage is still busy after %s", closeWait)
		}
		if err != nil {
			l.closeErr = l.failed("close", err)
		}
	})
	return l.closeErr
}

// ask calls the open ledger. The sandbox's errors already name plugin and call.
func (l *Ledger) ask(ctx context.Context, req *abi.Request) (*abi.Reply, error) {
	if err := l.enter(ctx, 1); err != nil {
		return nil, l.failed(req.Op, err)
	}
	defer l.gate.Release(1)
	if l.info == nil {
		return nil, l.failed(req.Op, errNotOpen)
	}
	if req.Commit != nil {
		if err := checkSizes(req.Commit.Txns, l.info); err != nil {
			return nil, l.failed(req.Op, err)
		}
	}
	return l.call(ctx, "", req)
}

// enter takes a share of the gate, unless the ledger is closed.
func (l *Ledger) enter(ctx context.Context, weight int64) error {
	if l.life.Err() != nil {
		return errClosed
	}
	if err := l.gate.Acquire(ctx, weight); err != nil {
		return err
	}
	if l.life.Err() != nil {
		l.gate.Release(weight)
		return errClosed
	}
	return nil
}

// release closes the storage. The caller holds the whole gate.
func (l *Ledger) release() error {
	l.info = nil
	return l.storage.close()
}

func (l *Ledger) failed(op abi.Op, err error) error {
	return fmt.Errorf("ledger %s: %s: %w", l.name, op, err)
}

func (l *Ledger) malformed(op abi.Op, err error) error {
	return l.failed(op, fmt.Errorf("the plugin broke the ledger contract: %w", err))
}
