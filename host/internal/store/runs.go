package store

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A Commit is what one step of a run wrote.
type Commit struct {
	Head   run.Head
	Events []run.Event
	// Err is all that a watch gets if the run can no longer be read.
	Err error
}

// A Write is one run's part of a transaction.
type Write struct {
	*Commit
	// Version is that of the head which the owner last wrote or read, and 0 for
	// a new run. Any other write to the head fences the owner out.
	Version uint64
	// Unsealed: neither the run's agent nor its ancestry may be sealed.
	Unsealed bool
	// Policy is the one that the run is pinned to.
	Policy *run.Policy
	// Term is the owner's, which must not have ended.
	Term Term
}

// A Claim is what a submitted run's first commit takes for it.
type Claim struct {
	Binding Binding
	// Thread counts the run already. It is nil if the run has none.
	Thread *Thread
	// Term is the one in which the host judged the request, and will own the run.
	Term Term
}

// SaveRuns commits a step of each run and the claim, if any, all or none. It
// returns the new version of the heads, or ErrConflict. Watchers hear of it
// only once it is durable.
func (s *Store) SaveRuns(writes []Write, claim *Claim) (version uint64, err error) {
	d := draft{store: s}
	var policies []string
	for _, w := range writes {
		d.addRun(w)
		if pin := w.Head.Policy; w.Version == 0 && !slices.Contains(policies, pin) && !s.hasPolicy(pin) {
			d.put(policyKey(pin), w.Policy)
			policies = append(policies, pin)
		}
	}
	if claim != nil {
		d.bind(&claim.Binding)
		if claim.Thread != nil {
			d.addThread(claim.Thread)
		}
	}
	if version, err = d.commit(); err != nil {
		return 0, err
	}
	for _, pin := range policies {
		s.policies.Store(pin, true)
	}
	for _, w := range writes {
		s.watchers.notify(w.Commit)
	}
	return version, nil
}

func (d *draft) addRun(w Write) {
	h := &w.Head
	key := headKey(h.Tenant, h.ID)
	d.check(key, w.Version)
	d.within(w.Term)
	// The events come first, since nobody ever overwrites them.
	d.put(logKey(h.ID, h.Offset), &run.Log{Events: w.Events, Owner: h.Owner})
	d.put(key, h)
	if w.Unsealed {
		d.checkUnsealed(h.Tenant, h.Agent, h.Ancestry())
	}
	isNew := w.Version == 0
	if isNew {
		d.store.eachIndexKey(&h.Origin, d.mark)
	}
	listUntil := func(key, value string, done bool) {
		if done {
			d.unmark(key)
		} else if isNew {
			d.label(key, value)
		}
	}
	listUntil(activeKey(&h.Origin), h.Owner, !h.NeedsOwner())
	if h.Thread != "" {
		listUntil(openPrefix(h.Tenant, h.Thread)+ordered(h.Seq, h.ID), "", h.State.Final())
	}
}

// eachIndexKey gives the index entries that stay after a run has ended.
func (s *Store) eachIndexKey(o *run.Origin, f func(key string)) {
	f(s.subjectPrefix("s", o.Tenant, o.Subject) + o.ID)
	if o.Tracked {
		f(s.pendingPrefix(o.Tenant, o.Subject, o.Agent) + o.ID)
	}
	if o.Parent != "" {
		f(childPrefix(o.Tenant, o.Parent) + o.ID)
	}
	if o.Thread != "" {
		f(turnPrefix(o.Tenant, o.Thread) + ordered(o.Seq, o.ID))
	}
}

// hasPolicy reports false if it cannot tell, since writing a policy again does no harm.
func (s *Store) hasPolicy(fingerprint string) bool {
	if _, known := s.policies.Load(fingerprint); known {
		return true
	}
	_, err := s.Policy(s.ctx, fingerprint)
	if err == nil {
		s.policies.Store(fingerprint, true)
	}
	return err == nil
}

// Policy reads the policy that a run is pinned to.
func (s *Store) Policy(ctx context.Context, fingerprint string) (*run.Policy, error) {
	p := new(run.Policy)
	return p, s.loadRequired(ctx, policyKey(fingerprint), p)
}

// Collect takes a tracked run off its client's pending list.
func (s *Store) Collect(tenant, subject, agent, id string) error {
	_, err := s.commit(abi.Txn{Deletes: [][]byte{[]byte(s.pendingPrefix(tenant, subject, agent) + id)}})
	return err
}

// Head reads a run's head. It returns nil if the tenant has no such run, or no longer has.
func (s *Store) Head(ctx context.Context, tenant, id string) (*run.Head, error) {
	if len(id) != run.IDLength {
		return nil, nil
	}
	if ok, err := s.mayAskFor(ctx, tenant, headPrefix(tenant), id); !ok {
		return nil, err
	}
	h, key := new(run.Head), headKey(tenant, id)
	if err := s.asideError(key); err != nil {
		return nil, err
	}
	if version, err := s.load(ctx, key, h); err != nil || version == 0 {
		if err = s.unlessGone(ctx, id, err); api.CodeOf(err) == api.CodeRunExpired {
			err = nil
		}
		return nil, err
	}
	return h, nil
}

// LastEvents reads those of the commit that wrote a head. For a run that has just ended, they are often all that its result needs.
func (s *Store) LastEvents(ctx context.Context, h *run.Head) ([]run.Event, error) {
	var log run.Log
	err := s.loadRequired(ctx, logKey(h.ID, h.Offset), &log)
	return log.Events, s.unlessGone(ctx, h.ID, err)
}

// Events yields a run's events after one offset, up to and including another
// that its head has reached. An error ends it.
func (s *Store) Events(ctx context.Context, id string, after, upTo int64) iter.Seq2[run.Event, error] {
	return func(yield func(run.Event, error) bool) {
		if after >= upTo {
			return
		}
		next := after + 1
		r := under("e/" + id + "/")
		r.Start, r.Limit = logKey(id, next), int(min(upTo-after, scanLimit))
	scan:
		for page, err := range s.scan(ctx, r) {
			if err != nil {
				yield(run.Event{}, err)
				return
			}
			for _, entry := range page {
				var log run.Log
				if err := s.decode(ctx, entry, &log); err != nil {
					yield(run.Event{}, s.unlessGone(ctx, id, err))
					return
				}
				for _, e := range log.Events {
					switch {
					case e.Offset < next:
						continue
					case e.Offset > next:
						break scan
					case !yield(e, nil) || next == upTo:
						return
					}
					next++
				}
			}
		}
		yield(run.Event{}, s.unlessGone(ctx, id, errDamaged([]byte("e/"+id), fmt.Sprintf("lacks event %d", next))))
	}
}
