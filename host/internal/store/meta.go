package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// The meta record is the first that a ledger gets:
//
//	format (1 byte) | incarnation (16) | the digest and record keys (32 each), wrapped
//
// The keys are random, and wrapped by the root key, so a new root key changes no
// digest and no other record. The incarnation tells this store from any other.
// The bytes before the keys are bound to them.
const (
	metaHeaderSize = 1 + 16
	keySize        = 32
)

// Root wraps the keys that are kept in the ledger. It has the contract of host.Keys.
type Root interface {
	Wrap(ctx context.Context, plain, bound []byte) ([]byte, error)
	Unwrap(ctx context.Context, wrapped, bound []byte) ([]byte, error)
}

func (s *Store) loadKeys(ctx context.Context, useRoot func(fresh bool) (Root, error)) error {
	meta, err := s.readMeta(ctx)
	if err != nil {
		return err
	}
	root, err := useRoot(meta == nil && !s.limits.Shared)
	if err != nil {
		return err
	}
	if meta == nil {
		if meta, err = s.createMeta(ctx, root); err != nil {
			return err
		}
	}
	keys, err := unwrapMeta(ctx, root, meta)
	if err != nil {
		return err
	}
	s.digests, s.records = newSigner(keys[:keySize]), newSigner(keys[keySize:])
	s.incarnation = string(meta[1:metaHeaderSize])
	return nil
}

// Incarnation tells this store from any other.
func (s *Store) Incarnation() string { return s.incarnation }

// readMeta returns nil only for an empty ledger.
func (s *Store) readMeta(ctx context.Context) ([]byte, error) {
	found, err := s.ledger.Get(ctx, [][]byte{[]byte(metaKey)})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		if page, err := s.ledger.Scan(ctx, abi.Scan{Limit: 1}); err != nil || len(page.Entries) == 0 {
			return nil, err
		}
		// Another host may have begun the ledger between the two reads.
		if found, err = s.ledger.Get(ctx, [][]byte{[]byte(metaKey)}); len(found) == 0 {
			return nil, cmp.Or(err, errors.New("the ledger holds data but no Holdfast header; check data_dir, or restore the ledger from a backup"))
		}
	}
	return found[0].Value, NoticeIn(found[0].Value).Err()
}

func unwrapMeta(ctx context.Context, root Root, meta []byte) ([]byte, error) {
	switch {
	case len(meta) > 0 && meta[0] > format:
		return nil, fmt.Errorf("the ledger has format %d, and this Holdfast reads up to %d; upgrade Holdfast", meta[0], format)
	case len(meta) < metaHeaderSize:
		return nil, errors.New("the ledger's header is damaged; restore the ledger from a backup")
	}
	keys, err := root.Unwrap(ctx, meta[metaHeaderSize:], meta[:metaHeaderSize:metaHeaderSize])
	if err == nil && len(keys) != 2*keySize {
		err = errors.New("they came back with another length")
	}
	if err != nil {
		return nil, fmt.Errorf("the ledger's keys cannot be unwrapped: %w", err)
	}
	return keys, nil
}

// wrapMeta returns only a record that it can read again, since a faulty key service must not cost the whole ledger.
func (s *Store) wrapMeta(ctx context.Context, root Root, header, keys []byte) ([]byte, error) {
	wrapped, err := root.Wrap(ctx, slices.Clone(keys), slices.Clone(header))
	if err != nil {
		return nil, fmt.Errorf("the ledger's keys cannot be wrapped: %w", err)
	}
	meta := slices.Concat(header, wrapped)
	switch again, err := unwrapMeta(ctx, root, meta); {
	case err != nil:
		return nil, err
	case !slices.Equal(again, keys) || len(meta) > s.limits.MaxValue:
		return nil, fmt.Errorf("the ledger's keys must unwrap to what was wrapped, from at most %d bytes", s.limits.MaxValue-metaHeaderSize)
	}
	return meta, nil
}

func (s *Store) createMeta(ctx context.Context, root Root) ([]byte, error) {
	random := make([]byte, metaHeaderSize+2*keySize)
	_, _ = rand.Read(random) // never fails
	random[0] = format
	meta, err := s.wrapMeta(ctx, root, random[:metaHeaderSize], random[metaHeaderSize:])
	if err != nil {
		return nil, err
	}
	key := []byte(metaKey)
	results, err := s.ledger.Commit(ctx, []abi.Txn{{Checks: []abi.Check{{Key: key}}, Puts: []abi.Put{{Key: key, Value: meta}}}})
	if err != nil {
		return nil, err
	}
	if results[0].Outcome == abi.Conflict {
		// Another host was first, and its keys are the ledger's.
		if theirs, err := s.readMeta(ctx); theirs != nil || err != nil {
			return theirs, err
		}
	}
	if results[0].Outcome != abi.Committed {
		return nil, fmt.Errorf("the ledger's first write ended as %s; start again", results[0].Outcome)
	}
	return meta, nil
}

// RewrapKeys puts the ledger's own keys under the current root key.
func (s *Store) RewrapKeys(ctx context.Context, root Root) error {
	entry, keys, err := s.ownKeys(ctx, root)
	if err != nil {
		return err
	}
	meta, err := s.wrapMeta(ctx, root, entry.Value[:metaHeaderSize], keys)
	if err == nil {
		_, err = s.commit(abi.Txn{Checks: []abi.Check{{Key: entry.Key, Version: entry.Version}}, Puts: []abi.Put{{Key: entry.Key, Value: meta}}})
	}
	return err
}

// CheckKeys returns an error unless the ledger could be opened with this root key.
func (s *Store) CheckKeys(ctx context.Context, root Root) error {
	_, _, err := s.ownKeys(ctx, root)
	return err
}

func (s *Store) ownKeys(ctx context.Context, root Root) (abi.Entry, []byte, error) {
	found, err := s.get(ctx, []byte(metaKey))
	if err != nil {
		return abi.Entry{}, nil, err
	}
	if len(found) == 0 {
		return abi.Entry{}, nil, errDamaged([]byte(metaKey), "is missing")
	}
	keys, err := unwrapMeta(ctx, root, found[0].Value)
	return found[0], keys, err
}
