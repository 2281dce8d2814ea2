package store

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

const (
	scanLimit = 256
	// A read bears with this many reopenings, and waits this long for each.
	readAttempts = 3
	reopenWait   = time.Second
)

// A record is a pointer to one of the stored types.
type record[T any] interface {
	*T
	msgp.Unmarshaler
}

// read runs a read of the ledger, and trusts it only if no storage error came
// between the last reopening and its end. It tries again after another's error,
// so that one unreadable record does not fail everyone's requests.
func (s *Store) read(ctx context.Context, f func() error) error {
	var cause error
	for range readAttempts {
		before, stale := s.awaitReopening(ctx)
		var err error
		if stale == nil && s.ctx.Err() == nil {
			err = f()
		}
		switch after, _, _ := s.health.readState(); {
		case s.ctx.Err() != nil:
			return errClosed()
		case ctx.Err() != nil && (err != nil || stale != nil):
			return ctx.Err()
		case stale != nil && s.Err() != nil:
			return errRead(stale)
		case stale != nil || after != before:
			cause = cmp.Or(stale, errors.New("the ledger is being reopened"))
		case err != nil:
			s.health.suspect(err)
			select {
			case s.reopen <- struct{}{}:
			default:
			}
			return errRead(err)
		default:
			return nil
		}
	}
	return errRead(cause)
}

func (s *Store) awaitReopening(ctx context.Context) (epoch int, stale error) {
	epoch, reopening, stale := s.health.readState()
	if stale == nil || s.Err() != nil {
		return epoch, stale
	}
	select {
	case <-reopening:
	case <-time.After(reopenWait):
	case <-ctx.Done():
	}
	epoch, _, stale = s.health.readState()
	return epoch, stale
}

func errRead(cause error) error {
	return api.Errorf(api.CodeStorageFailed, "storage could not be read; repeat the same request: %v", cause)
}

func (s *Store) keysPerGet() int { return s.limits.MaxBatch / (s.limits.MaxKey + s.limits.MaxValue) }

// get returns those of the keys that exist, in order.
func (s *Store) get(ctx context.Context, keys ...[]byte) (found []abi.Entry, err error) {
	for group := range slices.Chunk(keys, s.keysPerGet()) {
		var entries []abi.Entry
		err := s.read(ctx, func() (err error) {
			entries, err = s.ledger.Get(ctx, group)
			return err
		})
		if err != nil {
			return nil, err
		}
		found = append(found, entries...)
	}
	return found, nil
}

// load reads one record and returns its version, which is 0 if it is absent.
func (s *Store) load(ctx context.Context, key []byte, record msgp.Unmarshaler) (version uint64, err error) {
	found, err := s.lookUp(ctx, key)
	if found.Version == 0 {
		return 0, err
	}
	return found.Version, s.decode(ctx, found, record)
}

// loadIfAny returns nil if there is no such record.
func loadIfAny[T any, P record[T]](ctx context.Context, s *Store, key []byte) (*T, error) {
	found := new(T)
	if version, err := s.load(ctx, key, P(found)); err != nil || version == 0 {
		return nil, err
	}
	return found, nil
}

// loadRequired reads a record that something else refers to.
func (s *Store) loadRequired(ctx context.Context, key []byte, record msgp.Unmarshaler) error {
	version, err := s.load(ctx, key, record)
	if err == nil && version == 0 {
		err = errDamaged(key, "is missing")
	}
	return err
}

// first returns the first entry of a range, or nil.
func (s *Store) first(ctx context.Context, r abi.Scan) (*abi.Entry, error) {
	r.Limit = 1
	for page, err := range s.scan(ctx, r) {
		if err != nil {
			return nil, err
		}
		return &page[0], nil
	}
	return nil, nil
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
