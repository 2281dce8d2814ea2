package disk

import (
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/conformance/internal/disk/model"
)

// cacheFor is how long the kernel may trust names and attributes. Within one
// mount every change passes through it, so they never go stale.
const cacheFor = time.Hour

// openFlags keep cached pages across opens, and spare close a request.
const openFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH

// front answers the kernel for one mount. What it leaves out, the kernel does
// itself: locks, O_APPEND, mapping, and turning O_SYNC and msync into Fsync.
type front struct {
	fuse.RawFileSystem // answers ENOSYS

	disk  *Disk
	fs    *model.FS
	probe *model.Node
	boot  int

	// Guarded by disk.mu.
	listings   map[uint64][]fuse.DirEntry // by the handle of an open directory
	lastHandle uint64
}

func newFront(d *Disk, probe *model.Node) *front {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &front{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		disk:          d,
		fs:            d.fs,
		probe:         probe,
		boot:          d.boot,
		listings:      map[uint64][]fuse.DirEntry{},
	}
}

func fillAttr(out *fuse.Attr, n *model.Node) {
	*out = fuse.Attr{
		Ino:     n.ID(),
		Size:    uint64(n.Size()),
		Blocks:  uint64(n.Allocated() / 512),
		Blksize: model.PageSize,
		Mode:    n.Mode,
		Nlink:   uint32(n.Links()),
		Owner:   fuse.Owner{Uid: n.UID, Gid: n.GID},
	}
	out.SetTimes(&n.Atime, &n.Mtime, &n.Ctime)
}

// touch marks n as modified if errno is success, and returns errno.
func touch(n *model.Node, errno syscall.Errno) syscall.Errno {
	if errno == 0 {
		n.Mtime = time.Now()
		n.Ctime = n.Mtime
	}
	return errno
}

func (f *front) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.locked(in.NodeId, func(n *model.Node) syscall.Errno {
		fillAttr(&out.Attr, n)
		out.SetTimeout(cacheFor)
		return 0
	})
}

func (f *front) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.change(request{&in.InHeader, cancel}, func(n *model.Node) syscall.Errno {
		if size, ok := in.GetSize(); ok {
			if errno := touch(n, f.fs.Truncate(n, int64(size))); errno != 0 {
				return errno
			}
		}
		if mode, ok := in.GetMode(); ok {
			n.Mode = n.Mode&model.TypeMask | mode
		}
		if uid, ok := in.GetUID(); ok {
			n.UID = uid
		}
		if gid, ok := in.GetGID(); ok {
			n.GID = gid
		}
		if t, ok := in.GetATime(); ok {
			n.Atime = t
		}
		if t, ok := in.GetMTime(); ok {
			n.Mtime = t
		}
		n.Ctime = time.Now()
		fillAttr(&out.Attr, n)
		out.SetTimeout(cacheFor)
		return 0
	})
}

func (f *front) StatFs(_ <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return f.locked(in.NodeId, func(*model.Node) syscall.Errno {
		const total = model.Capacity / model.PageSize
		free := uint64(f.fs.Free() / model.PageSize)
		*out = fuse.StatfsOut{
			Blocks: total, Bfree: free, Bavail: free,
			Files: total, Ffree: free,
			Bsize: model.PageSize, Frsize: model.PageSize, NameLen: model.MaxName,
		}
		return 0
	})
}

func (f *front) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	out.OpenFlags = openFlags
	return f.locked(in.NodeId, func(*model.Node) syscall.Errno { return 0 })
}

// Flush declines, after which kernels too old for FOPEN_NOFLUSH stop asking.
func (f *front) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (f *front) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	status := f.locked(in.NodeId, func(n *model.Node) syscall.Errno {
		buf = n.Read(buf[:in.Size], int64(in.Offset))
		return 0
	})
	return fuse.ReadResultData(buf), status
}

func (f *front) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	write := func(n *model.Node) syscall.Errno { return touch(n, f.fs.Write(n, data, int64(in.Offset))) }
	if in.WriteFlags&fuse.WRITE_CACHE != 0 {
		// The kernel writes mapped pages back when it likes, also for a process
		// that has been killed. Programs can already read them, so refusing
		// would set the model apart from the page cache.
		return uint32(len(data)), f.locked(in.NodeId, write)
	}
	return uint32(len(data)), f.tripped(request{&in.InHeader, cancel}, Write, func(n *model.Node, fault syscall.Errno) syscall.Errno {
		if fault != 0 {
			return fault
		}
		return write(n)
	})
}

func (f *front) Fallocate(cancel <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	return f.change(request{&in.InHeader, cancel}, func(n *model.Node) syscall.Errno {
		const zeroing = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_ZERO_RANGE
		if in.Mode&^(zeroing|unix.FALLOC_FL_KEEP_SIZE) != 0 {
			return syscall.EOPNOTSUPP
		}
		if end := int64(in.Offset + in.Length); in.Mode&unix.FALLOC_FL_KEEP_SIZE == 0 && end > n.Size() {
			if errno := touch(n, f.fs.Truncate(n, end)); errno != 0 {
				return errno
			}
		}
		if in.Mode&zeroing != 0 {
			return touch(n, f.fs.Zero(n, int64(in.Offset), int64(in.Length)))
		}
		return 0
	})
}

func (f *front) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return f.tripped(request{&in.InHeader, cancel}, FileSync, syncNode)
}

func (f *front) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return f.tripped(request{&in.InHeader, cancel}, DirSync, syncNode)
}

func syncNode(n *model.Node, fault syscall.Errno) syscall.Errno {
	if fault != 0 {
		n.FailSync()
	} else {
		n.Sync()
	}
	return fault
}
