// Package engine drives runs. It is the one place that orders commit before
// effect: see [Engine.step].
//
// The engine owns every unfinished run, or on a shared ledger those that it admitted
// or took over. A run and its children form a tree,
// which has one lock and moves by one transaction. A tree has no goroutine; each
// effect in flight has one.
package engine

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/cluster"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/stack"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Options are what an engine is made of.
type Options struct {
	Store   *store.Store
	Catalog *catalog.Live
	Seals   *seal.Set
	Peers   *cluster.Peers
	Limits  config.Limits
	// Authorize is asked before each effect, and Workspace for a fingerprint. Either may be nil.
	Authorize func(context.Context, api.Access) error
	Workspace func(context.Context, api.Origin) (string, error)
	// Meter may be nil too.
	Meter api.Meter
	// Seal seals a run's agent, at the wish of a tool that the run has called.
	Seal   func(ctx context.Context, o *run.Origin, reason string) error
	Logger *slog.Logger
}

// An Engine is safe for concurrent use.
type Engine struct {
	Options
	// closing ends when shutdown begins, and ctx when its grace is over.
	closing, ctx     context.Context
	beginClose, stop context.CancelFunc
	effects          sync.WaitGroup
	slots            slots
	tally            tally
	threads          threads
	// streaming has a token for each piece of text that is being committed.
	streaming chan struct{}
	// claiming is held, for a root, from before its takeover is committed until its tree is adopted.
	claiming  keylock.Locks
	takenOver atomic.Int64
	// metering ends meterGrace after closing. It is nil without a Meter.
	metering context.Context

	mu sync.Mutex
	// trees is by the id of the root.
	trees map[string]*tree
	// unfinished counts the roots of each tenant that are not final.
	unfinished map[string]int
}

// New returns an engine that owns no runs. Call [Engine.Recover] next, or on a shared ledger [Engine.Reconcile].
func New(opts Options) *Engine {
	e := &Engine{Options: opts, trees: map[string]*tree{}, unfinished: map[string]int{}, streaming: make(chan struct{}, maxStreaming)}
	e.slots.init(opts.Limits.RunningRuns)
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.closing, e.beginClose = context.WithCancel(e.ctx)
	e.openMeter()
	go e.unblockOnChange(opts.Catalog.Current())
	return e
}

// Room returns an error if the tenant may not start another run now.
func (e *Engine) Room(tenant string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.room(tenant)
}

func (e *Engine) room(tenant string) error {
	if e.closing.Err() != nil {
		return errClosing()
	}
	if limit := e.Limits.UnfinishedRuns; e.unfinished[tenant] >= limit {
		return api.Errorf(api.CodeOverloaded, "the tenant has %d unfinished runs (limits.unfinished_runs); try again when some have ended", limit)
	}
	return nil
}

func errClosing() error {
	return api.Errorf(api.CodeShuttingDown, "the host is shutting down; repeat the request when it is back")
}

// Term returns the one in which a new run would be this host's. Whatever the
// host looks up after that is at least as new as every acknowledged change.
func (e *Engine) Term(ctx context.Context) (store.Term, error) {
	term, err := e.Peers.Term()
	if err != nil {
		return term, err
	}
	if holds, err := e.Peers.Likely(ctx, term); !holds {
		return term, cmp.Or(err, cluster.ErrLapsed())
	}
	return term, nil
}

// Admit commits a new run, pinned to the plan, together with its claim, and starts
// it. It is store.ErrConflict if what is claimed has changed since it was read. It
// waits for the commit even if ctx ends, so that the caller's locks last as long.
func (e *Engine) Admit(ctx context.Context, o run.Origin, plan *catalog.Plan, in run.Admit, claim *store.Claim) (*store.Commit, error) {
	t := newTree(newMember(run.Head{Origin: o, Fence: 1, Owner: claim.Term.Host}, plan, 0, claim.Term))
	t.claim, t.first = claim, claim.Thread != nil && claim.Thread.Idle
	return store.Await(context.WithoutCancel(ctx), e.Store, func() (*store.Commit, error) {
		stack.Reserve()
		// The tree is adopted before its step looks for a seal, so a seal that the
		// step misses finds the tree.
		t.mu.Lock()
		defer t.mu.Unlock()
		e.mu.Lock()
		err := e.room(o.Tenant)
		if err == nil && !plan.Plugin.Retain() {
			// Only a caller who gave up on failing storage has let go of the plugin.
			err = api.Errorf(api.CodeStorageFailed, "storage failed; repeat the same request")
		}
		if err == nil {
			e.adopt(t)
		}
		e.mu.Unlock()
		if err != nil {
			return nil, err
		}
		commit, err := e.step(t, o.ID, in)
		if commit == nil {
			e.drop(t)
		}
		return commit, err
	})
}

// Drives reports whether this engine still has the tree of that root.
func (e *Engine) Drives(root string) bool { return e.tree(root) != nil }

func (e *Engine) tree(root string) *tree {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.trees[root]
}

// CancelSealed cancels the tenant's runs whose agent is sealed. It goes on to
// the end even if it returns an error.
func (e *Engine) CancelSealed(ctx context.Context, tenant string) error {
	// Which children a tree has can be seen only under its lock.
	return e.reportAll(ctx, run.Nudge{}, e.snapshot(func(t *tree) bool {
		return t.root.origin.Tenant == tenant && (e.sealed(&t.root.origin) || len(t.root.plan.Policy.Delegates) > 0)
	}))
}

// Unblock resumes the runs that the host paused for want of something that it now has.
func (e *Engine) Unblock(ctx context.Context, tenant string) error {
	return e.reportAll(ctx, run.Unblock{}, e.snapshot(func(t *tree) bool { return t.root.origin.Tenant == tenant }))
}

// unblockOnChange does that for all tenants, after each change of the catalog since seen.
func (e *Engine) unblockOnChange(seen *catalog.Catalog) {
	for {
		select {
		case <-seen.Replaced():
			seen = e.Catalog.Current()
			_ = e.reportAll(e.closing, run.Unblock{}, e.snapshot(nil)) // it goes on to the end regardless
		case <-e.closing.Done():
			return
		}
	}
}

// Close interrupts every run, and gives the tool calls in flight until ctx ends
// to bring their results. It returns then, whatever is still going on.
func (e *Engine) Close(ctx context.Context) {
	defer e.stop()
	// Under the lock, so that no run is adopted after the snapshot.
	e.mu.Lock()
	e.beginClose()
	e.mu.Unlock()
	if err := e.reportAll(ctx, run.Nudge{}, e.snapshot(nil)); err != nil {
		e.Logger.Warn("not every run was stopped cleanly; they will recover as after a crash", "error", err)
		return
	}
	_ = e.Store.Do(ctx, func() error { e.effects.Wait(); return nil }) // the next start settles what is left
}

// reportAll gives each tree an input, enough of them at once to fill a commit.
// No tree's trouble holds up another.
func (e *Engine) reportAll(ctx context.Context, in run.Input, trees []*tree) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		var group errgroup.Group
		group.SetLimit(256)
		for _, t := range trees {
			group.Go(func() error { e.report(t, t.root, in); return nil })
		}
		_ = group.Wait() // report logs the errors
	}()
	return e.Store.Do(ctx, func() error { <-done; return e.Store.Err() })
}

// snapshot returns the trees that keep accepts, or all if it is nil.
func (e *Engine) snapshot(keep func(*tree) bool) []*tree {
	e.mu.Lock()
	trees := make([]*tree, 0, len(e.trees))
	for _, t := range e.trees {
		trees = append(trees, t)
	}
	e.mu.Unlock()
	return slices.DeleteFunc(trees, func(t *tree) bool { return keep != nil && !keep(t) })
}

// adopt needs e.mu.
func (e *Engine) adopt(t *tree) {
	e.trees[t.root.origin.ID] = t
	if !t.root.state.State.Final() {
		e.unfinished[t.root.origin.Tenant]++
		e.threads.join(t)
	}
}
