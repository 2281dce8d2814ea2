package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// errUnrelated stops a mistake that has no undo: another store's seals and shreds would hold in this one for good.
var errUnrelated = errors.New("the backup is of another store than the one in the data directory; check the file, or restore it into an empty data_dir")

// errShut keeps a wrong key, or a key service that is down, from passing for damage, after which withdrawn secrets come back.
var errShut = errors.New("the root key opens the backup, and does not open the ledger that it would replace; " +
	"give that ledger's key as the present one and the backup's as HOLDFAST_OLD_KEY, or if it is lost, move that ledger away")

// A watchedRoot notes whether it has failed to unwrap.
type watchedRoot struct {
	store.Root
	failed bool
}

func (r *watchedRoot) Unwrap(ctx context.Context, wrapped, bound []byte) ([]byte, error) {
	plain, err := r.Root.Unwrap(ctx, wrapped, bound)
	r.failed = r.failed || err != nil
	return plain, err
}

// present is what a restore keeps of the ledger that it replaces.
type present struct {
	seals  []store.Seal
	shreds []store.Shred
	vaults vault.Later
}

// readPresent returns as much as it could read, even with an error.
func (t Target) readPresent(ctx context.Context, restored *store.Store) (p present, _ error) {
	if exists, err := ledger.Exists(t.Dir.Path("")); !exists {
		return p, err
	}
	root := &watchedRoot{Root: t.Root}
	t.Root = root
	err := t.withStore(ctx, t.Dir, "", func(st *store.Store) error {
		if !st.Related(restored) {
			// A blank one is what any command leaves in a new data directory.
			if blank, _ := st.Blank(ctx); blank {
				return errEmpty
			}
			return errUnrelated
		}
		var sealErr, shredErr, vaultErr error
		p.seals, sealErr = st.Seals(ctx, "")
		p.shreds, shredErr = st.Shreds(ctx)
		p.vaults, vaultErr = vault.ReadLater(ctx, st, t.Root)
		return errors.Join(sealErr, shredErr, vaultErr)
	})
	if root.failed {
		err = fmt.Errorf("%w: %w", errShut, err)
	}
	return p, err
}
