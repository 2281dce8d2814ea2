package store

import (
	"context"
	"fmt"
	"iter"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A Commit is what one step of a run wrote.
type Commit struct {
	Head   run.Head
	Events []run.Event
}

// A Guard is what must hold for a run's commit to take effect.
type Guard struct {
	// Version is that of the head which the owner last wrote or read. Any
	// other write to the head fences the owner out.
	Version uint64
	// Unsealed: no agent in the run's lineage may be sealed.
	Unsealed bool
	// Binding is set for a run's first commit, which also claims its key.
	Binding *Binding
}

// A Write is one run's part of a transaction.
type Write struct {
	*Commit
	Guard
}

// SaveRuns commits a step of each run, all or none, and returns the new version
// of their heads, or ErrConflict. Watchers hear of it only once it is durable.
func (s *Store) SaveRuns(writes ...Write) (version uint64, err error) {
	d := draft{store: s}
	for _, w := range writes {
		d.addRun(w)
	}
	if version, err = d.commit(); err != nil {
		return 0, err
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
	d.put(key, h)
	d.put(logKey(h.ID, h.Offset), &run.Log{Events: w.Events})
	if w.Unsealed {
		d.txn.Checks = append(d.txn.Checks, unsealed(h.Tenant, h.Agent, h.Lineage)...)
	}
	if w.Binding != nil {
		d.bind(w.Binding)
		d.mark(d.store.subjectPrefix("s", h.Tenant, h.Subject) + h.ID)
		if h.Tracked {
			d.mark(d.store.pendingPrefix(h.Tenant, h.Subject, h.Agent) + h.ID)
		}
	}
	if h.State.Final() {
		d.txn.Deletes = append(d.txn.Deletes, []byte(activeKey(&h.Origin)))
	} else if w.Binding != nil {
		d.mark(activeKey(&h.Origin))
	}
}

// Collect takes a tracked run off its client's pending list.
func (s *Store) Collect(tenant, subject, agent, id string) error {
	_, err := s.commit(abi.Txn{Deletes: [][]byte{[]byte(s.pendingPrefix(tenant, subject, agent) + id)}})
	return err
}

// Head reads a run's head. It returns nil if the tenant has no such run.
func (s *Store) Head(ctx context.Context, tenant, id string) (*run.Head, error) {
	if len(id) != run.IDLength {
		return nil, nil
	}
	h, key := new(run.Head), headKey(tenant, id)
	if err := s.asideError(key); err != nil {
		return nil, err
	}
	if version, err := s.load(ctx, key, h); err != nil || version == 0 {
		return nil, err
	}
	return h, nil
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
					yield(run.Event{}, err)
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
		yield(run.Event{}, errDamaged([]byte("e/"+id), fmt.Sprintf("lacks event %d", next)))
	}
}
