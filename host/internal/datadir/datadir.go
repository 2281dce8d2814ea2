// Package datadir owns a host's data directory: its lock, and files in it that
// are replaced whole and durably.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrLocked means that another host has the directory.
var ErrLocked = errors.New("the data directory is in use by another Holdfast process")

// A Dir is a data directory that this host has to itself.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open creates the directory if need be, locks it, and makes its path durable.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create the data directory (data_dir): %w", err)
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("%s: %w; stop that one, or set another data_dir", path, ErrLocked)
	}
	if err := errors.Join(CheckLayout(path), d.syncPath()); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// syncPath syncs the directory and all above it. It does so at every start,
// since an earlier one may have been killed between making and syncing them.
func (d *Dir) syncPath() error {
	for dir := d.path; ; dir = filepath.Dir(dir) {
		err := SyncDir(dir)
		// A parent that cannot be opened, or has no sync, is none that a host made.
		notOurs := errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
			errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)
		if err != nil && (dir == d.path || !notOurs) {
			return err
		}
		if filepath.Dir(dir) == dir {
			return nil
		}
	}
}

// Path returns the path of a file in the directory, or of the directory if name is empty.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Make makes a new directory inside this one. It shares this one's lock, and is not to be closed.
func (d *Dir) Make(name string) (*Dir, error) {
	return &Dir{path: d.Path(name), lock: d.lock}, os.Mkdir(d.Path(name), 0o700)
}

// Replace gives a private file new contents. After a crash it has the old or
// the new, whole; after a nil error it has the new. Calls for one name must not overlap.
func (d *Dir) Replace(name string, contents []byte) error {
	// Always a new file: after a failed sync, the old one's pages cannot be trusted.
	temp := d.Path(name + ".new")
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(contents); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, d.Path(name)); err != nil {
		return err
	}
	return SyncDir(d.path)
}

// Close lets another host have the directory.
func (d *Dir) Close() error { return d.lock.Close() }

// SyncDir makes a directory's entries durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory cannot be opened for syncing there
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
