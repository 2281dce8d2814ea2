package store

import (
	"context"
	"errors"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/run"
)

// SavePolicy stores a policy under its fingerprint, unless it is there intact.
func (s *Store) SavePolicy(ctx context.Context, fingerprint string, p *run.Policy) error {
	if _, err := s.Policy(ctx, fingerprint); !isDamage(err) {
		return err
	}
	return s.save(policyKey(fingerprint), p)
}

// Policy reads the policy that a run is pinned to.
func (s *Store) Policy(ctx context.Context, fingerprint string) (*run.Policy, error) {
	p := new(run.Policy)
	return p, s.loadRequired(ctx, policyKey(fingerprint), p)
}

// SaveFork stores a new fork. It is ErrConflict if the name is taken or
// sealed, or an agent in the lineage is sealed.
func (s *Store) SaveFork(f Fork) error {
	key := forkKey(f.Tenant, f.Name)
	return s.save(key, &f, append(unsealed(f.Tenant, f.Name, f.Lineage), abi.Check{Key: key})...)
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

// unsealed returns checks that hold while neither the agent nor its lineage is sealed.
func unsealed(tenant, agent string, lineage []string) []abi.Check {
	checks := []abi.Check{{Key: sealKey(tenant, agent)}}
	for _, ancestor := range lineage {
		checks = append(checks, abi.Check{Key: sealKey(tenant, ancestor)})
	}
	return checks
}

func (s *Store) save(key []byte, record msgp.MarshalSizer, checks ...abi.Check) error {
	d := draft{store: s, txn: abi.Txn{Checks: checks}, err: s.Err()}
	d.put(key, record)
	_, err := d.commit()
	return err
}

func loadAll[T any, P interface {
	*T
	msgp.Unmarshaler
}](ctx context.Context, s *Store, prefix string) ([]T, error) {
	var all []T
	for page, err := range s.scan(ctx, under(prefix)) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			var record T
			if err := s.decode(ctx, entry, P(&record)); err != nil {
				return nil, err
			}
			all = append(all, record)
		}
	}
	return all, nil
}
