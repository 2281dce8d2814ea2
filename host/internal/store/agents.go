package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/tinylib/msgp/msgp"
)

// SaveFork stores a new fork. It is ErrConflict if the name is taken or sealed,
// an agent in the lineage is sealed, or the thread, if any, is not as it was read.
func (s *Store) SaveFork(f Fork, history *Thread) error {
	d, key := draft{store: s, err: s.Err()}, forkKey(f.Tenant, f.Name)
	d.check(key, 0)
	d.check(addedKey(f.Tenant, f.Name), 0)
	d.checkUnsealed(f.Tenant, f.Name, f.Lineage)
	if history != nil {
		d.check(threadKey(history.Tenant, history.ID), history.Version)
	}
	d.put(key, &f)
	return d.publish(Topic{Agents, f.Tenant})
}

// SaveAdded stores an agent of one tenant, in place of any of that name. It is ErrConflict if the name is a fork's, or sealed,
// or if another host changes the tenant's agents meanwhile.
func (s *Store) SaveAdded(a AddedAgent) error {
	d := s.draftOnce(Topic{Agents, a.Tenant})
	d.err = cmp.Or(d.err, s.Err())
	d.check(forkKey(a.Tenant, a.Name), 0)
	d.checkUnsealed(a.Tenant, a.Name, nil)
	d.put(addedKey(a.Tenant, a.Name), &a)
	_, err := d.commit()
	return err
}

// DeleteAdded undoes [Store.SaveAdded].
func (s *Store) DeleteAdded(tenant, name string) error {
	d := s.draftOnce(Topic{Agents, tenant})
	d.unmark(string(addedKey(tenant, name)))
	_, err := d.commit()
	return err
}

// SaveSeal stores a seal. If the agent has one already, that one stays.
func (s *Store) SaveSeal(seal Seal) error {
	return s.saveFirst(sealKey(seal.Tenant, seal.Agent), &seal, Topic{Agents, seal.Tenant})
}

// Added reads a tenant's added agents, or every tenant's if that is empty.
func (s *Store) Added(ctx context.Context, tenant string) ([]AddedAgent, error) {
	return loadAll[AddedAgent](ctx, s, ofTenant(addedPrefix, tenant))
}

// Forks is [Store.Added] for forks.
func (s *Store) Forks(ctx context.Context, tenant string) ([]Fork, error) {
	return loadAll[Fork](ctx, s, ofTenant(forkPrefix, tenant))
}

// Seals is [Store.Added] for seals.
func (s *Store) Seals(ctx context.Context, tenant string) ([]Seal, error) {
	return loadAll[Seal](ctx, s, ofTenant(sealPrefix, tenant))
}

func ofTenant(prefix, tenant string) string {
	if tenant == "" {
		return prefix
	}
	return prefix + tenant + "/"
}

// checkUnsealed makes the transaction depend on no seal of the agent or its ancestry.
func (d *draft) checkUnsealed(tenant, agent string, ancestry []string) {
	for _, name := range append([]string{agent}, ancestry...) {
		d.checkOnce(sealKey(tenant, name), 0)
	}
}

// saveFirst stores a record unless its key has one.
func (s *Store) saveFirst(key []byte, record msgp.MarshalSizer, topic Topic) error {
	d := draft{store: s, err: s.Err()}
	d.check(key, 0)
	d.put(key, record)
	if err := d.publish(topic); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

func loadAll[T any, P record[T]](ctx context.Context, s *Store, prefix string) ([]T, error) {
	var all []T
	for page, err := range s.scan(ctx, under(prefix)) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			var one T
			if err := s.decode(ctx, entry, P(&one)); err != nil {
				return nil, err
			}
			all = append(all, one)
		}
	}
	return all, nil
}
