package model

import (
	"maps"
	"slices"
	"syscall"
)

// directory is a directory's entries, as programs see them and as the disk has them.
type directory struct {
	entries, durable map[string]*Node

	pending  []*dirOp          // the operations that the next sync will commit
	lastName map[string]*dirOp // the latest operation on each name in it
	lastOp   *dirOp            // the latest operation on a name of this node, of any type
}

func newDirectory(durable map[string]*Node) directory {
	return directory{entries: maps.Clone(durable), durable: durable, lastName: map[string]*dirOp{}}
}

// entry points a name at a node, or removes it if node is nil.
type entry struct {
	dir  *Node
	name string
	node *Node
}

func (e entry) setIn(entries map[string]*Node) {
	if e.node == nil {
		delete(entries, e.name)
	} else {
		entries[e.name] = e.node
	}
}

// dirOp is a change to one or two entries that becomes durable as a whole.
type dirOp struct {
	at        int
	entries   []entry
	after     []*dirOp // what must be durable first; may hold nils
	committed bool
}

func (op *dirOp) done() bool { return op == nil || op.committed }

func (op *dirOp) commit() {
	if op.done() {
		return
	}
	for _, earlier := range op.after {
		earlier.commit()
	}
	for _, e := range op.entries {
		e.setIn(e.dir.durable)
	}
	op.committed, op.after = true, nil
}

// apply makes one operation live, and orders it after those that touched the
// same names or nodes.
func (fs *FS) apply(after []*dirOp, entries ...entry) *dirOp {
	op := &dirOp{at: fs.tick(), entries: entries, after: after}
	follow := func(last *dirOp) *dirOp {
		if last != op {
			op.after = append(op.after, last)
		}
		return op
	}
	for _, e := range entries {
		if old := e.dir.entries[e.name]; old != nil {
			old.links--
			old.lastOp = follow(old.lastOp)
		}
		if n := e.node; n != nil {
			n.links++
			n.lastOp = follow(n.lastOp)
			n.parent, n.name = e.dir, e.name
			fs.names[n.Path()] = true
		}
		e.setIn(e.dir.entries)
		e.dir.lastName[e.name] = follow(e.dir.lastName[e.name])
		e.dir.pending = append(e.dir.pending, op)
	}
	return op
}

// Lookup returns the node that name has in the directory n, or nil.
func (n *Node) Lookup(name string) *Node { return n.entries[name] }

// Names returns the names in the directory n, sorted.
func (n *Node) Names() []string { return sortedKeys(n.entries) }

// accepts says why the directory n cannot be given an entry called name.
func (n *Node) accepts(name string, replace bool) syscall.Errno {
	switch {
	case n.links == 0:
		return syscall.ENOENT
	case len(name) > MaxName:
		return syscall.ENAMETOOLONG
	case !replace && n.entries[name] != nil:
		return syscall.EEXIST
	}
	return 0
}

// within reports whether the directory n is dir or lies below it.
func (n *Node) within(dir *Node) bool {
	for n != dir && n != n.parent {
		n = n.parent
	}
	return n == dir
}

// Create makes a node of the type in attr.Mode. With an empty name the node is
// in no directory until it is linked, as with O_TMPFILE.
func (fs *FS) Create(dir *Node, name string, attr Attr) (*Node, syscall.Errno) {
	if errno := dir.accepts(name, false); errno != 0 {
		return nil, errno
	}
	if fs.Free() == 0 {
		return nil, syscall.ENOSPC
	}
	n := fs.newNode(attr)
	if attr.Target != "" {
		fs.names[attr.Target] = true
	}
	if name == "" {
		n.parent, n.name = dir, "(unnamed)"
	} else {
		fs.apply(nil, entry{dir, name, n})
	}
	return n, 0
}

// Link gives n another name.
func (fs *FS) Link(dir *Node, name string, n *Node) syscall.Errno {
	if n.IsDir() {
		return syscall.EPERM
	}
	if errno := dir.accepts(name, false); errno != 0 {
		return errno
	}
	fs.apply(nil, entry{dir, name, n})
	return 0
}

// Remove unlinks a file or removes an empty directory.
func (fs *FS) Remove(dir *Node, name string) syscall.Errno {
	n := dir.entries[name]
	switch {
	case n == nil:
		return syscall.ENOENT
	case len(n.entries) > 0:
		return syscall.ENOTEMPTY
	}
	// A directory is emptied before it goes, or what was moved out would go with it.
	fs.apply(slices.Clone(n.pending), entry{dir, name, nil})
	return 0
}

// RenameMode says what Rename does when the new name exists.
type RenameMode uint32

// The values are those of renameat2's flags.
const (
	Replace RenameMode = iota
	NoReplace
	Exchange
)

// Rename moves an entry. No power cut shows it half done.
func (fs *FS) Rename(from *Node, oldName string, to *Node, newName string, mode RenameMode) syscall.Errno {
	if errno := to.accepts(newName, mode != NoReplace); errno != 0 {
		return errno
	}
	n, other := from.entries[oldName], to.entries[newName]
	var back *Node
	var after []*dirOp
	switch {
	case mode > Exchange:
		return syscall.EINVAL
	case n == nil, mode == Exchange && other == nil:
		return syscall.ENOENT
	case n == other:
		return 0
	case to.within(n), mode == Exchange && from.within(other):
		return syscall.EINVAL
	case mode == Exchange:
		back = other
	case other == nil:
	case n.IsDir() && !other.IsDir():
		return syscall.ENOTDIR
	case !n.IsDir() && other.IsDir():
		return syscall.EISDIR
	case len(other.entries) > 0:
		return syscall.ENOTEMPTY
	default:
		after = append(after, other.pending...)
	}
	if from != to {
		// A node must not leave a directory that survives for one that does not.
		after = append(append(after, fs.lastMove), route(from, to)...)
		if back != nil {
			after = append(after, route(to, from)...)
		}
	}
	op := fs.apply(after, entry{from, oldName, back}, entry{to, newName, n})
	if from != to && (n.IsDir() || back != nil && back.IsDir()) {
		fs.lastMove = op
	}
	return 0
}

// route returns the operations that named to and those of its ancestors which
// are not also from's.
func route(from, to *Node) []*dirOp {
	var ops []*dirOp
	for ; !from.within(to); to = to.parent {
		ops = append(ops, to.lastOp)
	}
	return ops
}
