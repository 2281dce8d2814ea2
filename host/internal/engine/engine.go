// Package engine drives runs. It is the one place that orders commit before
// effect: see [Engine.step].
//
// The engine owns every unfinished run, each under a lock of its own. A run has
// no goroutine; each effect in flight has one.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Options are what an engine is made of.
type Options struct {
	Store   *store.Store
	Catalog *catalog.Live
	Seals   *seal.Set
	Limits  config.Limits
	// Authorize is asked before each effect. It may be nil.
	Authorize func(context.Context, api.Access) error
	Logger    *slog.Logger
}

// An Engine is safe for concurrent use.
type Engine struct {
	Options
	// closing ends when shutdown begins, and ctx when its grace is over.
	closing, ctx     context.Context
	beginClose, stop context.CancelFunc
	effects          sync.WaitGroup
	slots            slots

	mu   sync.Mutex
	runs map[string]*owned
	// unfinished counts the runs of each tenant that are not final.
	unfinished map[string]int
}

// An owned is a run that this engine drives. It holds its plan's plugin until it is dropped.
type owned struct {
	origin run.Origin
	plan   *catalog.Plan

	// mu is held from the start of a step until its effects are on their way.
	mu    turn
	state run.State
	guard store.Guard
	// parked: state has only the head. See park.go.
	parked bool
	// inherited: the run is from an earlier host, and has yet to be told so.
	inherited bool
	// dropped: the engine has let go of the run, and must not write it again.
	dropped   bool
	stopModel context.CancelCauseFunc
}

// A turn is a lock that may be held for as long as storage is down. It is a
// channel so that a test's simulated clock can move while others wait for it.
type turn chan struct{}

func (t turn) Lock()   { t <- struct{}{} }
func (t turn) Unlock() { <-t }

func own(state run.State, plan *catalog.Plan, guard store.Guard) *owned {
	return &owned{origin: state.Origin, plan: plan, mu: make(turn, 1), state: state, guard: guard}
}

// New returns an engine that owns no runs. Call [Engine.Recover] next.
func New(opts Options) *Engine {
	e := &Engine{Options: opts, runs: map[string]*owned{}, unfinished: map[string]int{}}
	e.slots.init(opts.Limits.RunningRuns)
	e.ctx, e.stop = context.WithCancel(context.Background())
	e.closing, e.beginClose = context.WithCancel(e.ctx)
	return e
}

// Recover takes over the store's unfinished runs, and lets them go on.
func (e *Engine) Recover(ctx context.Context) error {
	unfinished, err := e.Store.Unfinished(ctx)
	if err != nil {
		return err
	}
	// Runs with one policy and one plugin share a plan.
	plans := map[[2]string]*catalog.Plan{}
	var runs []*owned
	for _, u := range unfinished {
		o := u.Head.Origin
		pin := [2]string{o.Policy, o.Plugin}
		if plans[pin] == nil {
			policy, err := e.Store.Policy(ctx, o.Policy)
			if api.CodeOf(err) == api.CodeRecordDamaged {
				e.Store.SetAside(o.Tenant, o.ID, err)
				continue
			} else if err != nil {
				return err
			}
			plugin := e.Catalog.Pin(&o, policy)
			defer plugin.Release()
			if plans[pin], err = catalog.NewPlan(policy, plugin, e.Catalog.Current().Secrets); err != nil {
				return err
			}
		}
		u.Head.Fence++
		r := own(run.State{Head: u.Head}, plans[pin], store.Guard{Version: u.Version})
		r.parked, r.inherited = true, true
		runs = append(runs, r)
		e.mu.Lock()
		e.adopt(r)
		e.mu.Unlock()
	}
	return e.nudgeAll(ctx, runs)
}

// Room returns an error if the tenant may not start another run now.
func (e *Engine) Room(tenant string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.room(tenant)
}

func (e *Engine) room(tenant string) error {
	if e.closing.Err() != nil {
		return api.Errorf(api.CodeShuttingDown, "the host is shutting down; repeat the request when it is back")
	}
	if limit := e.Limits.UnfinishedRuns; e.unfinished[tenant] >= limit {
		return api.Errorf(api.CodeOverloaded, "the tenant has %d unfinished runs (limits.unfinished_runs); try again when some have ended", limit)
	}
	return nil
}

// Admit commits a new run together with its key's binding, and starts it. It
// is store.ErrConflict if the binding has changed since it was read. It waits for
// the commit even if ctx ends, so that the caller's lock on the key lasts as long.
func (e *Engine) Admit(ctx context.Context, o run.Origin, plan *catalog.Plan, in run.Admit, b store.Binding) (*store.Commit, error) {
	o.Policy, o.Plugin, o.Stock = plan.Fingerprint, plan.Plugin.Digest(), plan.Stock
	r := own(run.State{Head: run.Head{Origin: o, Fence: 1}}, plan, store.Guard{Binding: &b})
	return store.Await(context.WithoutCancel(ctx), e.Store, func() (*store.Commit, error) {
		// The run is adopted before its step looks for a seal, so a seal that the
		// step misses finds the run.
		r.mu.Lock()
		defer r.mu.Unlock()
		e.mu.Lock()
		err := e.room(o.Tenant)
		if err == nil && !e.adopt(r) {
			// Only a caller who gave up on failing storage has let go of the plugin.
			err = api.Errorf(api.CodeStorageFailed, "storage failed; repeat the same request")
		}
		e.mu.Unlock()
		if err != nil {
			return nil, err
		}
		commit, err := e.step(r, in)
		if commit == nil {
			e.drop(r)
		}
		return commit, err
	})
}

// Apply gives an input from a person to a run that exists.
func (e *Engine) Apply(ctx context.Context, o *run.Origin, in run.Input) error {
	e.mu.Lock()
	r := e.runs[o.ID]
	e.mu.Unlock()
	if r != nil {
		if err := e.Store.Do(ctx, func() error { return e.deliver(r, in) }); !errors.Is(err, errDropped) {
			return err
		}
	}
	// Nothing changes a run that has ended, but the machine words the refusal.
	head, err := e.Store.Head(ctx, o.Tenant, o.ID)
	if err != nil {
		return err
	}
	if head == nil || !head.State.Final() {
		return api.Errorf(api.CodeWrongState, "this host does not own the run; restart the host to take it over")
	}
	_, err = run.Step(run.State{Head: *head}, in, run.World{Sealed: e.sealed(o)})
	return err
}

// CancelSealed cancels the tenant's runs whose agent is sealed. It goes on to
// the end even if it returns an error.
func (e *Engine) CancelSealed(ctx context.Context, tenant string) error {
	runs := slices.DeleteFunc(e.snapshot(), func(r *owned) bool { return r.origin.Tenant != tenant || !e.sealed(&r.origin) })
	return e.nudgeAll(ctx, runs)
}

// Close interrupts every run, and gives the tool calls in flight until ctx ends
// to bring their results. It returns then, whatever is still going on.
func (e *Engine) Close(ctx context.Context) {
	defer e.stop()
	// Under the lock, so that no run is adopted after the snapshot.
	e.mu.Lock()
	e.beginClose()
	e.mu.Unlock()
	if err := e.nudgeAll(ctx, e.snapshot()); err != nil {
		e.Logger.Warn("not every run was stopped cleanly; they will recover as after a crash", "error", err)
		return
	}
	_ = e.Store.Do(ctx, func() error { e.effects.Wait(); return nil }) // the next start settles what is left
}

// nudgeAll nudges the runs, enough of them at once to fill a commit.
// No run's trouble holds up another.
func (e *Engine) nudgeAll(ctx context.Context, runs []*owned) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		var group errgroup.Group
		group.SetLimit(256)
		for _, r := range runs {
			group.Go(func() error { e.report(r, run.Nudge{}); return nil })
		}
		_ = group.Wait() // report logs the errors
	}()
	return e.Store.Do(ctx, func() error { <-done; return e.Store.Err() })
}

func (e *Engine) snapshot() []*owned {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.runs))
}

// adopt needs e.mu. It reports false if the run's plugin is no longer held by anyone.
func (e *Engine) adopt(r *owned) bool {
	if !r.plan.Plugin.Retain() {
		return false
	}
	e.runs[r.origin.ID] = r
	e.unfinished[r.origin.Tenant]++
	return true
}
