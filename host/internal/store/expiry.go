package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// One commit removes about this much of runs' payloads at most, so that the
// admissions which share its sync are not held up.
const (
	purgeKeys  = 256
	purgeBytes = 1 << 20
)

// A Tree is the heads of a submitted run and all below it, the root first.
type Tree struct {
	Heads    []run.Head
	versions []uint64
}

// Tree reads a run and those below it. It returns nil if the tenant has no such run, or no longer has.
func (s *Store) Tree(ctx context.Context, tenant, id string) (*Tree, error) {
	t, parents := new(Tree), map[string]string{}
	for ids := []string{id}; len(ids) > 0; ids = ids[1:] {
		var h run.Head
		key := headKey(tenant, ids[0])
		version, err := s.load(ctx, key, &h)
		if err == nil && version == 0 {
			if len(t.Heads) == 0 {
				return nil, nil
			}
			err = errDamaged(key, "is missing")
		}
		if err = s.unlessGone(ctx, id, err); api.CodeOf(err) == api.CodeRunExpired {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if len(t.Heads) > 0 && h.Parent != parents[h.ID] {
			return nil, errDamaged(key, "is listed under a run that is not its parent")
		}
		t.Heads, t.versions = append(t.Heads, h), append(t.versions, version)
		for page, err := range s.scan(ctx, under(childPrefix(tenant, h.ID))) {
			if err != nil {
				return nil, err
			}
			for _, entry := range page {
				child := idOf(entry.Key)
				ids, parents[child] = append(ids, child), h.ID
			}
		}
	}
	return t, nil
}

// Bury puts tombstones in place of a tree's heads, all in one commit, and then
// removes the payloads. It is ErrConflict if a head has changed since it was
// read. The bindings stay, so no key is ever free again.
//
// No owner's write can follow it, since each checks the version of a head. If
// it is cut short after its first commit, [Store.Purge] finishes it.
func (s *Store) Bury(ctx context.Context, t *Tree, by string) error {
	d, now := draft{store: s}, time.Now().UnixMicro()
	var payload payloadBatch
	for i := range t.Heads {
		h := &t.Heads[i]
		d.check(headKey(h.Tenant, h.ID), t.versions[i])
		d.put(tombstoneKey(h.ID), &RunTombstone{Tenant: h.Tenant, Subject: h.Subject, Agent: h.Agent, Thread: h.ThreadID(), By: by, At: now})
		d.unmark(string(headKey(h.Tenant, h.ID)))
		s.eachIndexKey(&h.Origin, d.unmark)
		if err := payload.add(ctx, s, h.Tenant, h.ID); err != nil {
			return err
		}
		if payload.full {
			d.mark(purgePrefix + h.RootID() + "/" + h.ID)
		}
	}
	d.txn.Deletes = append(d.txn.Deletes, payload.keys...)
	if sizeOf(d.txn) > s.limits.MaxBatch {
		return api.Errorf(api.CodeTooLarge, "the tree has %d runs, more than this ledger can remove in one commit", len(t.Heads))
	}
	if _, err := d.commit(); err != nil || !payload.full {
		return err
	}
	_, err := s.Purge(ctx, t.Heads[0].ID)
	return err
}

// Purge removes the payloads that are left of one buried tree, or of all if
// root is empty. It reports whether it found any.
func (s *Store) Purge(ctx context.Context, root string) (found bool, _ error) {
	prefix := purgePrefix
	if root != "" {
		prefix += root + "/"
	}
	for page, err := range s.scan(ctx, under(prefix)) {
		if err != nil {
			return found, err
		}
		for _, entry := range page {
			if err := s.purgeRun(ctx, entry.Key); err != nil {
				return found, err
			}
			found = true
		}
	}
	return found, nil
}

func (s *Store) purgeRun(ctx context.Context, mark []byte) error {
	// The mark is not authenticated, so it takes the tombstone's word.
	id := idOf(mark)
	gone, err := s.Tombstone(ctx, id)
	if err != nil {
		return err
	}
	for {
		var payload payloadBatch
		if gone != nil {
			if err := payload.add(ctx, s, gone.Tenant, id); err != nil {
				return err
			}
		}
		if !payload.full {
			payload.keys = append(payload.keys, mark)
		}
		if _, err := s.commit(abi.Txn{Deletes: payload.keys}); err != nil || !payload.full {
			return err
		}
	}
}

// A payloadBatch is the keys of the events and chunks that one commit removes.
type payloadBatch struct {
	keys [][]byte
	size int
	// full: some may have been left out.
	full bool
}

// add goes by prefix and not by pointer, so it finds the chunks of a commit that never landed too.
func (b *payloadBatch) add(ctx context.Context, s *Store, tenant, id string) error {
	events := "e/" + id + "/"
	for _, prefix := range []string{events, chunkPrefix + events, chunkPrefix + string(headKey(tenant, id)) + "/"} {
		if b.full {
			break
		}
		r := under(prefix)
		if strings.HasPrefix(prefix, chunkPrefix) {
			r.Limit = maxTxnValues
		}
		for page, err := range s.scan(ctx, r) {
			if err != nil {
				return err
			}
			for _, entry := range page {
				if b.full = len(b.keys) == purgeKeys || b.size >= purgeBytes; b.full {
					return nil
				}
				b.keys, b.size = append(b.keys, entry.Key), b.size+len(entry.Value)
			}
		}
	}
	return nil
}

// Tombstone returns nil unless the run has been buried. It may be any tenant's.
func (s *Store) Tombstone(ctx context.Context, id string) (*RunTombstone, error) {
	if len(id) != run.IDLength {
		return nil, nil
	}
	return loadIfAny[RunTombstone](ctx, s, tombstoneKey(id))
}

// Err is the answer to any request for the run.
func (t *RunTombstone) Err(id string) error {
	what := "was deleted"
	if t.By == "" {
		what = "has expired"
	}
	return &api.Error{Code: api.CodeRunExpired, RunID: id, Message: id + " ended and " + what +
		", so its result is gone; its key will not run again, and only a request with a new key does the work anew"}
}

// Gone returns run_expired if the run has been buried.
func (s *Store) Gone(ctx context.Context, id string) error {
	t, err := s.Tombstone(ctx, id)
	if t == nil {
		return err
	}
	return t.Err(id)
}

// unlessGone tells a run that was buried under its reader from one that is damaged.
func (s *Store) unlessGone(ctx context.Context, id string, err error) error {
	if !isDamage(err) {
		return err
	}
	return cmp.Or(s.Gone(ctx, id), err)
}

// Scrub has the ledger drop its own copies of what was deleted, if it has a way to.
func (s *Store) Scrub(ctx context.Context) error {
	scrubber, ok := s.ledger.(interface{ Scrub(context.Context) error })
	if !ok {
		return nil
	}
	return s.read(ctx, func() error { return scrubber.Scrub(ctx) })
}
