// Package files implements the files capability on one directory.
//
// The plugin decides what to write and when to sync. This package keeps it
// inside the directory and the limits, and sees that no failure goes unreported.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/datadir"
)

const (
	dirMode  = 0o700
	fileMode = 0o600
)

// A Dir is an open directory. It is safe for concurrent use.
//
// Once the storage has failed, the Dir refuses everything: Linux reports a
// failed write-back once, and the next sync succeeds without the lost pages.
// The way back is to close it and call [Open] again.
type Dir struct {
	mu   sync.Mutex
	root *os.Root
	self *os.File // the directory, for syncing
	// files holds every file open from first to last, because a sync may not
	// report a failure from before its descriptor was opened. It is also the
	// only way from a name to a file, so no link made later is followed.
	files   map[string]*file
	failure error
}

type file struct {
	handle
	size int64
}

// A handle is an [*os.File], or in tests one that fails.
type handle interface {
	ReadAt([]byte, int64) (int, error)
	WriteAt([]byte, int64) (int, error)
	Truncate(int64) error
	Sync() error
	Close() error
}

// Open opens the directory at path, creating it if need be, and makes its name
// durable. What is in it is left for the plugin to make durable.
//
// Nothing else may be changing the directory. Entries whose names a plugin
// could not use, such as ".DS_Store", are left alone and unseen.
func Open(path string) (*Dir, error) {
	d := &Dir{files: map[string]*file{}}
	if err := d.open(path); err != nil {
		_ = d.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return d, nil
}

func (d *Dir) open(path string) error {
	if err := os.Mkdir(path, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return errors.New("it must be a directory, not a file or a link; to keep it on another disk, move all of data_dir")
	}
	// Every time, since whoever made it may have been killed before this.
	if err := datadir.SyncDir(filepath.Dir(path)); err != nil {
		return err
	}

	if d.root, err = os.OpenRoot(path); err != nil {
		return err
	}
	if d.self, err = d.root.Open("."); err != nil {
		return err
	}
	names, err := d.self.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if checkName(name) != nil {
			continue
		}
		if err := d.adopt(name); err != nil {
			return err
		}
	}
	return nil
}

// adopt opens a file that was already there.
func (d *Dir) adopt(name string) error {
	info, err := d.root.Lstat(name)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; move it away", name)
	case len(d.files) == abi.MaxFiles:
		return fmt.Errorf("it holds more than %d files; move away those that are not the ledger's", abi.MaxFiles)
	}
	f, err := d.root.OpenFile(name, os.O_RDWR, 0)
	if err == nil {
		d.files[name] = &file{f, info.Size()}
	}
	return err
}

// Err returns the failure that has stopped the Dir, if there is one.
func (d *Dir) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failure
}

// Close closes the files. It syncs nothing.
func (d *Dir) Close() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.files {
		err = errors.Join(err, f.Close())
	}
	if d.self != nil {
		err = errors.Join(err, d.self.Close())
	}
	if d.root != nil {
		err = errors.Join(err, d.root.Close())
	}
	d.root, d.self, d.files, d.failure = nil, nil, nil, errors.New("the directory is closed")
	return err
}

func syncDir(dir *os.File) error {
	if runtime.GOOS == "windows" {
		return nil // it has no way to sync a directory
	}
	return dir.Sync()
}
