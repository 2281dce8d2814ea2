// Package share divides something that is limited among tenants, so that none gets all of it.
package share

import (
	"container/list"
	"context"
	"sync"
)

// A tenant may hold this many times what it leaves free. So one alone gets three
// quarters, several busy ones tend to equal parts, and some is left for a quiet one.
const greed = 3

// A Pool is safe for concurrent use.
type Pool struct {
	size int64

	mu   sync.Mutex
	used int64
	held map[string]int64
	// lines has the waiters of each tenant that has any, first come first.
	lines map[string]*list.List
}

type waiter struct {
	amount  int64
	granted chan struct{}
}

// New returns a pool of that size. An amount that is larger is given only while nothing else is held.
func New(size int64) *Pool {
	return &Pool{size: size, held: map[string]int64{}, lines: map[string]*list.List{}}
}

// Take gives the tenant an amount, if it may have that now.
func (p *Pool) Take(tenant string, amount int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lines[tenant] == nil && p.take(tenant, amount)
}

// Wait gives the tenant an amount, as soon as it may have that. After an error it has been given nothing.
func (p *Pool) Wait(ctx context.Context, tenant string, amount int64) error {
	p.mu.Lock()
	if p.lines[tenant] == nil {
		if p.take(tenant, amount) {
			p.mu.Unlock()
			return nil
		}
		p.lines[tenant] = list.New()
	}
	line, w := p.lines[tenant], waiter{amount, make(chan struct{})}
	place := line.PushBack(w)
	p.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	default:
		line.Remove(place)
		p.serve(tenant, line)
		return ctx.Err()
	}
}

// Return takes back what a tenant was given.
func (p *Pool) Return(tenant string, amount int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= amount
	if p.held[tenant] -= amount; p.held[tenant] == 0 {
		delete(p.held, tenant)
	}
	for tenant, line := range p.lines {
		p.serve(tenant, line)
	}
}

// Used is how much all tenants hold.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// The methods below need p.mu.

func (p *Pool) take(tenant string, amount int64) bool {
	held, left := p.held[tenant], p.size-p.used-amount
	if p.used > 0 && left < 0 || held > 0 && left < (held+amount+greed-1)/greed {
		return false
	}
	p.used += amount
	p.held[tenant] += amount
	return true
}

func (p *Pool) serve(tenant string, line *list.List) {
	for line.Len() > 0 {
		first := line.Front().Value.(waiter)
		if !p.take(tenant, first.amount) {
			return
		}
		line.Remove(line.Front())
		close(first.granted)
	}
	delete(p.lines, tenant)
}
