package store

import (
	"context"
	"crypto/rand"
	"strings"
)

// A Topic is a part of the ledger that each host keeps in memory. On a shared ledger
// each change to one rewrites the topic's stamp, which is how the other hosts learn of it.
type Topic struct {
	Kind   TopicKind `json:"kind"`
	Tenant string    `json:"tenant,omitempty"`
}

// A TopicKind is part of a key, and so a format.
type TopicKind string

// The kinds of topic.
const (
	Agents  TopicKind = "agents" // a tenant's seals, forks and added agents
	Vault   TopicKind = "vault"  // a tenant's, or with none the rotation of the root key
	Plugins TopicKind = "plugins"
	Hosts   TopicKind = "hosts"
)

// stamp notes a change to a topic. If it is the transaction's first put, its random value is how that is recognised.
func (d *draft) stamp(topic Topic) {
	if d.store.Shared() {
		d.label(topic.key(), rand.Text())
		d.mark(stampKey)
	}
}

func (t Topic) key() string { return stampPrefix + string(t.Kind) + "/" + t.Tenant }

// draftOnce begins a change to a topic whose own checks would let it commit twice: if its reply
// were lost, the second sending could undo another host's change. So it checks the stamp too.
func (s *Store) draftOnce(topic Topic) draft {
	d := draft{store: s}
	if s.Shared() {
		var version uint64
		version, d.err = s.version(s.ctx, topic.key())
		d.check([]byte(topic.key()), version)
		d.stamp(topic)
	}
	return d
}

// publish commits a change to a topic.
func (d *draft) publish(topic Topic) error {
	d.stamp(topic)
	_, err := d.commit()
	return err
}

// Stamp returns a value that differs after each change to any topic.
func (s *Store) Stamp(ctx context.Context) (uint64, error) { return s.version(ctx, stampKey) }

func (s *Store) version(ctx context.Context, key string) (uint64, error) {
	found, err := s.get(ctx, []byte(key))
	if len(found) == 0 {
		return 0, err
	}
	return found[0].Version, nil
}

// Stamps returns such a value for each topic that has ever changed.
func (s *Store) Stamps(ctx context.Context) (map[Topic]uint64, error) {
	versions, err := s.versions(ctx, stampPrefix)
	stamps := make(map[Topic]uint64, len(versions))
	for name, version := range versions {
		kind, tenant, _ := strings.Cut(name, "/")
		stamps[Topic{TopicKind(kind), tenant}] = version
	}
	return stamps, err
}
