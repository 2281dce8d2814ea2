// Package model is a file system in memory that knows which of its state has
// been synced, and so what a power cut may leave. It does no I/O, reads no
// clock and is not safe for concurrent use. docs/simulated-disk.md states its
// rules.
//
// Operations fail with the errno that Linux would give; zero is success.
package model

import (
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"time"
)

const (
	// PageSize is the unit in which data is synced, or lost.
	PageSize = 4096
	// SectorSize is the unit in which existing data is overwritten atomically.
	SectorSize = 512
	// MaxName is the longest file name, in bytes.
	MaxName = 255
	// MaxFileSize is the largest size of a file, holes included.
	MaxFileSize = 4 << 30
	// Capacity is how much can be written in a disk's life. Deleting frees
	// nothing, because every byte is kept for Written.
	Capacity = 512 << 20
)

// The type bits of a mode, as on Linux.
const (
	TypeMask    = 0o170000
	TypeDir     = 0o040000
	TypeFile    = 0o100000
	TypeSymlink = 0o120000
)

// Attr is the part of a node that is durable as soon as it is set.
type Attr struct {
	Mode                uint32
	UID, GID            uint32
	Atime, Mtime, Ctime time.Time
	Target              string // of a symbolic link
}

// Node is an inode: a file, a directory, a symbolic link, a socket or a pipe.
type Node struct {
	Attr
	id    uint64
	links int

	// The last name that the node was given, which outlives its removal.
	parent *Node
	name   string

	file
	directory
}

// ID returns the inode number, which is never reused. The root's is 1.
func (n *Node) ID() uint64 { return n.id }

// IsDir reports whether n is a directory.
func (n *Node) IsDir() bool { return n.Mode&TypeMask == TypeDir }

// Links returns how many names n has. As on btrfs, "." and ".." do not count.
func (n *Node) Links() int { return n.links }

// Parent returns the directory in which n was last named. The root is its own.
func (n *Node) Parent() *Node { return n.parent }

// Path returns n's last name, from the root, which is ".".
func (n *Node) Path() string {
	if n.parent == n {
		return "."
	}
	return path.Join(n.parent.Path(), n.name)
}

// FS is one file system.
type FS struct {
	nodes []*Node // by ID, from 1
	rand  *rand.Rand
	clock int // orders unsynced changes across files and directories
	used  int64
	names map[string]bool // every path and link target there has been

	lastMove *dirOp // the latest move of a directory to another parent
}

// New returns an empty file system whose power cuts are decided by seed.
func New(seed uint64, root Attr) *FS {
	fs := &FS{rand: rand.New(rand.NewPCG(seed, 0)), names: map[string]bool{}}
	root.Mode = root.Mode&^TypeMask | TypeDir
	n := fs.newNode(root)
	n.parent, n.links = n, 1
	return fs
}

// Root returns the top directory.
func (fs *FS) Root() *Node { return fs.nodes[0] }

// Node returns the node with an ID that this file system gave out.
func (fs *FS) Node(id uint64) *Node { return fs.nodes[id-1] }

// Free returns what is left of Capacity.
func (fs *FS) Free() int64 { return max(0, Capacity-fs.used) }

// Files returns a copy of every regular file's live contents, by path.
func (fs *FS) Files() map[string][]byte {
	files := map[string][]byte{}
	walk(fs.Root(), func(dir *Node, name string, n *Node) {
		if n.Mode&TypeMask == TypeFile {
			files[path.Join(dir.Path(), name)] = n.live.slice(0, n.live.size)
		}
	})
	return files
}

func (fs *FS) newNode(attr Attr) *Node {
	n := &Node{Attr: attr, id: uint64(len(fs.nodes) + 1)}
	if n.IsDir() {
		n.directory = newDirectory(map[string]*Node{})
	} else {
		n.file = newFile(content{})
	}
	fs.nodes = append(fs.nodes, n)
	fs.used += PageSize
	return n
}

func (fs *FS) tick() int {
	fs.clock++
	return fs.clock
}

// walk visits every live entry below dir in a fixed order, parents first.
func walk(dir *Node, visit func(dir *Node, name string, n *Node)) {
	for _, name := range dir.Names() {
		n := dir.entries[name]
		visit(dir, name, n)
		if n.IsDir() {
			walk(n, visit)
		}
	}
}

func sortedKeys[K int64 | string, V any](m map[K]V) []K {
	return slices.Sorted(maps.Keys(m))
}
