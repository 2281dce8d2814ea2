package vault

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/store"
)

const (
	maxFields     = 16
	maxTombstones = 16
	// minHinted keeps the four characters that are shown to a quarter of a value.
	minHinted = 16
)

// Set commits a secret's next version. Its errors quote nothing of the request, any of which may be the value.
func (v *Vault) Set(ctx context.Context, by api.Caller, ref api.SecretRef, value api.SecretValue) (api.Secret, error) {
	values := maps.Clone(value.Fields)
	if (value.Value == "") == (len(values) == 0) {
		return api.Secret{}, api.Errorf(api.CodeInvalidRequest, `a secret needs either a "value" that is not empty, or "fields"`)
	} else if value.Value != "" {
		values = map[string]string{api.DefaultField: value.Value}
	}
	if err := v.check(by.Tenant, ref, values); err != nil {
		return api.Secret{}, err
	}
	return exclusively(ctx, v, by.Tenant, func(ctx context.Context, t *tenant) (api.Secret, error) {
		old, err := v.find(t, ref)
		if err == nil {
			err = v.room(t, old, values)
		}
		if err == nil && t.generation() == 0 {
			err = v.saveKeys(ctx, t, map[int][]byte{1: keyring.NewKey()}, nil)
		}
		if err != nil {
			return api.Secret{}, err
		}
		next := old.followed(by, false)
		next.Record.Subject = ref.Subject
		next.Record.Version++
		s, err := t.encrypt(next, values)
		if err != nil {
			return api.Secret{}, err
		}
		v.mask(t, slices.Collect(maps.Values(values))...)
		if err := v.save(ctx, t, s); err != nil {
			v.retire(t, values)
			return api.Secret{}, err
		}
		v.retire(t, old.values)
		if slices.ContainsFunc(slices.Collect(maps.Values(values)), func(value string) bool { return len(value) < redact.MinLength }) {
			v.Logger.Warn("a secret has a value that is too short to be masked, though it is used", "tenant", t.name, "secret", ref.Name)
		}
		return s.view(), nil
	})
}

// Delete leaves a tombstone in a secret's place. Deleting it again changes nothing.
func (v *Vault) Delete(ctx context.Context, by api.Caller, ref api.SecretRef) (api.Secret, error) {
	return exclusively(ctx, v, by.Tenant, func(ctx context.Context, t *tenant) (api.Secret, error) {
		old, err := v.find(t, ref)
		switch {
		case err != nil:
			return api.Secret{}, err
		case old.Version == 0:
			return api.Secret{}, errNotFound()
		case old.deleted():
			return old.view(), nil
		}
		s := &secret{Stored: old.followed(by, true)}
		s.Record.Subject = ref.Subject
		if err := v.save(ctx, t, s); err != nil {
			return api.Secret{}, err
		}
		v.retire(t, old.values)
		return s.view(), nil
	})
}

func errNotFound() error {
	return api.Errorf(api.CodeSecretNotFound, "there is no such secret; check its name and subject")
}

func (v *Vault) check(tenant string, ref api.SecretRef, values map[string]string) error {
	size := 0
	for field, value := range values {
		if size += len(value); name.Check("field", field) != nil || value == "" || !utf8.ValidString(value) {
			return api.Errorf(api.CodeInvalidRequest, "each field needs a name of letters, digits, '_', '.' and '-', and a value of UTF-8 text that is not empty")
		}
	}
	switch {
	case name.Check("secret", ref.Name) != nil:
		return api.Errorf(api.CodeInvalidRequest, "a secret's name is 1 to 64 letters, digits, '_', '.' or '-', starting with a letter or digit")
	case len(ref.Subject) > 255 || !utf8.ValidString(ref.Subject):
		return api.Errorf(api.CodeInvalidRequest, "a subject is at most 255 bytes of UTF-8")
	case len(values) > maxFields || config.Size(size) > v.Limits.Secret:
		return api.Errorf(api.CodeTooLarge, "a secret may have %d fields, and %v in all (limits.secret)", maxFields, v.Limits.Secret)
	}
	// These are stored and shown as they are, so masking them is no option.
	own := redact.New(slices.Collect(maps.Values(values)))
	for _, label := range slices.AppendSeq([]string{ref.Name, ref.Subject}, maps.Keys(values)) {
		if _, masked := v.Masks.For(tenant).Text(label); masked > 0 || own.Contains([]byte(label)) {
			return api.Errorf(api.CodeInvalidRequest, "the name of the secret, its subject or a field holds a secret; choose another")
		}
	}
	return nil
}

// find returns the secret that is there, or an empty one, if it has the version that was asked for.
func (v *Vault) find(t *tenant, ref api.SecretRef) (*secret, error) {
	place := v.Store.SecretPlace(ref.Subject, ref.Name)
	s := cmp.Or(t.secrets[place], &secret{Stored: store.Stored[store.Secret]{Place: place}})
	version := s.Record.Version
	if s.deleted() {
		version = 0
	}
	// A damaged record has lost its version, and must not pass for an absence.
	if ref.IfVersion != nil && s.Err != nil && version == 0 {
		return nil, s.Err
	}
	if ref.IfVersion != nil && *ref.IfVersion != version {
		return nil, api.Errorf(api.CodeVersionConflict, "the secret's version is %d, and not %d; read it again before you change it", version, *ref.IfVersion)
	}
	return s, nil
}

func (v *Vault) room(t *tenant, old *secret, values map[string]string) error {
	size, count := 0, 1
	add := func(values map[string]string) {
		for _, value := range values {
			size += len(value)
		}
	}
	add(values)
	for _, s := range t.secrets {
		if s != old {
			add(s.values)
			count++
		}
	}
	switch {
	case config.Size(size) > v.Limits.Vault:
		return api.Errorf(api.CodeTooLarge, "the tenant's secrets would be larger than %v (limits.vault); delete some", v.Limits.Vault)
	case count > v.Limits.SecretNames && old.Version == 0:
		return api.Errorf(api.CodeTooLarge, "the tenant has used %d names for secrets (limits.secret_names); use one of those again", v.Limits.SecretNames)
	}
	return nil
}

// save checks the keys too, so that no value lands under one that a rotation has destroyed.
func (v *Vault) save(ctx context.Context, t *tenant, s *secret) error {
	if err := v.commit(ctx, t, store.VaultWrite{Secret: &s.Stored, Keys: &t.keys}); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	t.secrets[s.Place] = s
	return nil
}

// saveKeys replaces a tenant's keys, together with any record of a rotation.
func (v *Vault) saveKeys(ctx context.Context, t *tenant, plain map[int][]byte, rotation *store.Rotation) (err error) {
	keys := t.keys
	keys.Err = nil
	if keys.Record, err = wrapKeys(ctx, v.Root, t.name, plain); err != nil {
		return err
	}
	if err := v.commit(ctx, t, store.VaultWrite{Keys: &keys, SaveKeys: true, Rotation: rotation}); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	t.keys, t.plain = keys, plain
	return nil
}

func (v *Vault) commit(ctx context.Context, t *tenant, w store.VaultWrite) error {
	w.Tenant = t.name
	err := v.Store.SaveVault(ctx, w)
	if errors.Is(err, store.ErrConflict) && !v.Store.Shared() {
		return cmp.Or(v.writable(t), error(api.Errorf(api.CodeVersionConflict, "the vault has changed in the ledger; restart the host")))
	}
	return err
}

func (s *secret) deleted() bool { return s.Err == nil && len(s.values) == 0 }

// followed returns the record that comes after this one, with no value yet.
func (s *secret) followed(by api.Caller, deletion bool) store.Stored[store.Secret] {
	next, now := s.Stored, time.Now().UnixMicro()
	r := &next.Record
	if !s.deleted() {
		r.Tombstones = append(slices.Clip(r.Tombstones), store.Tombstone{Version: r.Version, Deleted: deletion, By: by.Subject, At: now})
		r.Tombstones = r.Tombstones[max(0, len(r.Tombstones)-maxTombstones):]
	}
	next.Err, r.Fields, r.Generation, r.By, r.At = nil, nil, 0, by.Subject, now
	return next
}

// Get returns what can be read of a secret.
func (v *Vault) Get(tenant string, ref api.SecretRef) (api.Secret, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if t := v.tenants[tenant]; t != nil && t.shred == nil {
		if s := t.secrets[v.Store.SecretPlace(ref.Subject, ref.Name)]; s != nil {
			return s.view(), nil
		}
	}
	return api.Secret{}, errNotFound()
}

// List returns a tenant's vault: all of it, or one subject's secrets.
func (v *Vault) List(tenant, subject string) api.Vault {
	v.mu.RLock()
	defer v.mu.RUnlock()
	list, t := api.Vault{Secrets: []api.Secret{}}, v.tenants[tenant]
	if t == nil {
		return list
	}
	if t.shred != nil {
		list.Shred = &api.Shred{Reason: t.shred.Reason, By: t.shred.By, At: timeOf(t.shred.At)}
		return list
	}
	list.Generation = t.generation()
	for place, s := range t.secrets {
		if subject == "" || place == v.Store.SecretPlace(subject, path.Base(place)) {
			list.Secrets = append(list.Secrets, s.view())
		}
	}
	slices.SortFunc(list.Secrets, func(a, b api.Secret) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func (s *secret) view() api.Secret {
	r := &s.Record
	view := api.Secret{Name: path.Base(s.Place), Subject: r.Subject, Version: r.Version, Deleted: s.deleted(), UpdatedBy: r.By, UpdatedAt: timeOf(r.At)}
	if coded, ok := errors.AsType[*api.Error](s.Err); ok {
		view.Error = coded.Message
	}
	for _, field := range r.Fields {
		shown := api.SecretField{Name: field.Name}
		if value := []rune(s.values[field.Name]); len(value) >= minHinted {
			shown.Last4 = string(value[len(value)-4:])
		}
		view.Fields = append(view.Fields, shown)
	}
	for _, t := range r.Tombstones {
		view.Tombstones = append(view.Tombstones, api.Tombstone{Version: t.Version, Deleted: t.Deleted, By: t.By, At: timeOf(t.At)})
	}
	return view
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
