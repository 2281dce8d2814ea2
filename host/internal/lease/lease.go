// Package lease keeps account of one run's leases. A lease is a few moments in
// memory, which each use compares with the clock, so it has no timer. It holds
// no credential.
package lease

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// Limits end a lease: Idle after its last use, and Lifetime after it was taken.
type Limits struct{ Idle, Lifetime time.Duration }

// Within returns limits that are no longer than most. Zero asks for the most.
func (l Limits) Within(most Limits) Limits {
	within := func(asked, most time.Duration) time.Duration {
		if asked == 0 {
			return most
		}
		return min(asked, most)
	}
	return Limits{within(l.Idle, most.Idle), within(l.Lifetime, most.Lifetime)}
}

// Terms say who holds a lease, and on what.
type Terms struct {
	// Tool is empty for the run's provider.
	Tool     string
	Resource api.Resource
	// Secret is the service's, if the resource is one that has a secret. A revocation of either ends the lease.
	Secret api.Resource
}

func (t Terms) restOn(r api.Resource) bool { return r == t.Resource || r == t.Secret }

// A Set is one run's leases. The zero value is empty. It is safe for concurrent use.
type Set struct {
	mu sync.Mutex
	// leases has the last one that was taken on each of its terms.
	leases  []*Lease
	revoked []api.Resource
	closed  bool
}

// A Lease belongs to its set, whose lock it shares.
type Lease struct {
	Terms
	set         *Set
	limits      Limits
	taken, used time.Time
	// calls counts those under way. They keep the lease from being idle.
	calls int
	// revoked stays set when the revocation is lifted.
	revoked bool
}

// Held returns the lease on these terms if it is in force, after narrowing it to
// the limits. If it is not, lapsed says whether there has been one.
func (s *Set) Held(terms Terms, limits Limits) (l *Lease, lapsed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held(terms, limits)
}

func (s *Set) held(terms Terms, limits Limits) (_ *Lease, lapsed bool) {
	for _, l := range s.leases {
		if l.Terms == terms {
			if l.limits = limits.Within(l.limits); l.check() != nil {
				return nil, true
			}
			return l, false
		}
	}
	return nil, false
}

// Take returns the lease on these terms, which is a new one unless one is in force.
func (s *Set) Take(terms Terms, limits Limits) (*Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l, _ := s.held(terms, limits); l != nil {
		return l, nil
	}
	if err := s.allows(terms); err != nil {
		return nil, err
	}
	now := time.Now()
	l := &Lease{Terms: terms, set: s, limits: limits, taken: now, used: now}
	s.leases = append(slices.DeleteFunc(s.leases, func(old *Lease) bool { return old.Terms == terms }), l)
	return l, nil
}

// Allows returns an error if the run can have no lease on these terms.
func (s *Set) Allows(terms Terms) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.allows(terms)
}

func (s *Set) allows(terms Terms) error {
	if s.closed {
		return errors.New("the run has ended")
	}
	if i := slices.IndexFunc(s.revoked, terms.restOn); i >= 0 {
		return fmt.Errorf("%s is revoked for this run", s.revoked[i])
	}
	return nil
}

// SetRevoked gives the set the run's revocations as they now stand, and ends the leases on those.
func (s *Set) SetRevoked(revoked []api.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = revoked
	for _, l := range s.leases {
		l.revoked = l.revoked || slices.ContainsFunc(revoked, l.restOn)
	}
}

// Close ends every lease, and lets none be taken.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, s.leases = true, nil
}

// List describes the leases that are in force, oldest first.
func (s *Set) List(run string) (list []api.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.leases {
		if l.check() == nil {
			list = append(list, api.Lease{
				Run: run, Resource: l.Resource, Tool: l.Tool, InUse: l.calls > 0, TakenAt: l.taken.UTC(),
				ExpiresAt: l.taken.Add(min(l.idleSince().Sub(l.taken)+l.limits.Idle, l.limits.Lifetime)).UTC(), EndsAt: l.taken.Add(l.limits.Lifetime).UTC(),
			})
		}
	}
	return list
}

// Begin admits one call, which [Lease.End] must follow, or says why not.
func (l *Lease) Begin() error {
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	err := l.check()
	if err == nil {
		l.calls++
	}
	return err
}

// End ends a call. On a nil lease it does nothing.
func (l *Lease) End() {
	if l == nil {
		return
	}
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	l.calls, l.used = l.calls-1, time.Now()
}

func (l *Lease) idleSince() time.Time {
	if l.calls > 0 {
		return time.Now()
	}
	return l.used
}

func (l *Lease) check() error {
	switch err := l.set.allows(l.Terms); {
	case err != nil:
		return err
	case l.revoked:
		return errors.New("the lease was revoked; take another")
	case time.Since(l.taken) >= l.limits.Lifetime:
		return fmt.Errorf("the lease has expired at its absolute limit of %v; take another", l.limits.Lifetime)
	case l.calls == 0 && time.Since(l.used) >= l.limits.Idle:
		return fmt.Errorf("the lease has expired at its idle limit of %v; take another", l.limits.Idle)
	}
	return nil
}
