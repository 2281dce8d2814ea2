// Package seal keeps the set of retired agents in three places: in memory,
// where it takes effect; in the ledger, where every commit checks it; and in a
// file, which outlives a ledger put back from a backup.
package seal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/anchor"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Dir is where the seal file lives.
type Dir = anchor.Dir

// A Set is every tenant's seals. It is safe for concurrent use.
type Set struct {
	dir   Dir
	store *store.Store
	// writing orders the rewrites of the file.
	writing sync.Mutex

	mu      sync.RWMutex
	ordered []*entry
	closed  map[agent]*entry
	// unshared has those that this host made, and the ledger has yet to confirm.
	unshared map[*entry]store.Seal
}

type agent struct{ tenant, name string }

type entry struct {
	seal store.Seal
	// durable: both the file and the ledger have confirmed it.
	durable bool
}

// Load reads the seals from the file and the ledger, and gives each what the other lacks.
func Load(ctx context.Context, dir Dir, st *store.Store) (*Set, error) {
	inFile, err := readFile(dir)
	if err != nil {
		return nil, err
	}
	inLedger, err := st.Seals(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("reading the ledger's seals: %w", err)
	}
	s := &Set{dir: dir, store: st, closed: map[agent]*entry{}, unshared: map[*entry]store.Seal{}}
	for _, seal := range slices.Concat(inFile, inLedger) {
		if err := checkNames(seal); err != nil {
			return nil, fmt.Errorf("a seal in the ledger: %w", err)
		}
		s.close(seal).durable = true
	}
	if len(s.ordered) == 0 {
		return s, nil
	}
	// The file is written even if it lacks nothing: the host before may have
	// died, or seen a sync fail, before the file was durable.
	if err := s.writeFile(); err != nil {
		return nil, err
	}
	known := map[agent]bool{}
	for _, seal := range inLedger {
		known[agent{seal.Tenant, seal.Agent}] = true
	}
	for _, seal := range inFile {
		if !known[agent{seal.Tenant, seal.Agent}] {
			if err := s.writeLedger(ctx, seal); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// Find returns the seal that closes an agent: its own, or the nearest in its lineage.
func (s *Set) Find(tenant, name string, lineage []string) (store.Seal, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := s.closed[agent{tenant, name}]
	for i := 0; e == nil && i < len(lineage); i++ {
		e = s.closed[agent{tenant, lineage[i]}]
	}
	if e == nil {
		return store.Seal{}, false
	}
	return e.seal, true
}

// Add closes an agent at once, then makes that durable. After an error the
// agent stays closed in this process, and calling again writes again. If the
// agent has a seal already, that one is kept.
func (s *Set) Add(ctx context.Context, seal store.Seal) error {
	if err := checkNames(seal); err != nil {
		return api.Errorf(api.CodeInvalidRequest, "%v", err)
	}
	// A shared ledger is tried first, so that no host shows a seal while another still admits.
	if s.store.Shared() && s.writeLedger(ctx, seal) == nil {
		_ = s.Refresh(ctx, seal.Tenant) // the rest makes up for a failure
	}
	s.mu.Lock()
	e := s.close(seal)
	durable := e.durable
	if seal = e.seal; !durable {
		s.unshared[e] = seal
	}
	s.mu.Unlock()
	if durable {
		return nil
	}

	// Either copy is enough to keep the agent closed, so neither waits on the other's success.
	if err := cmp.Or(s.writeFile(), s.share(ctx, e, seal)); err != nil {
		cause := err.Error()
		if coded, ok := errors.AsType[*api.Error](err); ok {
			cause = coded.Message
		}
		return api.Errorf(api.CodeStorageFailed, "agent %q is closed until this host stops, but its seal is not yet durable, so seal it again: %s", seal.Agent, cause)
	}
	s.mu.Lock()
	e.durable = true
	s.mu.Unlock()
	return nil
}

func (s *Set) close(seal store.Seal) *entry {
	key := agent{seal.Tenant, seal.Agent}
	if s.closed[key] == nil {
		s.closed[key] = &entry{seal: seal}
		s.ordered = append(s.ordered, s.closed[key])
	}
	return s.closed[key]
}

func (s *Set) writeFile() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.RLock()
	var seals []store.Seal
	for _, e := range s.ordered {
		seals = append(seals, e.seal)
	}
	s.mu.RUnlock()
	return anchor.Write(s.dir, FileName, linesOf(seals))
}

func (s *Set) writeLedger(ctx context.Context, seal store.Seal) error {
	// A caller who hangs up must not leave the seal half made.
	return s.store.Do(context.WithoutCancel(ctx), func() error { return s.store.SaveSeal(seal) })
}
