package journal

import (
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
)

// overhead is roughly the memory that an entry takes besides its key and value.
const overhead = 128

// An entry is a key's value. With version 0, it is the key's deletion.
type entry struct {
	key, value string
	version    uint64
}

func (e *entry) deleted() bool { return e.version == 0 }

func (e *entry) size() int { return len(e.key) + len(e.value) + overhead }

func (e *entry) export() abi.Entry {
	return abi.Entry{Key: []byte(e.key), Value: []byte(e.value), Version: e.version}
}

// changes holds the latest entry for each key.
type changes map[string]*entry

func (c changes) add(e *entry) { c[e.key] = e }

func (c changes) sorted() []*entry {
	return slices.SortedFunc(maps.Values(c), func(a, b *entry) int { return strings.Compare(a.key, b.key) })
}

// An index is the live entries in order of key. It is never changed, so a
// commit that is refused has nothing to undo. Making the next one copies a
// pointer for each entry, which a small store can afford.
type index struct {
	entries []*entry
	size    int // of all the entries
}

// with returns the index after some changes, which are in order of key.
func (x index) with(changed []*entry) index {
	next := index{entries: make([]*entry, 0, len(x.entries)+len(changed)), size: x.size}
	rest := x.entries
	for _, e := range changed {
		at, found := search(rest, e.key)
		next.entries, rest = append(next.entries, rest[:at]...), rest[at:]
		if found {
			next.size -= rest[0].size()
			rest = rest[1:]
		}
		if !e.deleted() {
			next.size += e.size()
			next.entries = append(next.entries, e)
		}
	}
	next.entries = append(next.entries, rest...)
	return next
}

func (x index) find(key string) *entry {
	if at, found := search(x.entries, key); found {
		return x.entries[at]
	}
	return nil
}

// between returns the entries from start up to end, which is empty for no bound.
func (x index) between(start, end string) []*entry {
	from, _ := search(x.entries, start)
	rest := x.entries[from:]
	if end == "" {
		return rest
	}
	to, _ := search(rest, end)
	return rest[:to]
}

func search(entries []*entry, key string) (at int, found bool) {
	return slices.BinarySearchFunc(entries, key, func(e *entry, key string) int { return strings.Compare(e.key, key) })
}
