package vault

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/holdfast/holdfast/host/internal/anchor"
	"github.com/holdfast/holdfast/host/internal/store"
)

// BetweenRotations calls f while the root key is not being rotated, so that what f copies needs only one.
func (v *Vault) BetweenRotations(ctx context.Context, f func() error) error {
	unlock, err := v.Store.Lock(ctx, &v.writing, "")
	if err != nil {
		return err
	}
	defer unlock()
	return f()
}

// MergeShreds gives one directory's file the shreds of another's, and any more. It returns how many it then has.
func MergeShreds(to, from anchor.Dir, more []store.Shred) (int, error) {
	return anchor.Merge(to, from, ShredFile, "shred", shredLines(more))
}

// Later is the vaults of a ledger that a restore replaces, by tenant.
type Later map[string]*tenant

// ReadLater changes nothing, and leaves out the secrets that are damaged. It returns the rest even with an error that names those.
func ReadLater(ctx context.Context, st *store.Store, root store.Root) (Later, error) {
	all, err := st.AllTenantKeys(ctx)
	if err != nil {
		return nil, err
	}
	later := Later{}
	var damaged []string
	for _, keys := range all {
		t := &tenant{name: keys.Tenant, keys: keys, secrets: map[string]*secret{}}
		if t.plain, err = unwrapKeys(ctx, root, t.name, keys.Record); err != nil {
			return nil, err
		}
		stored, err := st.Secrets(ctx, t.name)
		if err != nil {
			return nil, err
		}
		for _, s := range stored {
			if read := t.decrypt(s); read.Err == nil {
				t.secrets[s.Place] = read
			} else {
				damaged = append(damaged, fmt.Sprintf("%q of tenant %q", path.Base(s.Place), t.name))
			}
		}
		later[t.name] = t
	}
	if len(damaged) > 0 {
		return later, fmt.Errorf("these secrets are damaged, so they are as the backup has them, even if withdrawn since: %s", strings.Join(damaged, ", "))
	}
	return later, nil
}

// CatchUp makes a restored vault as new as a later one, so that no withdrawn value or key comes back,
// and puts each tenant's key under the current root key. It returns how many secrets had changed.
// It is not atomic: nothing else may use the ledger until it has succeeded.
func (v *Vault) CatchUp(ctx context.Context, later Later) (changed int, _ error) {
	for name := range later {
		v.tenant(name)
	}
	for name, t := range v.tenants {
		if t.shred != nil {
			continue
		}
		secrets, plain := maps.Clone(t.secrets), t.plain
		if l := later[name]; l != nil {
			changed += takeNewer(secrets, l.secrets)
			if len(l.plain) > 0 && l.generation() >= t.generation() {
				plain = l.plain
			}
		}
		if err := v.rewrite(ctx, t, plain, secrets); err != nil {
			return 0, err
		}
	}
	return changed, nil
}

func takeNewer(secrets, later map[string]*secret) (changed int) {
	for place, l := range later {
		next := *l
		next.Version = 0
		if s := secrets[place]; s != nil {
			// A deletion keeps the version that it deletes.
			deletedSince := l.Record.Version == s.Record.Version && l.deleted() && !s.deleted()
			if s.Err == nil && l.Record.Version <= s.Record.Version && !deletedSince {
				continue
			}
			next.Version = s.Version
		}
		secrets[place] = &next
		changed++
	}
	return changed
}

// rewrite saves a tenant's keys, and its secrets under those.
func (v *Vault) rewrite(ctx context.Context, t *tenant, plain map[int][]byte, secrets map[string]*secret) (err error) {
	newKeys := !maps.EqualFunc(plain, t.plain, bytes.Equal)
	if len(plain) > 0 {
		if err := v.saveKeys(ctx, t, plain, nil); err != nil {
			return err
		}
	}
	for place, s := range secrets {
		if s.Err != nil || s == t.secrets[place] && !newKeys {
			continue
		}
		if !s.deleted() {
			if s, err = t.encrypt(s.Stored, s.values); err != nil {
				return err
			}
		}
		if err := v.save(ctx, t, s); err != nil {
			return err
		}
	}
	return nil
}
