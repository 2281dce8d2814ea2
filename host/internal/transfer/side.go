package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A side is the source or the destination, once open.
type side struct {
	Ledger
	role   string
	limits abi.LedgerInfo
	// version is that of the meta record or notice, and 0 if there is neither.
	version uint64
	notice  *store.Notice
	// header is the meta record, wherever it is kept.
	header  []byte
	receipt receipt
}

func open(ctx context.Context, role string, l Ledger) (_ *side, err error) {
	s := &side{Ledger: l, role: role}
	if s.limits, err = l.Open(ctx); err != nil {
		return nil, s.failed(err)
	}
	found, err := l.Get(ctx, [][]byte{[]byte(store.HeaderKey), []byte(store.KeptHeaderKey), []byte(store.ReceiptKey)})
	for _, e := range found {
		switch string(e.Key) {
		case store.HeaderKey:
			if s.version, s.notice = e.Version, store.NoticeIn(e.Value); s.notice == nil {
				s.header = e.Value
			}
		case store.KeptHeaderKey:
			s.header = e.Value
		case store.ReceiptKey:
			_ = json.Unmarshal(e.Value, &s.receipt) // a damaged one matches no copy
		}
	}
	return s, s.failed(err)
}

// openSource takes a ledger that is in service or retired.
func openSource(ctx context.Context, l Ledger) (*side, error) {
	switch s, err := open(ctx, "source", l); {
	case err != nil:
		return nil, err
	case s.notice != nil && !s.notice.Retired:
		return nil, Refuse("the source: %w", s.notice.Err())
	case s.header == nil:
		return nil, Refuse("the source holds no Holdfast store; check its config")
	default:
		return s, nil
	}
}

func (s *side) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the %s: %w", s.role, err)
}

// commit writes only if nobody else has written the meta record or notice.
func (s *side) commit(ctx context.Context, txn abi.Txn) (version uint64, _ error) {
	txn.Checks = []abi.Check{{Key: []byte(store.HeaderKey), Version: s.version}}
	switch results, err := s.Commit(ctx, []abi.Txn{txn}); {
	case err != nil:
		return 0, s.failed(err)
	case results[0].Outcome == abi.Conflict:
		return 0, s.failed(errors.New("a host or another copy has written to it meanwhile"))
	case results[0].Outcome != abi.Committed:
		return 0, s.failed(errors.New("it could not say whether a commit took effect"))
	default:
		return results[0].Version, nil
	}
}

// setMeta commits a meta record or notice, along with txn.
func (s *side) setMeta(ctx context.Context, value []byte, txn abi.Txn) (err error) {
	txn.Puts = append(txn.Puts, abi.Put{Key: []byte(store.HeaderKey), Value: value})
	s.version, err = s.commit(ctx, txn)
	return err
}

// has reports whether any key is in the range.
func (s *side) has(ctx context.Context, keys abi.Scan) (bool, error) {
	keys.Limit = 1
	page, err := s.Scan(ctx, keys)
	return len(page.Entries) > 0, s.failed(err)
}

func (s *side) checkNoHosts(ctx context.Context) error {
	if !s.limits.Shared {
		return nil
	}
	joined, err := s.has(ctx, store.AllMembers())
	if !joined {
		return err
	}
	const advice = "the source still has hosts; stop them all. One that was killed counts until " +
		"a host has been started on its data_dir and stopped cleanly"
	if s.notice != nil {
		return errors.New(advice + ", for which the source needs `holdfast ledger revive` first")
	}
	return errors.New(advice)
}
