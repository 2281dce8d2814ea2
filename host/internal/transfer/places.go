package transfer

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// A Place is a ledger that is mounted and not yet open, with the locked data
// directory and the root key that a host of it would have.
type Place struct {
	Ledger *ledger.Ledger
	// Dir is the same pointer in two places that share a directory.
	Dir  *datadir.Dir
	Root store.Root
}

// Move moves the store between two places, with all that their directories must have for it.
// After any error it is safe to call again.
func Move(ctx context.Context, from, to Place, progress func(api.CopyProgress)) (api.LedgerCopy, error) {
	if err := from.checkExists(); err != nil {
		return api.LedgerCopy{}, err
	}
	key, ours := from.Root.(*keyring.Ring)
	if ours {
		if err := key.Use(from.Dir, false); err != nil {
			return api.LedgerCopy{}, Refuse("the source: %w", err)
		}
	}
	job := mover{From: from.Ledger, To: to.Ledger, FromRoot: from.Root, ToRoot: to.Root, Progress: progress}
	if theirs, _ := to.Root.(*keyring.Ring); ours && theirs.Missing() {
		job.ToRoot = key
	} else {
		key = nil
	}

	beside, err := prepareVisits(from, to)
	if err != nil {
		return api.LedgerCopy{}, err
	}
	job.Carry = func() error {
		if err := to.Ledger.MarkCopied(to.Dir, beside); err != nil || from.Dir == to.Dir {
			return err
		}
		return carry(to.Dir, from.Dir, key)
	}
	return job.run(ctx)
}

// prepareVisits lets both ledgers open, and binds no directory to a database before the copy
// is done. It reports whether an embedded ledger and one in PostgreSQL share a directory.
func prepareVisits(from, to Place) (beside bool, _ error) {
	if from.Dir != to.Dir {
		// A directory with another ledger's data is left to refuse, as it would a host.
		occupied, err := ledger.Exists(to.Dir.Path(""))
		if !occupied && !to.Ledger.Embedded() {
			to.Ledger.Visit()
		}
		return false, err
	}
	if from.Ledger.Embedded() && to.Ledger.Embedded() {
		return false, Refuse("both ledgers would keep their data in %s; give the destination another data_dir, or another [ledger]", to.Dir.Path(""))
	}
	from.Ledger.Visit()
	to.Ledger.Visit()
	return from.Ledger.Embedded() || to.Ledger.Embedded(), nil
}

// carry gives another directory the seals and shreds, and the root key if it needs that.
func carry(to, from *datadir.Dir, key *keyring.Ring) error {
	if _, err := seal.Merge(to, from, nil); err != nil {
		return err
	}
	if _, err := vault.MergeShreds(to, from, nil); err != nil || key == nil {
		return err
	}
	return key.SaveIn(to)
}

// checkExists comes before opening, which would make an empty ledger.
func (p Place) checkExists() error {
	exists, err := ledger.Exists(p.Dir.Path(""))
	if err == nil && !exists && p.Ledger.Embedded() {
		return Refuse("there is no ledger in %s; check the config", p.Dir.Path(""))
	}
	return err
}

// Revive lets hosts open a ledger that a copy has retired. It reports false if they already can.
func (p Place) Revive(ctx context.Context) (bool, error) {
	if err := p.checkExists(); err != nil {
		return false, err
	}
	p.Ledger.Visit()
	return revive(ctx, p.Ledger, func() error { return p.Ledger.Reclaim(p.Dir) })
}
