package store

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
)

// SaveFork stores a new fork. It is ErrConflict if the name is taken or
// sealed, or an agent in the lineage is sealed.
func (s *Store) SaveFork(f Fork) error {
	d, key := draft{store: s, err: s.Err()}, forkKey(f.Tenant, f.Name)
	d.check(key, 0)
	d.checkUnsealed(f.Tenant, f.Name, f.Lineage)
	d.put(key, &f)
	_, err := d.commit()
	return err
}

// SaveAdded stores an agent of one tenant, in place of any of that name.
func (s *Store) SaveAdded(a AddedAgent) error { return s.save(addedKey(a.Tenant, a.Name), &a) }

// DeleteAdded undoes [Store.SaveAdded].
func (s *Store) DeleteAdded(tenant, name string) error {
	_, err := s.commit(abi.Txn{Deletes: [][]byte{addedKey(tenant, name)}})
	return err
}

// Added reads every tenant's added agents.
func (s *Store) Added(ctx context.Context) ([]AddedAgent, error) {
	return loadAll[AddedAgent](ctx, s, addedPrefix)
}

// SaveSeal stores a seal. If the agent has one already, that one stays.
func (s *Store) SaveSeal(seal Seal) error {
	key := sealKey(seal.Tenant, seal.Agent)
	if err := s.save(key, &seal, abi.Check{Key: key}); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// Forks reads every tenant's forks.
func (s *Store) Forks(ctx context.Context) ([]Fork, error) { return loadAll[Fork](ctx, s, forkPrefix) }

// Seals reads every tenant's seals.
func (s *Store) Seals(ctx context.Context) ([]Seal, error) { return loadAll[Seal](ctx, s, sealPrefix) }

// checkUnsealed makes the transaction depend on no seal of the agent or its ancestry.
func (d *draft) checkUnsealed(tenant, agent string, ancestry []string) {
	for _, name := range append([]string{agent}, ancestry...) {
		key := sealKey(tenant, name)
		if !slices.ContainsFunc(d.txn.Checks, func(c abi.Check) bool { return bytes.Equal(c.Key, key) }) {
			d.check(key, 0)
		}
	}
}

func (s *Store) save(key []byte, record msgp.MarshalSizer, checks ...abi.Check) error {
	d := draft{store: s, txn: abi.Txn{Checks: checks}, err: s.Err()}
	d.put(key, record)
	_, err := d.commit()
	return err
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
