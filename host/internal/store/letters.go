package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/holdfast/holdfast/abi"
)

// NewLetter returns one that has yet to be saved.
func NewLetter(from, to string, body []byte) *Letter {
	return &Letter{Key: []byte(letterPrefix + to + "/" + from + "/" + rand.Text()), Body: body}
}

// SaveLetter stores a letter, if it is as it was read and the term has not ended, and sets its new version.
func (s *Store) SaveLetter(ctx context.Context, term Term, l *Letter) (err error) {
	d := draft{store: s}
	d.within(term)
	d.check(l.Key, l.Version)
	d.replace(ctx, l.Key, l)
	l.Version, err = d.commit()
	return err
}

// Letter reads one again. It returns nil if that is not there.
func (s *Store) Letter(ctx context.Context, key []byte) (*Letter, error) {
	for {
		l := &Letter{Key: key}
		var err error
		if l.Version, err = s.load(ctx, key, l); err == nil && l.Version != 0 {
			return l, nil
		} else if !isDamage(err) {
			return nil, err
		}
		// A long one loses its chunks as it is taken.
		if now, _ := s.get(ctx, key); len(now) == 1 && now[0].Version == l.Version {
			return nil, err
		}
	}
}

// Inbox returns the letters that a host has yet to take.
func (s *Store) Inbox(ctx context.Context, host string) (letters []*Letter, _ error) {
	for page, err := range s.scan(ctx, under(letterPrefix+host+"/")) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			l := &Letter{Key: entry.Key, Version: entry.Version}
			if s.decode(ctx, entry, l) == nil && !l.Taken {
				letters = append(letters, l)
			}
		}
	}
	return letters, nil
}

// DropLetter deletes one, at whatever stage it is.
func (s *Store) DropLetter(ctx context.Context, key []byte) error {
	d := draft{store: s}
	d.unmark(string(key))
	d.dropChunks(ctx, key)
	_, err := d.commit()
	return err
}

// DropDeadLetters deletes those whose senders have gone, and the chunks of any that they never finished.
func (s *Store) DropDeadLetters(ctx context.Context, members Members) error {
	for _, prefix := range []string{letterPrefix, chunkPrefix + letterPrefix} {
		letters, err := s.versions(ctx, prefix)
		if err != nil {
			return err
		}
		for name := range letters {
			_, rest, _ := strings.Cut(name, "/")
			if from, _, _ := strings.Cut(rest, "/"); !members.Has(from) {
				// The check spares a sender that has only just joined.
				_, err := s.commit(abi.Txn{Checks: []abi.Check{{Key: memberKey(from)}}, Deletes: [][]byte{[]byte(prefix + name)}})
				if err != nil && !errors.Is(err, ErrConflict) {
					return err
				}
			}
		}
	}
	return nil
}
