package sandbox

import (
	"container/list"
	"context"
	"runtime"
	"sync"
	"time"
)

// A policy sizes a pool.
type policy struct {
	// capacity caps the instances, busy or idle.
	capacity int
	// share caps the busy instances of one tenant, and those of one plugin
	// across its bindings, so that neither can starve the rest.
	share int
	// perPair caps the busy instances of one plugin for one tenant. Being less
	// than share, it leaves room for the tenant's other plugins, and for the
	// plugin's other tenants.
	perPair int
	// idleLife is how long an unused instance is kept, or 0 for no limit.
	idleLife time.Duration
	// permanent: an instance is not replaced once it has stopped.
	permanent bool
}

func sharedPolicy(capacity int) policy {
	// Calls only compute, so more instances than processors gain nothing. The
	// spare one keeps calls moving past those that run to the time limit.
	perPair := min(runtime.GOMAXPROCS(0)+1, max(1, capacity/2))
	return policy{capacity: capacity, share: capacity - capacity/4, perPair: perPair, idleLife: time.Minute}
}

// ledgerPolicy leaves room for reads beside the one commit in progress.
func ledgerPolicy() policy { return policy{capacity: 4, share: 4, perPair: 4, idleLife: time.Minute} }

// filesPolicy is for a ledger whose instance indexes its files. Unlike a volatile
// one, it can open them again in a new instance.
func filesPolicy() policy { return policy{capacity: 1, share: 1, perPair: 1} }

// volatilePolicy is for a ledger whose instance is its store.
func volatilePolicy() policy { return policy{capacity: 1, share: 1, perPair: 1, permanent: true} }

// turn is how long a lane may pass a slot from call to call while other lanes
// wait. It is several times the cost of starting an instance, so that a full
// pool does not spend its time replacing them.
const turn = 50 * time.Millisecond

// A pool hands out slots. Callers wait in order within a lane, and lanes take turns.
type pool struct {
	policy
	closing context.Context

	mu           sync.Mutex
	lanes        map[laneKey]*lane
	queue        list.List // of *lane: those with waiters, next first
	idle         list.List // of *slot, longest unused first
	slots        int
	busyByTenant map[string]int
	busyByFamily map[string]int
	busyByPair   map[pair]int
	reaper       *time.Timer // set while it is due to fire
}

type laneKey struct {
	plugin *Plugin
	tenant string
}

type pair struct{ family, tenant string }

func (k laneKey) pair() pair { return pair{k.plugin.family, k.tenant} }

// A lane is the set of calls that may share instances.
type lane struct {
	laneKey
	slots   int
	idle    []*slot       // longest unused first
	waiters list.List     // of chan *slot
	queued  *list.Element // in pool.queue
}

// A slot is the right to run one instance.
type slot struct {
	// instance is nil until the slot's holder starts one.
	instance *instance

	lane   *lane
	since  time.Time     // when it last became busy or idle
	idling *list.Element // in pool.idle
}

func newPool(closing context.Context, policy policy) *pool {
	return &pool{
		policy: policy, closing: closing, lanes: make(map[laneKey]*lane),
		busyByTenant: make(map[string]int), busyByFamily: make(map[string]int), busyByPair: make(map[pair]int),
	}
}

// acquire waits for a slot, which the caller must release.
func (p *pool) acquire(ctx context.Context, key laneKey) (*slot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	l := p.lanes[key]
	if l == nil {
		l = &lane{laneKey: key}
		p.lanes[key] = l
	}
	// This overtakes nobody: whoever could be served has been.
	if s := p.take(l); s != nil {
		p.mu.Unlock()
		return s, nil
	}
	granted := make(chan *slot, 1)
	waiter := l.waiters.PushBack(granted)
	if l.queued == nil {
		l.queued = p.queue.PushBack(l)
	}
	p.mu.Unlock()

	var err error
	select {
	case s := <-granted:
		return s, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.closing.Done():
		err = errClosed
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case s := <-granted:
		p.put(s)
	default:
		l.waiters.Remove(waiter)
		p.tidy(l)
	}
	return nil, err
}

func (p *pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.put(s)
}

// drain closes the idle instances of a program.
func (p *pool) drain(prog *program) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for e := p.idle.Front(); e != nil; {
		s := e.Value.(*slot)
		if e = e.Next(); s.lane.plugin.module.program == prog {
			p.evict(s)
		}
	}
	if p.idle.Len() == 0 && p.reaper != nil && p.reaper.Stop() {
		p.reaper = nil
	}
}

// reap evicts what has been idle for too long.
func (p *pool) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reaper = nil
	for p.idle.Len() > 0 {
		if left := p.idleLife - time.Since(p.idle.Front().Value.(*slot).since); left > 0 {
			p.reaper = time.AfterFunc(left, p.reap)
			return
		}
		p.evictOldest()
	}
}

// The methods below need p.mu.

func (p *pool) allBusy() bool { return p.slots == p.capacity && p.idle.Len() == 0 }

// take returns a slot for the lane, or nil if it must wait.
func (p *pool) take(l *lane) *slot {
	if p.allBusy() || p.busyByPair[l.pair()] >= p.perPair ||
		p.busyByTenant[l.tenant] >= p.share || p.busyByFamily[l.plugin.family] >= p.share {
		return nil
	}
	var s *slot
	if last := len(l.idle) - 1; last >= 0 {
		// The most recently used, so that spare ones age out.
		s, l.idle[last], l.idle = l.idle[last], nil, l.idle[:last]
		p.idle.Remove(s.idling)
	} else {
		if p.slots == p.capacity {
			p.evictOldest()
		}
		s = &slot{lane: l}
		l.slots++
		p.slots++
	}
	s.since = time.Now()
	p.countBusy(l, +1)
	return s
}

// put takes a slot back, and serves whoever can now be served.
func (p *pool) put(s *slot) {
	l, now := s.lane, time.Now()
	reusable := s.instance != nil && (p.permanent || s.instance.err() == nil)
	if reusable && l.waiters.Len() > 0 && now.Sub(s.since) < turn {
		p.give(s)
		return
	}

	p.countBusy(l, -1)
	if reusable {
		s.since, s.idling = now, p.idle.PushBack(s)
		l.idle = append(l.idle, s)
		if p.reaper == nil && p.idleLife > 0 {
			p.reaper = time.AfterFunc(p.idleLife, p.reap)
		}
	} else {
		p.discard(s)
	}

	// A lane that is served goes to the back, where the loop meets it again.
	for e := p.queue.Front(); e != nil && !p.allBusy(); {
		l, next := e.Value.(*lane), e.Next()
		if s := p.take(l); s != nil {
			p.queue.MoveToBack(e)
			p.give(s)
			if next == nil {
				next = l.queued
			}
		}
		e = next
	}
}

// give hands a slot to the first waiter in its lane.
func (p *pool) give(s *slot) {
	l := s.lane
	l.waiters.Remove(l.waiters.Front()).(chan *slot) <- s
	p.tidy(l)
}

func (p *pool) evictOldest() { p.evict(p.idle.Front().Value.(*slot)) }

// evict takes the longest unused slot of its lane.
func (p *pool) evict(s *slot) {
	p.idle.Remove(s.idling)
	s.lane.idle[0], s.lane.idle = nil, s.lane.idle[1:]
	p.discard(s)
}

func (p *pool) discard(s *slot) {
	if s.instance != nil {
		s.instance.close()
	}
	s.lane.slots--
	p.slots--
	p.tidy(s.lane)
}

// tidy forgets a lane as far as it is no longer in use.
func (p *pool) tidy(l *lane) {
	if l.waiters.Len() > 0 {
		return
	}
	if l.queued != nil {
		p.queue.Remove(l.queued)
		l.queued = nil
	}
	if l.slots == 0 {
		delete(p.lanes, l.laneKey)
	}
}

func (p *pool) countBusy(l *lane, delta int) {
	count(p.busyByTenant, l.tenant, delta)
	count(p.busyByFamily, l.plugin.family, delta)
	count(p.busyByPair, l.pair(), delta)
}

func count[K comparable](counts map[K]int, key K, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}
