package model

import (
	"slices"
	"syscall"
)

// file is a regular file's data, as programs see it and as the disk has it.
type file struct {
	live, synced content

	dirty   map[int64]bool // the pages that the next sync will save
	floor   int64          // the smallest size since the last good sync
	changes []change       // since the last sync, for a cut that tears
	history history
}

// change is a write of data at off or, without data, a change of size to off.
type change struct {
	at   int
	off  int64
	data []byte
}

func newFile(synced content) file {
	return file{live: synced.clone(), synced: synced, dirty: map[int64]bool{}, floor: synced.size}
}

// Size returns the live size in bytes.
func (n *Node) Size() int64 { return n.live.size + int64(len(n.Target)) }

// Allocated returns how many bytes n's pages take, which leaves out holes.
func (n *Node) Allocated() int64 { return int64(len(n.live.pages)) * PageSize }

// Read returns the live bytes at off, in buf.
func (n *Node) Read(buf []byte, off int64) []byte { return n.live.read(buf, off) }

// Write writes all of data at off, or none of it.
func (fs *FS) Write(n *Node, data []byte, off int64) syscall.Errno {
	switch {
	case len(data) == 0:
		return 0
	case off > MaxFileSize-int64(len(data)):
		return syscall.EFBIG
	case int64(len(data)) > fs.Free():
		return syscall.ENOSPC
	}
	before := n.Allocated()
	n.live.write(data, off)
	for s := range spans(off, len(data)) {
		n.dirty[s.page] = true
	}
	n.changes = append(n.changes, change{fs.tick(), off, slices.Clone(data)})
	fs.used += max(n.history.record(&n.live, data, off), n.Allocated()-before)
	return 0
}

// Truncate sets n's size.
func (fs *FS) Truncate(n *Node, size int64) syscall.Errno {
	if size > MaxFileSize {
		return syscall.EFBIG
	}
	if size != n.live.size {
		n.live.resize(size)
		n.floor = min(n.floor, size)
		n.changes = append(n.changes, change{at: fs.tick(), off: size})
	}
	return 0
}

// Zero overwrites a range with zeros, without changing n's size.
func (fs *FS) Zero(n *Node, off, length int64) syscall.Errno {
	var zeros page
	for _, i := range sortedKeys(n.live.pages) {
		from, to := max(off, i*PageSize), min(off+length, (i+1)*PageSize, n.live.size)
		if from >= to {
			continue
		}
		if errno := fs.Write(n, zeros[:to-from], from); errno != 0 {
			return errno
		}
	}
	return 0
}

// Sync makes a file's data and size durable, or a directory's entries.
func (n *Node) Sync() {
	if n.IsDir() {
		for _, op := range n.pending {
			op.commit()
		}
		n.pending = nil
		return
	}
	n.saveSize()
	for i := range n.dirty {
		n.synced.copyPage(&n.live, i)
	}
	n.dirty, n.changes = map[int64]bool{}, nil
}

// FailSync does what a failed sync does on ext4: it marks a file's dirty pages
// clean without saving them. Sizes and directory entries stay pending.
func (n *Node) FailSync() {
	clear(n.dirty)
	n.changes = slices.DeleteFunc(n.changes, func(c change) bool { return c.data != nil })
}

func (f *file) saveSize() {
	f.synced.resize(f.floor)
	f.synced.resize(f.live.size)
	f.floor = f.live.size
}
