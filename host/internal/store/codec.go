package store

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// Every record but meta is stored as
//
//	format (1 byte) | form (1) | body | tag (16)
//
// The tag is an HMAC of the record's key and the bytes before the tag, so a
// record that was altered, or moved to another key, is refused. An inline body
// is MessagePack. A record too long for the ledger is first written, whole, as
// chunks, and its key then gets a pointer: a nonce (16) and the number of chunks (4).
const (
	format = 1

	formInline  = 0
	formPointer = 1

	headerSize  = 2
	tagSize     = 16
	nonceSize   = 16
	pointerSize = headerSize + nonceSize + 4 + tagSize
)

// A draft is a transaction in the making. After an error it takes no more records.
type draft struct {
	store *Store
	txn   abi.Txn
	// chunks are the keys that were written ahead of the transaction.
	chunks [][]byte
	err    error
}

// check makes the transaction depend on a key's version, 0 for absent.
func (d *draft) check(key []byte, version uint64) {
	d.txn.Checks = append(d.txn.Checks, abi.Check{Key: key, Version: version})
}

// checkOnce is check for a key that several parts of a transaction may rest on.
func (d *draft) checkOnce(key []byte, version uint64) {
	if !slices.ContainsFunc(d.txn.Checks, func(c abi.Check) bool { return bytes.Equal(c.Key, key) }) {
		d.check(key, version)
	}
}

// mark adds an index entry.
func (d *draft) mark(key string) { d.txn.Puts = append(d.txn.Puts, abi.Put{Key: []byte(key)}) }

// label adds an index entry that has a value.
func (d *draft) label(key, value string) {
	d.txn.Puts = append(d.txn.Puts, abi.Put{Key: []byte(key), Value: []byte(value)})
}

func (d *draft) unmark(key string) { d.txn.Deletes = append(d.txn.Deletes, []byte(key)) }

// put adds a record. If it must be chunked, the chunks are durable on return.
func (d *draft) put(key []byte, record msgp.MarshalSizer) {
	if d.err != nil {
		return
	}
	value := append(make([]byte, 0, headerSize+record.Msgsize()+tagSize), format, formInline)
	value, d.err = record.MarshalMsg(value)
	if value = d.store.tag(key, value); len(value) > d.store.limits.MaxValue {
		value = d.putChunks(key, value)
	}
	d.txn.Puts = append(d.txn.Puts, abi.Put{Key: key, Value: value})
}

func (d *draft) putChunks(key, value []byte) (pointer []byte) {
	nonce := make([]byte, nonceSize)
	_, _ = rand.Read(nonce) // never fails
	var chunks []abi.Put
	for chunk := range slices.Chunk(value, d.store.limits.MaxValue) {
		put := abi.Put{Key: chunkKey(key, nonce, len(chunks)), Value: chunk}
		chunks, d.chunks = append(chunks, put), append(d.chunks, put.Key)
	}
	for group := range slices.Chunk(chunks, maxTxnValues) {
		if d.err == nil {
			_, d.err = d.store.commit(abi.Txn{Puts: group})
		}
	}
	return d.store.tag(key, binary.BigEndian.AppendUint32(append([]byte{format, formPointer}, nonce...), uint32(len(chunks))))
}

// fit writes the longest records ahead, as chunks, until the rest fits in one commit.
func (d *draft) fit() {
	for d.err == nil && sizeOf(d.txn) > d.store.limits.MaxBatch {
		longest := &d.txn.Puts[0]
		for i, put := range d.txn.Puts {
			if len(put.Value) > len(longest.Value) {
				longest = &d.txn.Puts[i]
			}
		}
		if len(longest.Value) <= pointerSize {
			d.err = api.Errorf(api.CodeTooLarge, "one step writes more keys than the ledger takes in a commit; lower limits.tree_runs")
			return
		}
		longest.Value = d.putChunks(longest.Key, longest.Value)
	}
}

// commit sends the transaction. If it is refused, its chunks are taken back.
func (d *draft) commit() (version uint64, err error) {
	if d.fit(); d.err != nil {
		return 0, d.err
	}
	if version, err = d.store.commit(d.txn); errors.Is(err, ErrConflict) {
		for group := range slices.Chunk(d.chunks, maxTxnValues) {
			_, _ = d.store.commit(abi.Txn{Deletes: group}) // fails only once the store is closed
		}
	}
	return version, err
}

func (s *Store) tag(key, value []byte) []byte {
	return append(value, s.records.sum(key, value)[:tagSize]...)
}

// decode authenticates an entry and reads it into record.
func (s *Store) decode(ctx context.Context, e abi.Entry, record msgp.Unmarshaler) error {
	form, body, err := s.verify(e.Key, e.Value)
	if err == nil && form == formPointer {
		var whole []byte
		if whole, err = s.readChunks(ctx, e.Key, body); err != nil {
			return err
		}
		_, body, err = s.verify(e.Key, whole)
	}
	if err != nil {
		return err
	}
	if _, err := record.UnmarshalMsg(body); err != nil {
		return errDamaged(e.Key, "cannot be decoded")
	}
	return nil
}

func (s *Store) verify(key, value []byte) (form byte, body []byte, err error) {
	if len(value) > 0 && value[0] > format {
		return 0, nil, api.Errorf(api.CodeRecordDamaged, "the stored record %q has format %d, and is not used; "+
			"if a newer Holdfast wrote it, upgrade Holdfast, or else restore the ledger from a backup", key, value[0])
	}
	end := len(value) - tagSize
	if end < headerSize || !hmac.Equal(value[end:], s.records.sum(key, value[:end])[:tagSize]) {
		return 0, nil, errDamaged(key, "fails authentication")
	}
	return value[1], value[headerSize:end], nil
}

// readChunks leaves a missing chunk for the whole record's tag to find.
func (s *Store) readChunks(ctx context.Context, key, pointer []byte) ([]byte, error) {
	keys := make([][]byte, binary.BigEndian.Uint32(pointer[nonceSize:]))
	for i := range keys {
		keys[i] = chunkKey(key, pointer[:nonceSize], i)
	}
	chunks, err := s.get(ctx, keys...)
	values := make([][]byte, len(chunks))
	for i, chunk := range chunks {
		values[i] = chunk.Value
	}
	return bytes.Join(values, nil), err
}

func errDamaged(key []byte, what string) error {
	return api.Errorf(api.CodeRecordDamaged, "the stored record %q %s, and is not used; restore the ledger from a backup to get it back", key, what)
}

func isDamage(err error) bool { return api.CodeOf(err) == api.CodeRecordDamaged }
