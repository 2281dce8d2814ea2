package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/host/internal/run"
)

// An Unfinished is a run as its next owner finds it.
type Unfinished struct {
	Head    run.Head
	Version uint64
}

// Unfinished reads the head of every run that is not final or owes something, and no other,
// oldest first in each tenant. It sets a damaged one aside, and goes on.
func (s *Store) Unfinished(ctx context.Context) ([]Unfinished, error) {
	var runs []Unfinished
	for index, err := range s.scan(ctx, under(activePrefix)) {
		if err != nil {
			return nil, err
		}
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
			if len(heads) > 0 && bytes.Equal(heads[0].Key, key) {
				u.Version, err = heads[0].Version, s.decode(ctx, heads[0], &u.Head)
				heads = heads[1:]
			} else {
				err = errDamaged(key, "is missing")
			}
			switch {
			case isDamage(err):
				tenant, id := splitActive(index[i].Key)
				s.SetAside(tenant, id, err)
			case err != nil:
				return nil, err
			case !u.Head.State.Final() || u.Head.Owes():
				runs = append(runs, u)
			}
		}
	}
	return runs, nil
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
