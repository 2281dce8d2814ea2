package host

import (
	"context"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Keys is a key service that holds the root key. It wraps the ledger's own keys and
// each tenant's, a few dozen bytes at a time, and is called only at a start, for a
// tenant's first secret, and in a rotation. It must be safe for concurrent use.
// The interface never gains methods.
type Keys interface {
	// Wrap encrypts under the current root key, to at most 1,000 bytes. Unwrap
	// must fail unless it is given the same bound, which is no secret.
	Wrap(ctx context.Context, plain, bound []byte) (wrapped []byte, err error)
	// Unwrap decrypts what Wrap returned, under any root key that is not yet destroyed.
	Unwrap(ctx context.Context, wrapped, bound []byte) (plain []byte, err error)
}

// findRoot comes before anything else is opened, so that the key is masked like any other secret.
func (h *Host) findRoot(cfg config.Config, keys Keys) (store.Root, error) {
	if keys != nil {
		return keys, nil
	}
	// Or a newer form of the key's file would be reported as damage.
	if err := datadir.CheckLayout(cfg.DataDir); err != nil {
		return nil, err
	}
	ring, err := keyring.Find(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	ring.Learn = h.secrets.Add
	h.secrets.Add(ring.Texts()...)
	return ring, nil
}
