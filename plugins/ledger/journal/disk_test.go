package journal

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// page is small, so that even a short record can lose its middle.
const page = 16

// A disk serves the files capability from memory, and knows what is durable.
type disk struct {
	rand *rand.Rand

	names, syncedNames map[string]*inode
	// pending are the changes of name since the directory was synced.
	pending []func(map[string]*inode)

	// Operation number failAt, counted in ops, fails. So do all after it, until mend.
	ops, failAt int
	// A kill leaves unsynced pages to be synced later. An I/O error drops them.
	kill   bool
	failed bool
	full   bool
	log    []string
}

type inode struct {
	data, synced []byte
	dirty        map[int]bool // by page
}

func newDisk(seed uint64) *disk {
	return &disk{rand: rand.New(rand.NewPCG(seed, 0)), names: map[string]*inode{}, syncedNames: map[string]*inode{}}
}

// diskWith returns a disk that holds these files, durably.
func diskWith(files map[string]string) *disk {
	d := newDisk(0)
	for name, text := range files {
		d.names[name] = &inode{data: []byte(text), synced: []byte(text), dirty: map[int]bool{}}
	}
	d.syncedNames = maps.Clone(d.names)
	return d
}

func (d *disk) files() map[string]string {
	files := map[string]string{}
	for name, f := range d.names {
		files[name] = string(f.data)
	}
	return files
}

func (d *disk) failIn(ops int) { d.failAt = d.ops + ops }

func (d *disk) mend() { d.failAt, d.failed = 0, false }

// cut cuts the power. Each unsynced name, size and page survives with this chance.
func (d *disk) cut(chance float64) {
	keep := func() bool { return d.rand.Float64() < chance }
	for _, change := range d.pending {
		if keep() {
			change(d.syncedNames)
		}
	}
	d.names, d.pending = maps.Clone(d.syncedNames), nil
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		f := d.names[name]
		f.save(keep)
		f.data = slices.Clone(f.synced)
	}
	d.mend()
}

func (f *inode) save(keep func() bool) {
	if keep() {
		f.synced = append(f.synced, make([]byte, len(f.data))...)[:len(f.data)]
	}
	for _, p := range slices.Sorted(maps.Keys(f.dirty)) {
		if from, to := p*page, min((p+1)*page, len(f.data), len(f.synced)); from < to && keep() {
			copy(f.synced[from:to], f.data[from:to])
		}
	}
	clear(f.dirty)
}

func (d *disk) serve(req *abi.HostRequest) *abi.HostReply {
	if req.Log != nil {
		d.log = append(d.log, req.Log.Message)
		return new(abi.HostReply)
	}
	result := new(abi.FilesResult)
	for _, op := range req.Files.Ops {
		if d.ops++; d.ops == d.failAt || d.full && len(op.Data) > 0 {
			d.fail(op)
		}
		if d.failed {
			return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "the disk failed")}
		}
		if d.names[op.Name] == nil && op.Name != "" && op.Action != abi.FileAppend && op.Action != abi.FileRemove {
			return &abi.HostReply{Error: abi.Errorf(abi.Invalid, "there is no file %s", op.Name)}
		}
		result.Results = append(result.Results, d.do(op))
	}
	return &abi.HostReply{Files: result}
}

func (d *disk) fail(op abi.FileOp) {
	d.failed = true
	switch {
	case op.Action == abi.FileAppend:
		op.Data = op.Data[:len(op.Data)/2]
		d.do(op)
	case op.Action == abi.FileSync && !d.kill:
		clear(d.names[op.Name].dirty)
	}
}

func (d *disk) do(op abi.FileOp) (result abi.FileResult) {
	f := d.names[op.Name]
	change := func(change func(map[string]*inode)) {
		change(d.names)
		d.pending = append(d.pending, change)
	}
	switch op.Action {
	case abi.FileList:
		for _, name := range slices.Sorted(maps.Keys(d.names)) {
			result.Files = append(result.Files, abi.FileInfo{Name: name, Size: int64(len(d.names[name].data))})
		}
	case abi.FileRead:
		rest := f.data[op.Offset:]
		result.Data = slices.Clone(rest[:min(int(op.Size), len(rest))])
	case abi.FileAppend:
		if f == nil {
			f = &inode{dirty: map[int]bool{}}
			change(func(names map[string]*inode) { names[op.Name] = f })
		}
		for p := len(f.data) / page; p*page < len(f.data)+len(op.Data); p++ {
			f.dirty[p] = true
		}
		f.data = append(f.data, op.Data...)
	case abi.FileTruncate:
		f.data = f.data[:op.Size]
	case abi.FileRename:
		change(func(names map[string]*inode) { delete(names, op.Name); names[op.To] = f })
	case abi.FileRemove:
		change(func(names map[string]*inode) { delete(names, op.Name) })
	case abi.FileSync:
		f.save(func() bool { return true })
	case abi.FileSyncDir:
		d.syncedNames, d.pending = maps.Clone(d.names), nil
	}
	return result
}
