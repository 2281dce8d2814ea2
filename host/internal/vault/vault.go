// Package vault keeps each tenant's secrets, encrypted in the ledger and ready in memory.
//
// The root key wraps one random key for each tenant, and each value is encrypted
// under a key derived from that. A change is committed before it takes effect,
// except that a value is masked first.
package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/anchor"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Options are what a vault is made of.
type Options struct {
	Store  *store.Store
	Root   store.Root
	Dir    anchor.Dir
	Masks  *redact.Source
	Limits config.Limits
	Logger *slog.Logger
}

// A Vault is safe for concurrent use.
type Vault struct {
	Options
	// writing has a lock for each tenant, and one under "" for the root key.
	// Each is held for as long as storage is down.
	writing keylock.Locks
	// filing orders the rewrites of the shreds' file.
	filing sync.Mutex

	mu      sync.RWMutex
	tenants map[string]*tenant
	shreds  []store.Shred
}

// A tenant is changed only under its writing lock. A change of secrets, keys or shred takes Vault.mu too.
type tenant struct {
	name string
	keys store.Stored[store.TenantKeys]
	// plain has the keys unwrapped, by generation.
	plain    map[int][]byte
	rotation *store.Rotation
	// secrets is by place.
	secrets map[string]*secret
	shred   *store.Shred
	// retired has the values that were withdrawn since the start, which are still masked.
	retired []string
}

// A secret is never changed.
type secret struct {
	store.Stored[store.Secret]
	// values is by field. It is empty if the secret is deleted, or has Err.
	values map[string]string
}

// Open reads every vault, masks its values, and goes on with any shred or rotation that was cut short.
func Open(ctx context.Context, opts Options) (*Vault, error) {
	v := &Vault{Options: opts, tenants: map[string]*tenant{}}
	keys, err := v.Store.AllTenantKeys(ctx)
	if err != nil {
		return nil, err
	}
	withSecrets, err := v.Store.TenantsWithSecrets(ctx)
	if err != nil {
		return nil, err
	}
	for _, k := range keys {
		if k.Err != nil {
			// The tenant's secrets are lost with it, and the next that is set makes a new one.
			k.Record = store.TenantKeys{}
		}
		v.tenant(k.Tenant).keys = k
	}
	for _, name := range withSecrets {
		v.tenant(name)
	}
	if err := v.loadShreds(ctx); err != nil {
		return nil, err
	}
	for _, t := range v.tenants {
		if err := v.load(ctx, t); err != nil {
			return nil, fmt.Errorf("the vault of tenant %q: %w", t.name, err)
		}
	}
	return v, v.resumeRotations(ctx)
}

// load fails only if storage or the root key does. Damage is one secret's, or one tenant's.
func (v *Vault) load(ctx context.Context, t *tenant) (err error) {
	if t.shred != nil {
		return nil
	}
	if t.plain, err = unwrapKeys(ctx, v.Root, t.name, t.keys.Record); err != nil {
		return err
	}
	stored, err := v.Store.Secrets(ctx, t.name)
	for _, s := range stored {
		if t.secrets[s.Place] = t.decrypt(s); t.secrets[s.Place].Err != nil {
			v.Logger.Error("a secret cannot be used; set it again, or delete it", "tenant", t.name, "error", t.secrets[s.Place].Err)
		}
	}
	v.mask(t)
	return err
}

// tenant returns one, which it adds if need be.
func (v *Vault) tenant(name string) *tenant {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.tenants[name] == nil {
		v.tenants[name] = &tenant{name: name, secrets: map[string]*secret{}}
	}
	return v.tenants[name]
}

// exclusively runs f as this host's only change to a tenant's vault. Once f has begun it goes
// on to its end, so that memory follows the ledger even if the caller has given up.
func exclusively[T any](ctx context.Context, v *Vault, name string, f func(context.Context, *tenant) (T, error)) (T, error) {
	return store.Await(ctx, v.Store, func() (result T, _ error) {
		unlock, err := v.writing.Lock(ctx, name)
		if err != nil {
			return result, err
		}
		defer unlock()
		t := v.tenant(name)
		for ctx := context.WithoutCancel(ctx); ; {
			if err := cmp.Or(v.refresh(ctx, t), v.writable(t)); err != nil {
				return result, err
			}
			// On a shared ledger, another host may have got in first.
			if result, err = f(ctx, t); !errors.Is(err, store.ErrConflict) {
				return result, err
			}
		}
	})
}

func (v *Vault) writable(t *tenant) error {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if t.shred != nil {
		return api.Errorf(api.CodeVaultShredded, "the vault of tenant %q was shredded, and takes no more secrets", t.name)
	}
	return nil
}

// Lookup returns the fields of a subject's secret, or else the tenant's, for reading only.
// It returns nil if neither has one. One that cannot be decrypted is an error, and hides the other.
func (v *Vault) Lookup(tenant, subject, name string) (map[string]string, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	t := v.tenants[tenant]
	if t == nil || t.shred != nil {
		return nil, nil
	}
	for _, owner := range []string{subject, ""} {
		if s := t.secrets[v.Store.SecretPlace(owner, name)]; s != nil && (s.Err != nil || len(s.values) > 0) {
			return s.values, s.Err
		}
	}
	return nil, nil
}

// mask tells the redactors all of a tenant's values, and any more. It needs the tenant's lock.
func (v *Vault) mask(t *tenant, more ...string) {
	all := slices.Concat(more, t.retired)
	for _, s := range t.secrets {
		for _, value := range s.values {
			all = append(all, value)
		}
	}
	v.Masks.SetTenant(t.name, all)
}

// retire keeps withdrawn values masked, the newest of them, in as much room again as the vault has.
func (v *Vault) retire(t *tenant, values map[string]string) {
	for _, value := range values {
		t.retired = append(t.retired, value)
	}
	room := int(v.Limits.Vault)
	for i, value := range slices.Backward(t.retired) {
		if room -= len(value); room < 0 {
			t.retired = t.retired[i+1:]
			break
		}
	}
	v.mask(t)
}
