package store

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"
)

// A signer computes HMAC-SHA256 under one key.
type signer struct{ pool sync.Pool }

func newSigner(key []byte) *signer {
	return &signer{sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

// sum puts each part's length before it, so that parts cannot run together.
func (s *signer) sum(parts ...[]byte) []byte {
	mac := s.pool.Get().(hash.Hash)
	defer s.pool.Put(mac)
	mac.Reset()
	scratch := make([]byte, 0, sha256.Size)
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(scratch, uint64(len(part))))
		mac.Write(part)
	}
	return mac.Sum(scratch)
}

// Digest returns a digest of the parts that only this store can compute, so
// that whoever reads the ledger cannot test guesses against it.
func (s *Store) Digest(parts ...string) []byte {
	raw := make([][]byte, len(parts))
	for i, part := range parts {
		raw[i] = []byte(part)
	}
	return s.digests.sum(raw...)
}
