package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/host/internal/run"
)

// An Unfinished is a run as its next owner finds it.
type Unfinished struct {
	State   run.State
	Version uint64
}

// Unfinished reads every run that is not final, and no other, oldest first in
// each tenant. It sets a damaged one aside, and goes on.
func (s *Store) Unfinished(ctx context.Context) ([]Unfinished, error) {
	var runs []Unfinished
	for page, err := range s.scan(ctx, under(activePrefix)) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			tenant, id, _ := strings.Cut(string(entry.Key[len(activePrefix):]), "/")
			switch u, err := s.replay(ctx, tenant, id); {
			case isDamage(err):
				s.SetAside(tenant, id, err)
			case err != nil:
				return nil, err
			case !u.State.State.Final():
				runs = append(runs, u)
			}
		}
	}
	return runs, nil
}

func (s *Store) replay(ctx context.Context, tenant, id string) (u Unfinished, err error) {
	var head run.Head
	key := headKey(tenant, id)
	if u.Version, err = s.load(ctx, key, &head); err != nil {
		return u, err
	}
	if u.Version == 0 {
		return u, errDamaged(key, "is missing")
	}
	var events []run.Event
	for e, err := range s.Events(ctx, id, 0, head.Offset) {
		if err != nil {
			return u, err
		}
		events = append(events, e)
	}
	// An old head is authentic too. Only the events after it give it away.
	later := under("e/" + id + "/")
	later.Start, later.Limit = logKey(id, head.Offset+1), 1
	for _, err := range s.scan(ctx, later) {
		if err == nil {
			err = errDamaged(key, "is older than its events")
		}
		return u, err
	}
	if u.State, err = run.Replay(head, events); err != nil {
		return u, errDamaged(key, fmt.Sprintf("cannot be replayed (%v)", err))
	}
	return u, nil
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
