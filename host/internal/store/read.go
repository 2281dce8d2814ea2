package store

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
)

const scanLimit = 256

// read runs one read of the ledger, and trusts it only if no storage error
// came between the last reopening and its end.
func (s *Store) read(ctx context.Context, f func() error) error {
	if s.ctx.Err() != nil {
		return errClosed()
	}
	before, stale := s.health.readState()
	if stale != nil {
		return errStorage(stale)
	}
	err := f()
	switch after, _ := s.health.readState(); {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil && s.ctx.Err() != nil:
		return errClosed()
	case after != before:
		return errStorage(errors.New("the ledger is being reopened"))
	case err != nil:
		s.health.suspect(err)
		select {
		case s.reopen <- struct{}{}:
		default:
		}
		return errStorage(err)
	}
	return nil
}

// get returns those of the keys that exist, in order.
func (s *Store) get(ctx context.Context, keys ...[]byte) (found []abi.Entry, err error) {
	for group := range slices.Chunk(keys, s.limits.MaxBatch/(s.limits.MaxKey+s.limits.MaxValue)) {
		err := s.read(ctx, func() error {
			entries, err := s.ledger.Get(ctx, group)
			found = append(found, entries...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// load reads one record and returns its version, which is 0 if it is absent.
func (s *Store) load(ctx context.Context, key []byte, record msgp.Unmarshaler) (version uint64, err error) {
	found, err := s.get(ctx, key)
	if err != nil || len(found) == 0 {
		return 0, err
	}
	return found[0].Version, s.decode(ctx, found[0], record)
}

// scan yields a range, a page of r.Limit entries at a time. An error ends it.
func (s *Store) scan(ctx context.Context, r abi.Scan) iter.Seq2[[]abi.Entry, error] {
	return func(yield func([]abi.Entry, error) bool) {
		for {
			var page abi.Page
			err := s.read(ctx, func() (err error) {
				page, err = s.ledger.Scan(ctx, r)
				return err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page.Entries) == 0 || !yield(page.Entries, nil) || !page.More {
				return
			}
			if last := page.Entries[len(page.Entries)-1].Key; r.Reverse {
				r.End = last
			} else {
				r.Start = append(slices.Clip(last), 0)
			}
		}
	}
}
