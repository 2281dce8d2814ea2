package store

import (
	"context"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
)

// SaveModule stores a plugin module under its digest, unless it is there intact.
func (s *Store) SaveModule(ctx context.Context, digest string, m *Module) error {
	if _, err := s.Module(ctx, digest); !isDamage(err) {
		return err
	}
	d := draft{store: s, err: s.Err()}
	d.put(moduleKey(digest), m)
	_, err := d.commit()
	return err
}

// Module reads a plugin module.
func (s *Store) Module(ctx context.Context, digest string) (*Module, error) {
	m := new(Module)
	return m, s.loadRequired(ctx, moduleKey(digest), m)
}

// DropModules deletes the modules that keep refuses, and any chunks that a
// crash left without their module. No module may be saved meanwhile.
func (s *Store) DropModules(ctx context.Context, keep func(digest string) bool) error {
	// What other hosts hold, or are about to, is not known.
	if s.Shared() {
		return nil
	}
	// What a run that is set aside needs is not known, and it may yet be restored.
	for range s.aside.Range {
		return nil
	}
	if err := s.Err(); err != nil {
		return err
	}
	// Records go before chunks, so that no record is left that cannot be read.
	for _, prefix := range []string{modulePrefix, chunkPrefix + modulePrefix} {
		// Reading one entry of each module is enough to learn its digest.
		for r := under(prefix); ; {
			first, err := s.first(ctx, r)
			if err != nil {
				return err
			}
			if first == nil {
				break
			}
			digest, _, _ := strings.Cut(string(first.Key[len(prefix):]), "/")
			own := under(prefix + digest + "/")
			if own.Start = first.Key; !keep(digest) {
				if err := s.deleteRange(ctx, own); err != nil {
					return err
				}
			}
			r.Start = own.End
		}
	}
	return nil
}

func (s *Store) deleteRange(ctx context.Context, r abi.Scan) error {
	for page, err := range s.scan(ctx, r) {
		if err != nil {
			return err
		}
		for group := range slices.Chunk(page, 2*maxTxnValues) {
			var txn abi.Txn
			for _, entry := range group {
				txn.Deletes = append(txn.Deletes, entry.Key)
			}
			if _, err := s.commit(txn); err != nil {
				return err
			}
		}
	}
	return nil
}

// Loaded reads the list of plugins that were loaded at run time.
func (s *Store) Loaded(ctx context.Context) (list Loaded, err error) {
	list.Version, err = s.load(ctx, []byte(loadedKey), &list)
	return list, err
}

// SaveLoaded replaces that list, if it still has the version that was read, and sets the new one.
func (s *Store) SaveLoaded(list *Loaded) (err error) {
	d := draft{store: s, err: s.Err()}
	d.check([]byte(loadedKey), list.Version)
	d.put([]byte(loadedKey), list)
	d.stamp(Topic{Kind: Plugins})
	list.Version, err = d.commit()
	return err
}
