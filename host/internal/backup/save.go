package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/datadir"
)

// Save writes a backup to a new private file, which appears only once it is whole and
// durable. It calls open only if there is no such file and one can be made.
func Save(path string, open func() (io.ReadCloser, error)) (api.Backup, error) {
	if err := checkFree(path); err != nil {
		return api.Backup{}, err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".holdfast-backup-*.partial")
	if err != nil {
		return api.Backup{}, fmt.Errorf("cannot write a backup in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	saved, err := receive(f, open)
	if err := errors.Join(err, f.Close()); err != nil {
		return api.Backup{}, err
	}
	// A link, unlike a rename, fails if the name has been taken since. Not every file system has them.
	if os.Link(f.Name(), path) == nil {
		err = os.Remove(f.Name())
	} else if err = checkFree(path); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return api.Backup{}, err
	}
	return saved, datadir.SyncDir(filepath.Dir(path))
}

func checkFree(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return fmt.Errorf("%s: %w, and a backup overwrites nothing; choose another name", path, fs.ErrExist)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func receive(f *os.File, open func() (io.ReadCloser, error)) (api.Backup, error) {
	r, err := open()
	if err != nil {
		return api.Backup{}, err
	}
	defer r.Close()
	d, err := decode(io.TeeReader(r, f), func(file member, r io.Reader) error {
		_, err := io.CopyN(io.Discard, r, file.Size)
		return err
	})
	if err != nil {
		return api.Backup{}, fmt.Errorf("no backup was saved: %w", err)
	}
	return d.Backup, f.Sync()
}
