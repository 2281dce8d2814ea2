package vault

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Refresh reads a tenant's vault anew, since another host may have changed it.
func (v *Vault) Refresh(ctx context.Context, tenant string) error {
	unlock, err := v.Store.Lock(ctx, &v.writing, tenant)
	if err != nil {
		return err
	}
	defer unlock()
	return v.refresh(ctx, v.tenant(tenant))
}

// refresh needs the tenant's lock. If the keys cannot be unwrapped, it still withdraws each value that has changed.
func (v *Vault) refresh(ctx context.Context, t *tenant) (unwrapErr error) {
	if !v.Store.Shared() {
		return nil
	}
	stored, err := v.Store.TenantVault(ctx, t.name)
	switch {
	case err != nil:
		return err
	case stored.Shred != nil:
		v.close(*stored.Shred)
		v.forget(t)
		return v.writeShreds()
	case v.shredded(t.name):
		return nil
	}

	now := &tenant{name: t.name, keys: t.keys, plain: t.plain, secrets: map[string]*secret{}}
	if stored.Keys.Version != t.keys.Version {
		if stored.Keys.Err != nil {
			stored.Keys.Record = store.TenantKeys{}
		}
		var plain map[int][]byte
		if plain, unwrapErr = unwrapKeys(ctx, v.Root, t.name, stored.Keys.Record); unwrapErr == nil {
			now.keys, now.plain = stored.Keys, plain
		}
	}
	var added []string
	var replaced []*secret
	for _, s := range stored.Secrets {
		old := t.secrets[s.Place]
		if old != nil && old.Version == s.Version && old.Err == nil {
			now.secrets[s.Place] = old
			continue
		}
		read := now.decrypt(s)
		now.secrets[s.Place], added = read, slices.AppendSeq(added, maps.Values(read.values))
		if old != nil && !maps.Equal(old.values, read.values) {
			replaced = append(replaced, old)
		}
	}

	v.mask(t, added...)
	v.mu.Lock()
	t.keys, t.plain, t.secrets, t.rotation = now.keys, now.plain, now.secrets, stored.Rotation
	v.mu.Unlock()
	for _, old := range replaced {
		v.retire(t, old.values)
	}
	return unwrapErr
}

// RootPrint tells the host's root key from any other. It is empty if a key service has that.
func (v *Vault) RootPrint() string {
	if ring, ours := v.Root.(*keyring.Ring); ours {
		return ring.Print()
	}
	return ""
}

// hostsAgree refuses a rotation of the root key that would leave a host unable to read the ledger.
func (v *Vault) hostsAgree(ctx context.Context, ring *keyring.Ring) error {
	if err := ring.CanShare(); err != nil {
		return api.Errorf(api.CodeWrongState, "%v", err)
	}
	members, err := v.Store.Members(ctx)
	for _, m := range members {
		if m.Root != ring.Print() {
			return api.Errorf(api.CodeWrongState, "host %s has another root key as its current one; restart it with this host's, then rotate", m.Host)
		}
	}
	return err
}
