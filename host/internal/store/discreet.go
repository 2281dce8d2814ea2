package store

import (
	"bytes"
	"context"

	"github.com/holdfast/holdfast/host/internal/run"
)

// mayAskFor reports whether a key may be made of a prefix and a caller's text, and sent to the ledger.
// Text that holds a secret may go only if the ledger has such a key already, and the host looks for
// that itself. To refuse it outright would let a client hide a run, by making a secret of its id.
func (s *Store) mayAskFor(ctx context.Context, tenant, prefix, text string) (bool, error) {
	if s.HoldsSecret == nil || !s.HoldsSecret(tenant, text) {
		return true, nil
	}
	r, wanted := under(prefix), []byte(prefix+text)
	r.Reverse = true
	for page, err := range s.scan(ctx, r) {
		if err != nil {
			return false, err
		}
		for _, entry := range page {
			if bytes.HasPrefix(entry.Key, wanted) {
				return true, nil
			}
		}
	}
	return false, nil
}

// maySelect is [Store.mayAskFor] for the parts of a selection that come from a caller as they are.
func (s *Store) maySelect(ctx context.Context, sel *Selection) (bool, error) {
	switch {
	case sel.Parent != "":
		return s.mayAskFor(ctx, sel.Tenant, headPrefix(sel.Tenant), sel.Parent)
	case sel.Pending:
		return s.mayAskFor(ctx, sel.Tenant, s.pendingPrefix(sel.Tenant, sel.Subject, ""), sel.Agent+"/")
	}
	return true, nil
}

// TombstoneFor is [Store.Tombstone] for an id that a tenant's caller gave.
func (s *Store) TombstoneFor(ctx context.Context, tenant, id string) (*RunTombstone, error) {
	if len(id) != run.IDLength {
		return nil, nil
	}
	if ok, err := s.mayAskFor(ctx, tenant, string(tombstoneKey("")), id); !ok {
		return nil, err
	}
	return s.Tombstone(ctx, id)
}
