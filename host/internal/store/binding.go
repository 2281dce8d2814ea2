package store

import (
	"context"

	"github.com/holdfast/holdfast/abi"
)

// Binding reads the record of an idempotency key. Its Version is 0 if the key is new.
func (s *Store) Binding(ctx context.Context, id []byte) (Binding, error) {
	b := Binding{ID: id}
	var err error
	b.Version, err = s.load(ctx, bindingKey(id), &b)
	return b, err
}

// Bind stores a binding that has no run, if its record is still as it was read.
func (s *Store) Bind(b Binding) error {
	var txn abi.Txn
	if err := s.addBinding(&txn, &b); err != nil {
		return err
	}
	_, err := s.commit(txn)
	return err
}

func (s *Store) addBinding(txn *abi.Txn, b *Binding) error {
	put, err := s.put(bindingKey(b.ID), b)
	txn.Checks = append(txn.Checks, abi.Check{Key: put.Key, Version: b.Version})
	txn.Puts = append(txn.Puts, put)
	return err
}
