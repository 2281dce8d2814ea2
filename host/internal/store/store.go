// Package store keeps Holdfast's records in a ledger. It names their keys,
// authenticates what it reads, gathers concurrent writes into one commit, and
// settles commits whose outcome is unknown.
//
// A write returns only when its outcome is known, however long storage is
// down, so a run's owner is never left in doubt. Whoever cannot wait that long
// goes through [Await].
package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// A Ledger is an ordered key-value store with the contract of guest.Ledger.
type Ledger interface {
	Open(context.Context) (abi.LedgerInfo, error)
	Commit(context.Context, []abi.Txn) ([]abi.TxnResult, error)
	Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error)
	Scan(context.Context, abi.Scan) (abi.Page, error)
}

// ErrConflict means that a write's checks failed, and nothing was written.
var ErrConflict = errors.New("the record changed under this host")

// A Store is an open ledger. It is safe for concurrent use.
type Store struct {
	// HoldsSecret, if it is set before the first read, tells the ids and names that the ledger must not be shown.
	HoldsSecret func(tenant, text string) bool

	ledger Ledger
	limits abi.LedgerInfo
	log    *slog.Logger
	// digests signs requests and cursors, and records signs what is stored.
	digests, records *signer
	incarnation      string

	// ctx ends when the store is closed.
	ctx     context.Context
	close   context.CancelFunc
	stopped chan struct{}
	writes  chan *write
	reopen  chan struct{}

	lookups  lookups
	health   health
	watchers watchers
	// aside holds the error of each run that was found damaged at start.
	aside sync.Map
	// policies has the fingerprints of those that are known to be stored.
	policies sync.Map
}

// Open opens the ledger, and prepares it if it is new. It calls useRoot once,
// with fresh set only if a new key could do no harm.
func Open(ctx context.Context, ledger Ledger, useRoot func(fresh bool) (Root, error), log *slog.Logger) (*Store, error) {
	limits, err := ledger.Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &Store{
		ledger: ledger, limits: limits, log: log,
		stopped: make(chan struct{}), writes: make(chan *write, maxBatchTxns), reopen: make(chan struct{}, 1),
		health: health{reopening: make(chan struct{}), failing: make(chan struct{})},
	}
	if err := s.loadKeys(ctx, useRoot); err != nil {
		return nil, err
	}
	s.ctx, s.close = context.WithCancel(context.WithoutCancel(ctx))
	go s.commitLoop()
	return s, nil
}

// Shared reports whether other hosts may use the ledger.
func (s *Store) Shared() bool { return s.limits.Shared }

// Close fails the writes that are still waiting, whose outcome stays unknown.
// It waits for a commit in progress until ctx ends, and does not close the ledger.
func (s *Store) Close(ctx context.Context) {
	s.close()
	select {
	case <-s.stopped:
	case <-ctx.Done():
	}
}

func errClosed() error {
	return api.Errorf(api.CodeShuttingDown, "the host is shutting down, and the outcome is unknown; repeat the same request when it is back")
}

func errStorage(cause error) error {
	return api.Errorf(api.CodeStorageFailed, "storage failed, and the outcome is unknown; repeat the same request: %v", cause)
}
