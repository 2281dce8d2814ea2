package store

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// A Term is the time from a host's joining until it leaves or is evicted. It is the
// version of the host's [Member] record, so the ledger itself refuses a commit from
// a term that has ended. The zero Term is that of a ledger's only host, and never ends.
type Term struct {
	Host    string
	version uint64
}

// Members are in the order of their names.
type Members []Member

// Has reports whether a host is among them.
func (ms Members) Has(host string) bool {
	return slices.ContainsFunc(ms, func(m Member) bool { return m.Host == host })
}

func memberKey(host string) []byte { return []byte(memberPrefix + host) }

// within makes the transaction depend on a term that has not ended.
func (d *draft) within(term Term) {
	if term.Host != "" {
		d.checkOnce(memberKey(term.Host), term.version)
	}
}

// Join begins a term, under a name that has never been used. It checks the meta record,
// since a copy may have retired the ledger after this store was opened.
func (s *Store) Join(m Member) (Term, error) {
	for tried := uint64(0); ; {
		header, err := s.headerInService()
		if err != nil {
			return Term{}, err
		} else if header.Version == tried {
			return Term{}, ErrConflict
		}
		d := draft{store: s}
		d.check(header.Key, header.Version)
		d.check(memberKey(m.Host), 0)
		d.put(memberKey(m.Host), &m)
		d.mark(beatPrefix + m.Host)
		d.stamp(Topic{Kind: Hosts})
		if version, err := d.commit(); !errors.Is(err, ErrConflict) {
			return Term{m.Host, version}, err
		}
		tried = header.Version
	}
}

// Beat shows that a host is alive. It is ErrConflict if the term has ended.
func (s *Store) Beat(term Term) error {
	d := draft{store: s}
	d.within(term)
	d.mark(beatPrefix + term.Host)
	_, err := d.commit()
	return err
}

// Beats returns a value for each member, which differs after each of its beats.
func (s *Store) Beats(ctx context.Context) (map[string]uint64, error) {
	return s.versions(ctx, beatPrefix)
}

// Evict ends a host's term. It is ErrConflict if the host has made a beat since that one.
func (s *Store) Evict(host string, beat uint64) error {
	return s.endTerm(host, abi.Check{Key: []byte(beatPrefix + host), Version: beat})
}

// Leave ends a host's term, unless it has ended.
func (s *Store) Leave(host string) error { return s.endTerm(host) }

func (s *Store) endTerm(host string, checks ...abi.Check) error {
	d := draft{store: s, txn: abi.Txn{Checks: checks}}
	d.unmark(memberPrefix + host)
	d.unmark(beatPrefix + host)
	return d.publish(Topic{Kind: Hosts})
}

// Members lists the hosts whose terms have not ended. Of a damaged record it gives only the name.
func (s *Store) Members(ctx context.Context) (Members, error) {
	stored, err := loadStored[Member](ctx, s, memberPrefix, "")
	members := make(Members, len(stored))
	for i, one := range stored {
		members[i] = one.Record
		members[i].Host = one.Tenant
	}
	return members, err
}

// IsMember reports whether a host's term has yet to end.
func (s *Store) IsMember(ctx context.Context, host string) (bool, error) {
	found, err := s.get(ctx, memberKey(host))
	return len(found) > 0, err
}

// versions returns those of the keys under a prefix, by the rest of each key.
func (s *Store) versions(ctx context.Context, prefix string) (map[string]uint64, error) {
	versions := map[string]uint64{}
	for page, err := range s.scan(ctx, under(prefix)) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			versions[string(entry.Key[len(prefix):])] = entry.Version
		}
	}
	return versions, nil
}
