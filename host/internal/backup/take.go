package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

// snapshotPattern names the directories that hold a snapshot while it is read.
const snapshotPattern = "backup-*.tmp"

// anchors are the files that a backup has besides the ledger's. The root key is never one.
func anchors() []string { return []string{seal.FileName, vault.ShredFile} }

// A Source is the storage of a running host.
type Source struct {
	Dir    *datadir.Dir
	Ledger *ledger.Ledger
	Store  *store.Store
	Vault  *vault.Vault
}

// A Stream is the bytes of a backup. Closing it deletes its snapshot.
type Stream struct {
	api.Backup
	*io.PipeReader
	removed chan error
}

// Close must be called once.
func (s *Stream) Close() error { return errors.Join(s.PipeReader.Close(), <-s.removed) }

// Take makes a snapshot in the data directory first, so that a slow reader holds up nothing.
func (s Source) Take(ctx context.Context) (*Stream, error) {
	dir, err := os.MkdirTemp(s.Dir.Path(""), snapshotPattern)
	if err != nil {
		return nil, s.failed(ctx, err)
	}
	m, err := s.snapshot(ctx, dir)
	var header []byte
	if err == nil {
		header, err = m.header()
	}
	if err != nil {
		return nil, s.failed(ctx, errors.Join(err, os.RemoveAll(dir)))
	}
	r, w := io.Pipe()
	stream := &Stream{Backup: m.describe(len(header)), PipeReader: r, removed: make(chan error, 1)}
	go func() {
		err := encode(w, header, m.Files, os.DirFS(dir), s.Store)
		// Before the end is seen, since a reader that has it all may stop the host at once.
		stream.removed <- os.RemoveAll(dir)
		w.CloseWithError(err)
	}()
	return stream, nil
}

func (s Source) failed(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ledger.ErrNotEmbedded):
		return api.Errorf(api.CodeUnsupported, "the ledger %q keeps no data in the data directory, so Holdfast cannot back it up; use its store's own tools, if it has any", s.Ledger.Name())
	}
	return api.Errorf(api.CodeStorageFailed, "no backup was taken; it needs room in the data directory for a copy of the ledger: %v", err)
}

func (s Source) snapshot(ctx context.Context, dir string) (*manifest, error) {
	m := &manifest{TakenAt: time.Now().UTC().Truncate(time.Microsecond), Ledger: s.Ledger.Name()}
	if err := s.Vault.BetweenRotations(ctx, func() error { return s.Ledger.Snapshot(ctx, dir) }); err != nil {
		return nil, err
	}
	// They only grow, and are replaced whole, so they may be read afterwards.
	for _, name := range anchors() {
		text, err := os.ReadFile(s.Dir.Path(name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return m, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			m.Files = append(m.Files, member{path, info.Size()})
		}
		return err
	})
}
