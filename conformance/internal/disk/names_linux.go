package disk

import (
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/holdfast/holdfast/conformance/internal/disk/model"
)

func fillEntry(out *fuse.EntryOut, n *model.Node) {
	out.NodeId = n.ID()
	fillAttr(&out.Attr, n)
	out.SetEntryTimeout(cacheFor)
	out.SetAttrTimeout(cacheFor)
}

func (f *front) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return f.locked(in.NodeId, func(dir *model.Node) syscall.Errno {
		n := dir.Lookup(name)
		if dir == f.fs.Root() && name == probeName {
			n = f.probe
		}
		if n != nil {
			fillEntry(out, n)
		} else {
			out.SetEntryTimeout(cacheFor) // with no node, an absence that may be cached
		}
		return 0
	})
}

func (f *front) create(r request, name string, attr model.Attr, out *fuse.EntryOut) fuse.Status {
	now := time.Now()
	attr.UID, attr.GID = r.Uid, r.Gid
	attr.Atime, attr.Mtime, attr.Ctime = now, now, now
	return f.change(r, func(dir *model.Node) syscall.Errno {
		n, errno := f.fs.Create(dir, name, attr)
		if errno == 0 {
			fillEntry(out, n)
		}
		return touch(dir, errno)
	})
}

func (f *front) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	out.OpenFlags = openFlags
	return f.create(request{&in.InHeader, cancel}, name, model.Attr{Mode: in.Mode | model.TypeFile}, &out.EntryOut)
}

func (f *front) Tmpfile(cancel <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	status := f.Create(cancel, in, "", out)
	out.Nlink = 1 // the kernel takes this one away
	return status
}

func (f *front) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.create(request{&in.InHeader, cancel}, name, model.Attr{Mode: in.Mode | model.TypeDir}, out)
}

func (f *front) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.create(request{&in.InHeader, cancel}, name, model.Attr{Mode: in.Mode}, out)
}

func (f *front) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return f.create(request{in, cancel}, name, model.Attr{Mode: model.TypeSymlink | 0o777, Target: target}, out)
}

func (f *front) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, status fuse.Status) {
	status = f.locked(in.NodeId, func(n *model.Node) syscall.Errno {
		target = []byte(n.Target)
		return 0
	})
	return target, status
}

func (f *front) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.change(request{&in.InHeader, cancel}, func(dir *model.Node) syscall.Errno {
		n := f.fs.Node(in.Oldnodeid)
		errno := f.fs.Link(dir, name, n)
		fillEntry(out, n)
		return touch(dir, errno)
	})
}

func (f *front) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.change(request{in, cancel}, func(dir *model.Node) syscall.Errno {
		return touch(dir, f.fs.Remove(dir, name))
	})
}

// Rmdir is Unlink, because the kernel has already checked the entry's type.
func (f *front) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.Unlink(cancel, in, name)
}

func (f *front) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	return f.change(request{&in.InHeader, cancel}, func(from *model.Node) syscall.Errno {
		to := f.fs.Node(in.Newdir)
		return touch(from, touch(to, f.fs.Rename(from, oldName, to, newName, model.RenameMode(in.Flags))))
	})
}

func (f *front) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return f.locked(in.NodeId, func(*model.Node) syscall.Errno {
		f.lastHandle++
		out.Fh = f.lastHandle
		return 0
	})
}

// ReadDir lists from a snapshot, so that a program which deletes as it reads
// skips nothing.
func (f *front) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.locked(in.NodeId, func(dir *model.Node) syscall.Errno {
		if in.Offset == 0 || f.listings[in.Fh] == nil {
			f.listings[in.Fh] = list(dir)
		}
		entries := f.listings[in.Fh]
		for _, e := range entries[min(in.Offset, uint64(len(entries))):] {
			if !out.AddDirEntry(e) {
				break
			}
		}
		return 0
	})
}

func list(dir *model.Node) []fuse.DirEntry {
	var entries []fuse.DirEntry
	add := func(name string, n *model.Node) {
		entries = append(entries, fuse.DirEntry{Name: name, Ino: n.ID(), Mode: n.Mode, Off: uint64(len(entries) + 1)})
	}
	add(".", dir)
	add("..", dir.Parent())
	for _, name := range dir.Names() {
		add(name, dir.Lookup(name))
	}
	return entries
}

func (f *front) ReleaseDir(in *fuse.ReleaseIn) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	delete(f.listings, in.Fh)
}
