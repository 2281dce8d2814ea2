package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/abi"
)

// The meta record is the first that a ledger gets:
//
//	format (1 byte) | incarnation (16) | the digest and record keys (32 each), wrapped
//
// The keys are random, and wrapped under the root key with AES-256-GCM, so
// changing the root key rewrites this record alone. The incarnation tells this
// store from any other. The bytes before the keys are the associated data.
const (
	metaHeaderSize = 1 + 16
	keySize        = 32
)

func (s *Store) loadKeys(ctx context.Context, rootKey func(fresh bool) ([]byte, error)) error {
	meta, err := s.readMeta(ctx)
	if err != nil {
		return err
	}
	root, err := rootKey(meta == nil && !s.limits.Shared)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(root)
	if err != nil {
		return err
	}
	wrap, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return err
	}
	if meta == nil {
		if meta, err = s.createMeta(ctx, wrap); err != nil {
			return err
		}
	}
	keys, err := wrap.Open(nil, nil, meta[metaHeaderSize:], meta[:metaHeaderSize])
	if err != nil || len(keys) != 2*keySize {
		return errors.New("the ledger was made with another root key; put back the host.key or HOLDFAST_KEY that it was made with")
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
		page, err := s.ledger.Scan(ctx, abi.Scan{Limit: 1})
		if err == nil && len(page.Entries) > 0 {
			err = errors.New("the ledger holds data but no Holdfast header; check data_dir, or restore the ledger from a backup")
		}
		return nil, err
	}
	switch meta := found[0].Value; {
	case len(meta) > 0 && meta[0] > format:
		return nil, fmt.Errorf("the ledger has format %d, and this Holdfast reads up to %d; upgrade Holdfast", meta[0], format)
	case len(meta) < metaHeaderSize:
		return nil, errors.New("the ledger's header is damaged; restore the ledger from a backup")
	default:
		return meta, nil
	}
}

func (s *Store) createMeta(ctx context.Context, wrap cipher.AEAD) ([]byte, error) {
	random := make([]byte, metaHeaderSize+2*keySize)
	_, _ = rand.Read(random) // never fails
	random[0] = format
	header, keys := random[:metaHeaderSize:metaHeaderSize], random[metaHeaderSize:]
	meta := wrap.Seal(header, nil, keys, header)

	key := []byte(metaKey)
	results, err := s.ledger.Commit(ctx, []abi.Txn{{Checks: []abi.Check{{Key: key}}, Puts: []abi.Put{{Key: key, Value: meta}}}})
	if err != nil {
		return nil, err
	}
	if results[0].Outcome != abi.Committed {
		return nil, fmt.Errorf("the ledger's first write ended as %s; start again", results[0].Outcome)
	}
	return meta, nil
}
