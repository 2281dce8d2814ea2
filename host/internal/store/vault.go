package store

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
)

// A Stored is a record of the vault as it was read. A write of it checks its Version, which is 0 for a new one.
type Stored[T any] struct {
	Record  T
	Version uint64
	// Tenant and Place are from the record's key, so they are known even if it is damaged, and has Err.
	Tenant, Place string
	Err           error
}

// SecretPlace is where a tenant's secret is kept: that of one subject, or with none the tenant's own.
func (s *Store) SecretPlace(subject, name string) string {
	if subject == "" {
		return "-/" + name
	}
	return hex.EncodeToString(s.Digest("subject", subject)[:12]) + "/" + name
}

// Secrets reads a tenant's secrets, in order of place.
func (s *Store) Secrets(ctx context.Context, tenant string) ([]Stored[Secret], error) {
	return loadStored[Secret](ctx, s, secretPrefix, tenant+"/")
}

// AllTenantKeys reads those of every tenant that has a vault.
func (s *Store) AllTenantKeys(ctx context.Context) ([]Stored[TenantKeys], error) {
	return loadStored[TenantKeys](ctx, s, tenantKeysPrefix, "")
}

// TenantsWithSecrets lists those that have any record of one, whether or not they have keys.
func (s *Store) TenantsWithSecrets(ctx context.Context) (tenants []string, _ error) {
	for r := under(secretPrefix); ; {
		first, err := s.first(ctx, r)
		if first == nil {
			return tenants, err
		}
		tenant, _, _ := strings.Cut(string(first.Key[len(secretPrefix):]), "/")
		tenants, r.Start = append(tenants, tenant), under(secretPrefix+tenant+"/").End
	}
}

// Rotations reads those that are unfinished. That of the root key has no tenant.
func (s *Store) Rotations(ctx context.Context) ([]Stored[Rotation], error) {
	return loadStored[Rotation](ctx, s, rotatingPrefix, "")
}

// Receipt reads that of a finished rotation. It returns nil if there is none.
func (s *Store) Receipt(ctx context.Context, tenant, id string) (*Rotation, error) {
	return loadIfAny[Rotation](ctx, s, s.receiptKey(tenant, id))
}

// Shreds reads every tenant's.
func (s *Store) Shreds(ctx context.Context) ([]Shred, error) {
	return loadAll[Shred](ctx, s, shredPrefix)
}

// A TenantVault is all of one tenant's records.
type TenantVault struct {
	Keys     Stored[TenantKeys]
	Secrets  []Stored[Secret]
	Rotation *Rotation
	Shred    *Shred
}

// TenantVault reads them while other hosts may be writing. The keys are those of all the secrets.
func (s *Store) TenantVault(ctx context.Context, tenant string) (v TenantVault, err error) {
	for read := false; ; read = true {
		// Each beginning and end of a rotation rewrites the keys.
		keys := Stored[TenantKeys]{Tenant: tenant}
		if keys.Version, keys.Err = s.load(ctx, []byte(tenantKeysPrefix+tenant), &keys.Record); keys.Err != nil && !isDamage(keys.Err) {
			return v, keys.Err
		}
		if read && keys.Version == v.Keys.Version {
			// Last, since a shred is written before anything is deleted.
			v.Shred, err = loadIfAny[Shred](ctx, s, []byte(shredPrefix+tenant))
			return v, err
		}
		v.Keys = keys
		if v.Secrets, err = s.Secrets(ctx, tenant); err != nil {
			return v, err
		}
		if v.Rotation, err = loadIfAny[Rotation](ctx, s, []byte(rotatingPrefix+tenant)); err != nil && !isDamage(err) {
			return v, err
		}
	}
}

// A VaultWrite is one transaction on a tenant's vault, or with no tenant on the root key. Any part may be nil.
type VaultWrite struct {
	Tenant string
	Secret *Stored[Secret]
	// Keys is checked, and written too if SaveKeys is set.
	Keys     *Stored[TenantKeys]
	SaveKeys bool
	// Rotation is saved as the one in progress, or as a receipt if it has finished.
	Rotation *Rotation
}

// SaveVault commits a write, unless the vault is shredded or a record has changed. It sets the new versions.
func (s *Store) SaveVault(ctx context.Context, w VaultWrite) error {
	d := draft{store: s, err: s.Err()}
	if w.Tenant != "" {
		d.check([]byte(shredPrefix+w.Tenant), 0)
	}
	if w.Secret != nil {
		key := []byte(secretPrefix + w.Tenant + "/" + w.Secret.Place)
		d.check(key, w.Secret.Version)
		d.replace(ctx, key, &w.Secret.Record)
	}
	if key := []byte(tenantKeysPrefix + w.Tenant); w.Keys != nil {
		if d.check(key, w.Keys.Version); w.SaveKeys {
			d.replace(ctx, key, &w.Keys.Record)
		}
	}
	switch r, key := w.Rotation, rotatingPrefix+w.Tenant; {
	case r == nil:
	case r.Finished == 0:
		d.put([]byte(key), r)
	default:
		d.put(s.receiptKey(w.Tenant, r.ID), r)
		d.unmark(key)
	}
	d.stamp(Topic{Vault, w.Tenant})
	version, err := d.commit()
	if err == nil && w.Secret != nil {
		w.Secret.Version, w.Secret.Err = version, nil
	}
	if err == nil && w.SaveKeys {
		w.Keys.Version = version
	}
	return err
}

// replace is put for a record of which nothing may be left: it takes its old chunks with it.
func (d *draft) replace(ctx context.Context, key []byte, record msgp.MarshalSizer) {
	d.dropChunks(ctx, key)
	d.put(key, record)
}

func (d *draft) dropChunks(ctx context.Context, key []byte) {
	for page, err := range d.store.scan(ctx, under(chunkPrefix+string(key)+"/")) {
		d.err = errors.Join(d.err, err)
		for _, chunk := range page {
			d.unmark(string(chunk.Key))
		}
	}
}

// SaveShred stores a shred, unless the tenant has one, and deletes its keys and then its secrets.
func (s *Store) SaveShred(ctx context.Context, shred Shred) error {
	if err := s.saveFirst([]byte(shredPrefix+shred.Tenant), &shred, Topic{Vault, shred.Tenant}); err != nil {
		return err
	}
	keys, secrets := tenantKeysPrefix+shred.Tenant, secretPrefix+shred.Tenant+"/"
	if _, err := s.commit(abi.Txn{Deletes: [][]byte{[]byte(keys), []byte(rotatingPrefix + shred.Tenant)}}); err != nil {
		return err
	}
	// The secrets go last, so that any which are left show the next start that there is more to do.
	for _, prefix := range []string{chunkPrefix + keys + "/", chunkPrefix + secrets, secrets} {
		if err := s.deleteRange(ctx, under(prefix)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) receiptKey(tenant, id string) []byte {
	return append([]byte(receiptPrefix+tenant+"/"), s.Digest("rotation", id)...)
}

func loadStored[T any, P record[T]](ctx context.Context, s *Store, prefix, within string) (all []Stored[T], _ error) {
	for page, err := range s.scan(ctx, under(prefix+within)) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			one := Stored[T]{Version: entry.Version}
			one.Tenant, one.Place, _ = strings.Cut(string(entry.Key[len(prefix):]), "/")
			if one.Err = s.decode(ctx, entry, P(&one.Record)); one.Err != nil && !isDamage(one.Err) {
				return nil, one.Err
			}
			all = append(all, one)
		}
	}
	return all, nil
}
