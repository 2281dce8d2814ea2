package seal

import (
	"context"
	"maps"

	"github.com/holdfast/holdfast/host/internal/store"
)

// Refresh closes the agents that other hosts have sealed in a tenant, even if it then fails to write the file.
func (s *Set) Refresh(ctx context.Context, tenant string) error {
	seals, err := s.store.Seals(ctx, tenant)
	var news []*entry
	s.mu.Lock()
	for _, seal := range seals {
		// If two hosts sealed an agent at once, the ledger says which was first.
		if e := s.close(seal); !e.durable || e.seal != seal {
			e.seal, news = seal, append(news, e)
			delete(s.unshared, e)
		}
	}
	s.mu.Unlock()
	if len(news) == 0 {
		return err
	}
	if err := s.writeFile(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range news {
		e.durable = true
	}
	return nil
}

// Publish gives the ledger the seals that so far are in force only in this host.
func (s *Set) Publish(ctx context.Context) error {
	s.mu.RLock()
	unshared := maps.Clone(s.unshared)
	s.mu.RUnlock()
	for e, seal := range unshared {
		if err := s.share(ctx, e, seal); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) share(ctx context.Context, e *entry, seal store.Seal) error {
	err := s.writeLedger(ctx, seal)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.unshared, e)
	}
	return err
}
