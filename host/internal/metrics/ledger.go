package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A ScrubbingLedger has the optional method too, which a store would miss in a wrapper that lacked it.
type ScrubbingLedger interface {
	store.Ledger
	Scrub(context.Context) error
}

// Ledger returns next with its calls counted and timed.
func (s *Set) Ledger(next ScrubbingLedger) ScrubbingLedger {
	op := func(name string) operation {
		return operation{s.ledgerSeconds.WithLabelValues(name), s.ledgerErrors.WithLabelValues(name)}
	}
	outcome := func(o abi.Outcome) prometheus.Counter { return s.transactions.WithLabelValues(string(o)) }
	return &ledger{
		next: next, open: op("open"), commit: op("commit"), get: op("get"), scan: op("scan"), scrub: op("scrub"),
		batchSize: s.batchSize, committed: outcome(abi.Committed), conflict: outcome(abi.Conflict), unknown: outcome(abi.Unknown),
	}
}

type ledger struct {
	next                           ScrubbingLedger
	open, commit, get, scan, scrub operation
	batchSize                      prometheus.Observer
	committed, conflict, unknown   prometheus.Counter
}

type operation struct {
	seconds prometheus.Observer
	errors  prometheus.Counter
}

func (o operation) ended(ctx context.Context, began time.Time, err error) {
	o.seconds.Observe(time.Since(began).Seconds())
	// A caller that has hung up says nothing about the ledger.
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		o.errors.Inc()
	}
}

func (l *ledger) Open(ctx context.Context) (abi.LedgerInfo, error) {
	began := time.Now()
	info, err := l.next.Open(ctx)
	l.open.ended(ctx, began, err)
	return info, err
}

func (l *ledger) Commit(ctx context.Context, txns []abi.Txn) ([]abi.TxnResult, error) {
	began := time.Now()
	results, err := l.next.Commit(ctx, txns)
	l.commit.ended(ctx, began, err)
	l.batchSize.Observe(float64(len(txns)))
	if err != nil {
		l.unknown.Add(float64(len(txns)))
		return results, err
	}
	for _, r := range results {
		switch r.Outcome {
		case abi.Committed:
			l.committed.Inc()
		case abi.Conflict:
			l.conflict.Inc()
		default:
			l.unknown.Inc()
		}
	}
	return results, nil
}

func (l *ledger) Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error) {
	began := time.Now()
	entries, err := l.next.Get(ctx, keys)
	l.get.ended(ctx, began, err)
	return entries, err
}

func (l *ledger) Scan(ctx context.Context, scan abi.Scan) (abi.Page, error) {
	began := time.Now()
	page, err := l.next.Scan(ctx, scan)
	l.scan.ended(ctx, began, err)
	return page, err
}

func (l *ledger) Scrub(ctx context.Context) error {
	began := time.Now()
	err := l.next.Scrub(ctx)
	l.scrub.ended(ctx, began, err)
	return err
}
