package store

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// Reincarnate gives the store a new incarnation, and puts its keys under the
// current root key. Nothing else may be using the store.
func (s *Store) Reincarnate(ctx context.Context, root Root) error {
	entry, keys, err := s.ownKeys(ctx, root)
	if err != nil {
		return err
	}
	header := slices.Clone(entry.Value[:metaHeaderSize])
	_, _ = rand.Read(header[1:]) // never fails
	meta, err := s.wrapMeta(ctx, root, header, keys)
	if err != nil {
		return err
	}
	s.incarnation = string(header[1:])
	_, err = s.commit(abi.Txn{Puts: []abi.Put{{Key: entry.Key, Value: meta}}})
	return err
}

// Related reports whether two stores began as one, whatever their incarnations.
func (s *Store) Related(other *Store) bool {
	return hmac.Equal(s.Digest("related"), other.Digest("related"))
}

// Blank reports whether nothing has been stored but the header.
func (s *Store) Blank(ctx context.Context) (bool, error) {
	for _, r := range []abi.Scan{{End: []byte(metaKey)}, {Start: []byte(metaKey + "\x00")}} {
		if found, err := s.first(ctx, r); found != nil || err != nil {
			return false, err
		}
	}
	return true, nil
}
