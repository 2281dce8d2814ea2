// Package disk is a simulated disk for a target's data directory. It can lose
// power, fail a write or a sync, and hold a sync open, under any program and
// with no help from it. Package model decides what survives; this package
// serves it through FUSE, on Linux only. docs/simulated-disk.md states the rules.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/disk/model"
)

// Keep says what a power cut keeps besides the synced state.
type Keep = model.Keep

// The kinds of power cut.
const (
	KeepSynced = model.KeepSynced // nothing
	KeepAll    = model.KeepAll    // everything, except pages lost to a failed sync
	KeepSome   = model.KeepSome   // a seeded part of the pages and directory operations
	KeepTorn   = model.KeepTorn   // changes in the order made, up to a seeded byte
)

// Disk is one mounted disk. Its methods are safe for concurrent use.
type Disk struct {
	dir string

	// mounting is taken before mu, and never while serving a request.
	mounting sync.Mutex
	mount    *mountPoint // nil once closed

	mu            sync.Mutex
	fs            *model.FS
	boot          int // counts cuts; a request from an earlier boot is refused
	epoch         *epoch
	syncs, writes int
	observe       func(what string)
}

// Available returns nil if a disk can be mounted here, which it finds out by
// mounting one. Otherwise the error says how to make it possible.
func Available() error {
	dir, err := os.MkdirTemp("", "holdfast-disk-")
	if err != nil {
		return fmt.Errorf("making a directory for the simulated disk: %w", err)
	}
	defer os.Remove(dir)
	d, err := Mount(dir, 0)
	if err != nil {
		return err
	}
	return d.Close()
}

// Mount puts an empty disk on the empty directory dir. The seed decides what
// KeepSome and KeepTorn keep.
func Mount(dir string, seed uint64) (*Disk, error) {
	dir, err := emptyDir(dir)
	if err != nil {
		return nil, fmt.Errorf("the simulated disk needs an empty directory: %w", err)
	}
	now := time.Now()
	root := model.Attr{Mode: 0o700, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Atime: now, Mtime: now, Ctime: now}
	d := &Disk{dir: dir, fs: model.New(seed, root), epoch: newEpoch()}
	if d.mount, err = newMountPoint(d); err != nil {
		return nil, err
	}
	return d, nil
}

// emptyDir returns dir as the mount table will name it.
func emptyDir(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(entries) > 0 {
		return "", fmt.Errorf("%s holds %q", dir, entries[0].Name())
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Close unmounts the disk, even if it is in use; held syncs and files that are
// still open then fail. Files and Written go on working. Closing twice is harmless.
func (d *Disk) Close() error {
	d.mounting.Lock()
	defer d.mounting.Unlock()
	if d.mount == nil {
		return nil
	}
	d.powerOff()
	err := d.mount.close()
	d.mount = nil
	return err
}

// Cut cuts the power, and mounts what survived in the same place, with no
// faults or holds. Call it once the target is dead: whatever is still open on
// the disk fails from then on.
func (d *Disk) Cut(keep Keep) error {
	if err := keep.Check(); err != nil {
		return err
	}
	if err := d.cut(keep); err != nil {
		return fmt.Errorf("cutting the power: %w", err)
	}
	d.report("power cut, keeping " + map[Keep]string{
		KeepSynced: "only what was synced",
		KeepAll:    "everything",
		KeepSome:   "part of what was not synced",
		KeepTorn:   "a torn tail of what was not synced",
	}[keep])
	return nil
}

func (d *Disk) cut(keep Keep) error {
	d.mounting.Lock()
	defer d.mounting.Unlock()
	if d.mount == nil {
		return errors.New("the disk is closed")
	}
	d.powerOff()
	// A new mount is the one sure way to drop the kernel's pages, names and locks.
	if err := d.mount.detach(); err != nil {
		return err
	}
	d.mu.Lock()
	d.fs.Cut(keep)
	d.mu.Unlock()
	return d.mount.attach()
}

// powerOff refuses every request of the present mount, waiting or yet to come.
func (d *Disk) powerOff() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.boot++
	d.nextEpoch()
}

// Observe has f told of each fault, hold and power cut, in a few words. It may
// be called from any goroutine, and the target waits for it.
func (d *Disk) Observe(f func(what string)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.observe = f
}

func (d *Disk) report(what string) {
	d.mu.Lock()
	observe := d.observe
	d.mu.Unlock()
	if observe != nil {
		observe(what)
	}
}

// Syncs returns how many syncs of files and directories have been asked for.
func (d *Disk) Syncs() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.syncs
}

// Writes returns how many writes have been asked for, not counting the
// kernel's write-back of mapped pages.
func (d *Disk) Writes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.writes
}

// Written returns every byte ever written, by the last path of its file, even
// if it has since been overwritten, deleted or lost. Adjacent writes are joined.
// Under [model.NamesKey] it lists every path and link target there has been. The
// pieces must not be modified.
func (d *Disk) Written() map[string][][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fs.Written()
}
