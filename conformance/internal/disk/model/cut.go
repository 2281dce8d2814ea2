package model

import (
	"cmp"
	"fmt"
	"slices"
)

// Keep says what a power cut keeps besides the synced state.
type Keep string

// The kinds of power cut.
const (
	KeepSynced Keep = "synced" // nothing
	KeepAll    Keep = "all"    // everything, except pages lost to a failed sync
	KeepSome   Keep = "some"   // a seeded part of the pages, sizes and directory operations
	KeepTorn   Keep = "torn"   // changes in the order made, up to a seeded byte
)

// Check refuses a Keep that is none of the four.
func (k Keep) Check() error {
	if all := []Keep{KeepSynced, KeepAll, KeepSome, KeepTorn}; !slices.Contains(all, k) {
		return fmt.Errorf("unknown kind of power cut %q: use one of %q", k, all)
	}
	return nil
}

// Cut cuts the power. What survives becomes both the live and the synced state.
func (fs *FS) Cut(keep Keep) {
	switch keep {
	case KeepSynced:
	case KeepAll:
		for _, n := range fs.nodes {
			n.Sync()
		}
	case KeepSome:
		fs.saveSome()
	case KeepTorn:
		fs.saveTorn()
	}
	fs.reboot()
}

func (fs *FS) coin() bool { return fs.rand.IntN(2) == 0 }

func (fs *FS) saveSome() {
	for _, op := range fs.pendingOps() {
		ready := !slices.ContainsFunc(op.after, func(earlier *dirOp) bool { return !earlier.done() })
		if ready && fs.coin() {
			op.commit()
		}
	}
	for _, n := range fs.nodes {
		if (n.floor != n.synced.size || n.live.size != n.synced.size) && fs.coin() {
			n.saveSize()
		}
		for _, i := range sortedKeys(n.dirty) {
			// What was written over a truncation cannot survive without it.
			overTruncation := n.floor < n.synced.size && n.floor < (i+1)*PageSize
			if !overTruncation && fs.coin() {
				n.synced.copyPage(&n.live, i)
			}
		}
	}
}

func (fs *FS) saveTorn() {
	type step struct {
		change
		file *Node
		op   *dirOp
	}
	var steps []step
	for _, op := range fs.pendingOps() {
		steps = append(steps, step{change: change{at: op.at}, op: op})
	}
	for _, n := range fs.nodes {
		for _, c := range n.changes {
			steps = append(steps, step{change: c, file: n})
		}
	}
	if len(steps) == 0 {
		return
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })

	last := fs.rand.IntN(len(steps))
	for _, s := range steps[:last] {
		switch {
		case s.op != nil:
			s.op.commit()
		case s.data == nil:
			s.file.synced.resize(s.off)
		default:
			s.file.synced.write(s.data, s.off)
		}
	}
	if s := steps[last]; s.data != nil {
		end := s.off + fs.rand.Int64N(int64(len(s.data)))
		if end < s.file.synced.size {
			// Disks overwrite whole sectors. Only a file's end can stop anywhere.
			end = max(s.off, end-end%SectorSize)
		}
		s.file.synced.write(s.data[:end-s.off], s.off)
	}
}

// pendingOps returns the directory operations not yet durable, oldest first.
func (fs *FS) pendingOps() []*dirOp {
	var ops []*dirOp
	for _, n := range fs.nodes {
		ops = append(ops, n.pending...)
	}
	ops = slices.DeleteFunc(ops, (*dirOp).done)
	slices.SortFunc(ops, func(a, b *dirOp) int { return cmp.Compare(a.at, b.at) })
	return slices.Compact(ops)
}

// reboot replaces the live state with the synced one.
func (fs *FS) reboot() {
	fs.lastMove = nil
	for _, n := range fs.nodes {
		n.links, n.lastOp = 0, nil
		if n.IsDir() {
			n.directory = newDirectory(n.durable)
		}
	}
	fs.Root().links = 1
	walk(fs.Root(), func(dir *Node, name string, n *Node) {
		n.links++
		n.parent, n.name = dir, name
	})
	for _, n := range fs.nodes {
		if n.links == 0 {
			n.synced = content{}
		}
		history := n.history
		n.file = newFile(n.synced)
		n.history = history
	}
}
