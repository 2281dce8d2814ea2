package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// An Unfinished is a run as its next owner finds it.
type Unfinished struct {
	Head    run.Head
	Version uint64
}

// Unfinished reads the head of every run that is not final or owes something, and no other,
// oldest first in each tenant. It sets a damaged one aside, and goes on.
func (s *Store) Unfinished(ctx context.Context) (runs []Unfinished, _ error) {
	for page, err := range s.unfinished(ctx, "", func(string) bool { return true }) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, page...)
	}
	return runs, nil
}

// Orphans yields, a page at a time, those of them whose owner is none of the members. An error ends it.
func (s *Store) Orphans(ctx context.Context, members Members) iter.Seq2[[]Unfinished, error] {
	return s.unfinished(ctx, "", func(owner string) bool { return !members.Has(owner) })
}

// UnfinishedIn is [Store.Orphans] for one tenant's, whoever owns them.
func (s *Store) UnfinishedIn(ctx context.Context, tenant string) iter.Seq2[[]Unfinished, error] {
	return s.unfinished(ctx, tenant, func(string) bool { return true })
}

func (s *Store) unfinished(ctx context.Context, tenant string, ownedBy func(string) bool) iter.Seq2[[]Unfinished, error] {
	return func(yield func([]Unfinished, error) bool) {
		for index, err := range s.scan(ctx, under(ofTenant(activePrefix, tenant))) {
			var runs []Unfinished
			if err == nil {
				runs, err = s.readActive(ctx, slices.DeleteFunc(slices.Clone(index), func(e abi.Entry) bool { return !ownedBy(string(e.Value)) }))
			}
			if !yield(runs, err) || err != nil {
				return
			}
		}
	}
}

func (s *Store) readActive(ctx context.Context, index []abi.Entry) (runs []Unfinished, _ error) {
	keys := make([][]byte, len(index))
	for i, entry := range index {
		keys[i] = headKey(splitActive(entry.Key))
	}
	heads, err := s.get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		var u Unfinished
		tenant, id := splitActive(index[i].Key)
		if len(heads) > 0 && bytes.Equal(heads[0].Key, key) {
			u.Version, err = heads[0].Version, s.decode(ctx, heads[0], &u.Head)
			heads = heads[1:]
		} else {
			err = errDamaged(key, "is missing")
		}
		// Another host may have finished the run and deleted it, since the index was read.
		switch err = s.unlessGone(ctx, id, err); {
		case isDamage(err):
			s.SetAside(tenant, id, err)
		case api.CodeOf(err) == api.CodeRunExpired:
		case err != nil:
			return nil, err
		case u.Head.NeedsOwner():
			runs = append(runs, u)
		}
	}
	return runs, nil
}

// Unfinished returns those of a tree's runs that need an owner, each after its parent. A nil tree has none.
func (t *Tree) Unfinished() (runs []Unfinished) {
	for i := 0; t != nil && i < len(t.Heads); i++ {
		if t.Heads[i].NeedsOwner() {
			runs = append(runs, Unfinished{t.Heads[i], t.versions[i]})
		}
	}
	return runs
}

// TakeOver makes a host the owner of runs, all or none, under a higher fence. It is ErrConflict
// if one has changed since it was read, or its owner is still a member, or the term has ended.
func (s *Store) TakeOver(term Term, runs []Unfinished) ([]Unfinished, error) {
	d, taken := draft{store: s}, slices.Clone(runs)
	d.within(term)
	for i := range taken {
		h := &taken[i].Head
		if h.Owner == term.Host {
			return nil, ErrConflict
		}
		d.checkOnce(memberKey(h.Owner), 0)
		h.Owner, h.Fence = term.Host, h.Fence+1
		d.check(headKey(h.Tenant, h.ID), taken[i].Version)
		d.put(headKey(h.Tenant, h.ID), h)
		d.label(activeKey(&h.Origin), h.Owner)
	}
	version, err := d.commit()
	if err != nil {
		return nil, err
	}
	for i := range taken {
		taken[i].Version = version
		// A watch may have yet to hear of the last owner's last commit.
		s.watchers.notify(&Commit{Head: taken[i].Head})
	}
	return taken, nil
}

func splitActive(key []byte) (tenant, id string) {
	tenant, id, _ = strings.Cut(string(key[len(activePrefix):]), "/")
	return tenant, id
}

// Replay rebuilds a run from its events. Only the run's owner may call it.
func (s *Store) Replay(ctx context.Context, head run.Head) (run.State, error) {
	// An old head is authentic too. Only the events after it give it away.
	later := under("e/" + head.ID + "/")
	later.Start = logKey(head.ID, head.Offset+1)
	if found, err := s.first(ctx, later); found != nil || err != nil {
		return run.State{}, cmp.Or(err, errDamaged(headKey(head.Tenant, head.ID), "is older than its events"))
	}
	return s.replay(ctx, head)
}

func (s *Store) replay(ctx context.Context, head run.Head) (run.State, error) {
	var events []run.Event
	for e, err := range s.Events(ctx, head.ID, 0, head.Offset) {
		if err != nil {
			return run.State{}, err
		}
		events = append(events, e)
	}
	state, err := run.Replay(head, events)
	if err != nil {
		return state, errDamaged(headKey(head.Tenant, head.ID), fmt.Sprintf("cannot be replayed (%v)", err))
	}
	return state, nil
}

// SetAside makes every read of a damaged run fail with its cause. The run's
// records stay as they are, so its key stays reserved.
func (s *Store) SetAside(tenant, id string, cause error) {
	s.log.Error("a damaged run was set aside", "tenant", tenant, "run", id, "error", cause)
	s.aside.Store(string(headKey(tenant, id)), cause)
}

func (s *Store) asideError(headKey []byte) error {
	if cause, ok := s.aside.Load(string(headKey)); ok {
		return cause.(error)
	}
	return nil
}
