package store

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
)

// SubmissionKey returns the id of the record for a caller's idempotency key.
func (s *Store) SubmissionKey(by api.Caller, agent, key string) []byte {
	return s.Digest("key", by.Tenant, by.Subject, "submit", agent, key)
}

// Binding reads the record of an idempotency key. Its Version is 0 if the key is new.
func (s *Store) Binding(ctx context.Context, id []byte) (Binding, error) {
	b := Binding{ID: id}
	var err error
	b.Version, err = s.load(ctx, bindingKey(id), &b)
	return b, err
}

// Bind stores a binding that has no run, if its record is still as it was read.
func (s *Store) Bind(b Binding) error {
	d := draft{store: s}
	d.bind(&b)
	_, err := d.commit()
	return err
}

func (d *draft) bind(b *Binding) {
	key := bindingKey(b.ID)
	d.check(key, b.Version)
	d.put(key, b)
}
