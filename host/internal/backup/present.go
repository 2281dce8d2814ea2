package backup

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// errUnrelated stops a mistake that has no undo: another store's seals and shreds would hold in this one for good.
var errUnrelated = errors.New("the backup is of another store than the one in the data directory; check the file, or restore it into an empty data_dir")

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
	err := t.withStore(ctx, t.Dir, "", func(st *store.Store) error {
		if !st.Related(restored) {
			// A blank one is what any command leaves in a new data directory.
			if blank, _ := st.Blank(ctx); blank {
				return errEmpty
			}
			return errUnrelated
		}
		var sealErr, shredErr, vaultErr error
		p.seals, sealErr = st.Seals(ctx)
		p.shreds, shredErr = st.Shreds(ctx)
		p.vaults, vaultErr = vault.ReadLater(ctx, st, t.Root)
		return errors.Join(sealErr, shredErr, vaultErr)
	})
	return p, err
}
