package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/anchor"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/store"
)

// ShredFile is the copy of the shreds that lives outside the ledger, so that
// putting back an old ledger brings back no vault.
const ShredFile = "shreds.jsonl"

type shredLine struct {
	Format int       `json:"v"`
	Tenant string    `json:"tenant"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

func (l shredLine) Identify() (string, error) { return l.Tenant, name.Check("tenant", l.Tenant) }

// Shred closes a tenant's vault at once, then makes that durable and destroys what it held. After
// an error it stays closed in this process, and calling again writes again. The first shred is kept.
func (v *Vault) Shred(ctx context.Context, by api.Caller, reason string) error {
	shred := v.close(store.Shred{Tenant: by.Tenant, Reason: reason, By: by.Subject, At: time.Now().UnixMicro()})
	// Either copy is enough to keep it closed, and a caller who hangs up must not leave it half done.
	ctx = context.WithoutCancel(ctx)
	err := cmp.Or(v.writeShreds(), v.Store.Do(ctx, func() error { return v.destroy(ctx, shred) }))
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*api.Error](err); ok {
		err = errors.New(coded.Message)
	}
	return api.Errorf(api.CodeStorageFailed, "the vault is closed until this host stops, but that is not yet durable, so shred it again: %v", err)
}

func (v *Vault) close(shred store.Shred) store.Shred {
	t := v.tenant(shred.Tenant)
	v.mu.Lock()
	defer v.mu.Unlock()
	if t.shred == nil {
		t.shred, v.shreds = &shred, append(v.shreds, shred)
	}
	return *t.shred
}

func (v *Vault) shredded(tenant string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.tenants[tenant] != nil && v.tenants[tenant].shred != nil
}

// destroy leaves the values masked until the host stops.
func (v *Vault) destroy(ctx context.Context, shred store.Shred) error {
	unlock, err := v.writing.Lock(ctx, shred.Tenant)
	if err != nil {
		return err
	}
	defer unlock()
	v.forget(v.tenant(shred.Tenant))
	return v.Store.SaveShred(ctx, shred)
}

// forget needs the tenant's lock.
func (v *Vault) forget(t *tenant) {
	v.mu.Lock()
	defer v.mu.Unlock()
	t.keys, t.plain, t.secrets, t.rotation = store.Stored[store.TenantKeys]{}, nil, nil, nil
}

func (v *Vault) writeShreds() error {
	v.filing.Lock()
	defer v.filing.Unlock()
	v.mu.RLock()
	lines := shredLines(v.shreds)
	v.mu.RUnlock()
	return anchor.Write(v.Dir, ShredFile, lines)
}

func shredLines(shreds []store.Shred) (lines []shredLine) {
	for _, s := range shreds {
		lines = append(lines, shredLine{anchor.Format, s.Tenant, s.Reason, s.By, timeOf(s.At)})
	}
	return lines
}

// loadShreds gives the file and the ledger what the other has, and destroys whatever an
// old ledger or a crash has left. The tenants that have anything in the ledger are known by now.
func (v *Vault) loadShreds(ctx context.Context) error {
	lines, err := anchor.Read[shredLine](v.Dir, ShredFile, "shred")
	if err != nil {
		return err
	}
	inLedger, err := v.Store.Shreds(ctx)
	if err != nil {
		return fmt.Errorf("reading the ledger's shreds: %w", err)
	}
	done := map[string]bool{}
	for _, s := range inLedger {
		done[s.Tenant] = v.tenants[s.Tenant] == nil
	}
	for _, l := range lines {
		v.close(store.Shred{Tenant: l.Tenant, Reason: l.Reason, By: l.By, At: l.At.UnixMicro()})
	}
	for _, s := range inLedger {
		v.close(s)
	}
	if len(v.shreds) == 0 {
		return nil
	}
	// Written even if it lacks nothing, since it may not have been durable.
	if err := v.writeShreds(); err != nil {
		return err
	}
	for _, s := range slices.DeleteFunc(slices.Clone(v.shreds), func(s store.Shred) bool { return done[s.Tenant] }) {
		if err := v.Store.Do(ctx, func() error { return v.destroy(ctx, s) }); err != nil {
			return err
		}
	}
	return nil
}
