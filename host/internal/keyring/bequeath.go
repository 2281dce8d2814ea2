package keyring

import "github.com/holdfast/holdfast/host/internal/anchor"

// Missing reports whether [Find] found no key.
func (r *Ring) Missing() bool { return r.unsaved }

// SaveIn gives another data directory the ring's keys, durably.
func (r *Ring) SaveIn(dir anchor.Dir) error { return (&Ring{dir: dir}).save(r.keys) }
