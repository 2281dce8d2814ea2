package vault

import (
	"cmp"
	"context"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A value is encrypted with AES-256-GCM and a random nonce. Its key is derived from
// the tenant's by HKDF-SHA256, and both that and the associated data are its
// position, so it decrypts nowhere else. Positions are a stored format.

func keyPosition(tenant string, generation int) []byte {
	return fmt.Appendf(nil, "holdfast tenant key 1 %q %d", tenant, generation)
}

func valuePosition(tenant string, s *store.Stored[store.Secret], field string) string {
	return fmt.Sprintf("holdfast secret 1 %q %q %q %d %d", tenant, s.Place, field, s.Record.Version, s.Record.Generation)
}

func cipherAt(tenantKey []byte, position string) (cipher.AEAD, error) {
	if len(tenantKey) != keyring.KeySize {
		return nil, errors.New("its key is missing")
	}
	key, err := hkdf.Key(sha256.New, tenantKey, nil, position, keyring.KeySize)
	if err != nil {
		return nil, err
	}
	return keyring.Cipher(key)
}

func (t *tenant) generation() int {
	if keys := t.keys.Record.Keys; len(keys) > 0 {
		return keys[len(keys)-1].Generation
	}
	return 0
}

// encrypt fills in a secret's fields, under the tenant's newest key.
func (t *tenant) encrypt(s store.Stored[store.Secret], values map[string]string) (*secret, error) {
	s.Record.Generation, s.Record.Fields = t.generation(), nil
	for _, field := range slices.Sorted(maps.Keys(values)) {
		position := valuePosition(t.name, &s, field)
		gcm, err := cipherAt(t.plain[s.Record.Generation], position)
		if err != nil {
			return nil, err
		}
		s.Record.Fields = append(s.Record.Fields, store.SealedField{Name: field, Ciphertext: gcm.Seal(nil, nil, []byte(values[field]), []byte(position))})
	}
	return &secret{s, values}, nil
}

// decrypt gives a secret its values, or else its Err.
func (t *tenant) decrypt(s store.Stored[store.Secret]) *secret {
	values := map[string]string{}
	for _, field := range s.Record.Fields {
		position := valuePosition(t.name, &s, field.Name)
		gcm, err := cipherAt(t.plain[s.Record.Generation], position)
		var value []byte
		if err == nil {
			value, err = gcm.Open(nil, nil, field.Ciphertext, []byte(position))
		}
		values[field.Name], s.Err = string(value), cmp.Or(s.Err, err)
	}
	if s.Err != nil {
		s.Err, values = api.Errorf(api.CodeRecordDamaged, "secret %q cannot be decrypted: its record or its tenant's key is damaged", path.Base(s.Place)), nil
	}
	return &secret{s, values}
}

// wrapKeys returns only what it can unwrap again, since a faulty key service must not cost a vault.
func wrapKeys(ctx context.Context, root store.Root, tenant string, plain map[int][]byte) (keys store.TenantKeys, _ error) {
	for _, generation := range slices.Sorted(maps.Keys(plain)) {
		wrapped, err := root.Wrap(ctx, slices.Clone(plain[generation]), keyPosition(tenant, generation))
		if err != nil {
			return keys, api.Errorf(api.CodeKeysUnavailable, "the tenant's key cannot be wrapped: %v", err)
		}
		keys.Keys = append(keys.Keys, store.WrappedKey{Generation: generation, Wrapped: wrapped})
	}
	again, err := unwrapKeys(ctx, root, tenant, keys)
	if err == nil && !maps.EqualFunc(again, plain, slices.Equal) {
		err = api.Errorf(api.CodeKeysUnavailable, "the tenant's key does not unwrap to what was wrapped")
	}
	return keys, err
}

func unwrapKeys(ctx context.Context, root store.Root, tenant string, keys store.TenantKeys) (map[int][]byte, error) {
	plain := map[int][]byte{}
	for _, k := range keys.Keys {
		key, err := root.Unwrap(ctx, k.Wrapped, keyPosition(tenant, k.Generation))
		if err != nil {
			return nil, api.Errorf(api.CodeKeysUnavailable, "the tenant's key cannot be unwrapped: %v", err)
		}
		plain[k.Generation] = key
	}
	return plain, nil
}
