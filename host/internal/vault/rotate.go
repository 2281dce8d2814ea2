package vault

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A rotation commits its intent, moves everything to the new key, reads it all
// back under that key alone, and only then destroys the old one. Each step may
// be done again, so one that was cut short simply begins afresh from its intent.

// Rotate gives a tenant, or the host, a new key. With an id that has finished, it returns that receipt.
func (v *Vault) Rotate(ctx context.Context, by api.Caller, n api.NewRotation) (api.Rotation, error) {
	_, masked := v.Masks.For(by.Tenant).Text(n.ID)
	switch {
	case n.ID == "":
		return api.Rotation{}, api.Errorf(api.CodeKeyRequired, "a rotation needs an id; send a unique one in the Idempotency-Key header, and the same again when you retry")
	case len(n.ID) > v.Limits.KeyLength || masked > 0 || strings.ContainsFunc(n.ID, func(r rune) bool { return r < ' ' || r > '~' }):
		return api.Rotation{}, api.Errorf(api.CodeInvalidRequest, "a rotation's id is up to %d characters of printable ASCII, and holds no secret", v.Limits.KeyLength)
	}
	scope, rotate := by.Tenant, v.rotateTenant
	if n.Root {
		scope, rotate = "", v.rotateRoot
	}
	return exclusively(ctx, v, scope, func(ctx context.Context, t *tenant) (api.Rotation, error) {
		unfinished := t.rotation != nil && t.rotation.ID == n.ID
		if t.rotation != nil {
			if err := rotate(ctx, t, *t.rotation); err != nil {
				return api.Rotation{}, err
			}
		}
		receipt, err := v.Store.Receipt(ctx, scope, n.ID)
		replayed := receipt != nil && !unfinished
		if err == nil && receipt == nil {
			if err = rotate(ctx, t, store.Rotation{ID: n.ID, By: by.Subject, Started: time.Now().UnixMicro()}); err == nil {
				receipt, err = v.Store.Receipt(ctx, scope, n.ID)
			}
		}
		if err != nil {
			return api.Rotation{}, err
		}
		return api.Rotation{
			ID: receipt.ID, Root: n.Root, Generation: receipt.Generation, Verified: receipt.Covered, Advice: receipt.Advice,
			By: receipt.By, StartedAt: timeOf(receipt.Started), FinishedAt: timeOf(receipt.Finished), Replayed: replayed,
		}, nil
	})
}

// resumeRotations lets the host start even if one cannot go on, since both keys still work.
func (v *Vault) resumeRotations(ctx context.Context) error {
	unfinished, err := v.Store.Rotations(ctx)
	// The root's comes first in the ledger, and must find the tenants' as they are.
	for _, r := range slices.Backward(unfinished) {
		stuck := r.Err
		if stuck == nil {
			v.tenant(r.Tenant).rotation = &r.Record
			_, stuck = v.Rotate(ctx, api.Caller{Tenant: r.Tenant}, api.NewRotation{ID: r.Record.ID, Root: r.Tenant == ""})
		}
		if stuck != nil {
			v.Logger.Error("a rotation that was cut short cannot go on; rotate again once that is put right", "tenant", r.Tenant, "error", stuck)
		}
	}
	return err
}

func (v *Vault) rotateTenant(ctx context.Context, t *tenant, r store.Rotation) error {
	// One that has begun has its key, unless the record of that was damaged since.
	if t.rotation == nil || t.plain[r.Generation] == nil {
		r.Generation = t.generation() + 1
		both := map[int][]byte{r.Generation: keyring.NewKey()}
		maps.Copy(both, t.plain)
		if err := v.saveKeys(ctx, t, both, &r); err != nil {
			return err
		}
		t.rotation = new(r)
	}

	// Enough at once to fill a commit.
	var group errgroup.Group
	group.SetLimit(64)
	for _, s := range slices.Collect(maps.Values(t.secrets)) {
		if len(s.values) > 0 && s.Record.Generation != r.Generation {
			group.Go(func() error {
				moved, err := t.encrypt(s.Stored, s.values)
				if err != nil {
					return err
				}
				return v.save(ctx, t, moved)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}

	alone := &tenant{name: t.name, plain: map[int][]byte{r.Generation: t.plain[r.Generation]}}
	stored, err := v.Store.TenantVault(ctx, t.name)
	if err != nil {
		return err
	}
	if v.Store.Shared() && stored.Keys.Version != t.keys.Version {
		// Another host has finished it, and may have begun the next.
		return store.ErrConflict
	}
	for _, s := range stored.Secrets {
		read := alone.decrypt(s)
		if read.Err != nil {
			if known := t.secrets[s.Place]; v.Store.Shared() && (known == nil || known.Version != s.Version) {
				// Another host wrote it under the old key, just before the rotation began.
				return store.ErrConflict
			}
			return api.Errorf(api.CodeRecordDamaged, "%s, so the old key is kept; set it again or delete it, and rotate again", read.view().Error)
		}
		if !read.deleted() {
			r.Covered++
		}
	}
	r.Finished = time.Now().UnixMicro()
	if err := v.saveKeys(ctx, t, alone.plain, &r); err != nil {
		return err
	}
	t.rotation = nil
	return nil
}

// rotateRoot takes the tenant with no name, which has only a lock and a rotation. With a
// key service it only wraps everything afresh, and the service's own keys are the embedder's.
func (v *Vault) rotateRoot(ctx context.Context, root *tenant, r store.Rotation) (err error) {
	ring, ours := v.Root.(*keyring.Ring)
	if ours && v.Store.Shared() {
		if err := v.hostsAgree(ctx, ring); err != nil {
			return err
		}
	}
	if root.rotation == nil {
		if ours {
			if err := ring.CanRotate(); err != nil {
				return api.Errorf(api.CodeWrongState, "%v", err)
			}
			r.OldRoot = ring.Print()
		}
		if err := v.commit(ctx, root, store.VaultWrite{Rotation: &r}); err != nil {
			return err
		}
		root.rotation = new(r)
	}
	alone := v.Root
	if ours {
		if ring.Print() == r.OldRoot {
			if err := ring.Advance(); err != nil {
				return api.Errorf(api.CodeStorageFailed, "%v; rotate again with the same id", err)
			}
		}
		alone = ring.Current()
	}
	if r.Covered, err = v.rewrapAll(ctx, alone); err != nil {
		return err
	}
	if ours {
		if r.Advice, err = ring.DropOld(); err != nil {
			return api.Errorf(api.CodeStorageFailed, "%v; rotate again with the same id", err)
		}
	}
	r.Finished = time.Now().UnixMicro()
	if err := v.commit(ctx, root, store.VaultWrite{Rotation: &r}); err != nil {
		return err
	}
	root.rotation = nil
	return nil
}

// rewrapAll puts every key under the current root key, and returns how many tenants' it then read with that alone.
func (v *Vault) rewrapAll(ctx context.Context, alone store.Root) (verified int, _ error) {
	// A tenant is listed before it wraps a key, and its lock waits for one that is on its way.
	v.mu.RLock()
	names := slices.Sorted(maps.Keys(v.tenants))
	v.mu.RUnlock()
	var group errgroup.Group
	group.SetLimit(16)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		group.Go(func() error {
			_, err := exclusively(ctx, v, name, func(ctx context.Context, t *tenant) (any, error) {
				if t.generation() == 0 {
					return nil, nil
				}
				return nil, v.saveKeys(ctx, t, t.plain, nil)
			})
			if api.CodeOf(err) == api.CodeVaultShredded {
				return nil
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), keysError(v.Store.RewrapKeys(ctx, v.Root))); err != nil {
		return 0, err
	}

	all, err := v.Store.AllTenantKeys(ctx)
	for _, keys := range all {
		if v.shredded(keys.Tenant) {
			continue
		}
		if _, err := unwrapKeys(ctx, alone, keys.Tenant, keys.Record); err != nil || keys.Err != nil {
			return 0, cmp.Or(keys.Err, err)
		}
		verified++
	}
	return verified, cmp.Or(err, keysError(v.Store.CheckKeys(ctx, alone)))
}

func keysError(err error) error {
	if err == nil || api.CodeOf(err) != "" || errors.Is(err, store.ErrConflict) {
		return err
	}
	return api.Errorf(api.CodeKeysUnavailable, "%v", err)
}
