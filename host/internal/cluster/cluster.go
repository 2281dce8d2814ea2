// Package cluster lets hosts share a ledger, through which alone they talk.
//
// A host owns runs for a term, which each of their commits checks: see
// [store.Term]. Any host may end another's term at any moment without harm to
// the promises, so clocks decide only how soon that happens.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/anchor"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Options are what a host needs to take part.
type Options struct {
	Store *store.Store
	// Dir is the host's own, and is locked.
	Dir         anchor.Dir
	Lease, Poll time.Duration
	Standby     bool
	// Root is the print of the host's root key.
	Root   string
	Logger *slog.Logger
}

// A Host is the rest of this host, as its peers affect it.
type Host interface {
	// Publish writes to the ledger whatever only this host knows, and has acted on.
	Publish(context.Context) error
	// Refresh reads a topic anew, and has the runs follow it.
	Refresh(context.Context, store.Topic) error
	// Reconcile lets go of the runs of other terms, and takes over the host's share of the orphans.
	Reconcile(context.Context, View) error
	// Drives reports whether a tree's commits are made here.
	Drives(root string) bool
	// Serve carries out another host's request about a run.
	Serve(context.Context, RunRequest) (api.Leases, error)
}

// Peers is one host's place among the others. It is safe for concurrent use. A nil
// one is that of a ledger's only host: it has the zero term, and nobody to wait for.
type Peers struct {
	Options
	host Host
	home string

	// working ends when shutdown begins, and life when the host leaves.
	working, life      context.Context
	stopWork, stopLife context.CancelFunc
	// beating is closed once the host will not join again.
	beating chan struct{}
	// lapsed wakes the heart, and changed the taking over of runs.
	lapsed, changed signal

	changes changes

	mu sync.Mutex
	// joined is zero between terms. ready is set once the host has caught up in that term.
	joined store.Term
	ready  bool
	// beatAt is when the last beat that the ledger accepted was sent.
	beatAt  time.Time
	members store.Members

	evictions, lapses, forwarded atomic.Int64
}

// New returns nil unless the ledger is shared. Call [Peers.Start] next.
func New(opts Options) *Peers {
	if !opts.Store.Shared() {
		return nil
	}
	p := &Peers{Options: opts, beating: make(chan struct{}), lapsed: make(signal, 1), changed: make(signal, 1), changes: newChanges()}
	p.life, p.stopLife = context.WithCancel(context.Background())
	p.working, p.stopWork = context.WithCancel(p.life)
	return p
}

// Start joins, catches up, and takes over the host's share of the orphans. Call [Peers.Leave] even if it fails.
func (p *Peers) Start(ctx context.Context, host Host) error {
	p.host = host
	if err := p.Store.Do(ctx, func() error { return p.arrive(ctx) }); err != nil {
		close(p.beating)
		return fmt.Errorf("joining the ledger's other hosts: %w", err)
	}
	go p.keepBeating()
	if err := p.CatchUp(ctx); err != nil {
		return err
	}
	go p.poll(p.followChanges)
	go p.poll(p.openLetters)
	go p.poll(func(ctx context.Context) error { return p.Store.PollWatches(ctx, host.Drives) })
	if err := p.reconcile(ctx); err != nil {
		return err
	}
	go p.keepReconciling()
	return nil
}

// Drain has the host take no more runs and letters. It keeps its term, for the runs that it has.
func (p *Peers) Drain() {
	if p != nil {
		p.stopWork()
	}
}

// Leave ends the host's term, so that the others take its runs over at once.
func (p *Peers) Leave(ctx context.Context) {
	if p == nil {
		return
	}
	p.stopLife()
	err := p.Store.Do(ctx, func() error {
		<-p.beating
		if term, _ := p.standing(); term.Host != "" {
			return p.Store.Leave(term.Host)
		}
		return nil
	})
	if err != nil {
		p.Logger.Warn("the other hosts were not told of this stop, and will take over when the lease has run out", "error", err)
	}
}

// poll leaves errors to the store's own log. It rests for at least as long as it has worked.
func (p *Peers) poll(look func(context.Context) error) {
	for took := time.Duration(0); sleep(p.working, max(p.Poll, min(took, time.Second)), nil); {
		began := time.Now()
		_ = look(p.working)
		took = time.Since(began)
	}
}

// Stats count from the host's start.
type Stats struct {
	// Hosts are the members now. Evictions are of others by this one, and Lapses of this one by others.
	Hosts, Evictions, Lapses int64
	// Forwarded counts the requests that were passed to a run's owner.
	Forwarded int64
}

// Stats are all zero for a ledger's only host.
func (p *Peers) Stats() Stats {
	if p == nil {
		return Stats{}
	}
	return Stats{int64(len(p.view().Members)), p.evictions.Load(), p.lapses.Load(), p.forwarded.Load()}
}

// A signal wakes one goroutine, at most once for any number of sendings.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep ends early at a signal, and reports false if ctx has ended.
func sleep(ctx context.Context, d time.Duration, wake signal) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
