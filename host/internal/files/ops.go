package files

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// do runs one checked operation. An [*abi.Error] is a refusal, which has changed
// nothing. Any other error is a failure of the storage.
func (d *Dir) do(op abi.FileOp) (result abi.FileResult, err error) {
	switch f := d.files[op.Name]; {
	case op.Action == abi.FileList:
		result.Files = d.list()
	case op.Action == abi.FileSyncDir:
		err = syncDir(d.self)
	case op.Action == abi.FileAppend:
		err = d.append(op.Name, op.Data)
	case op.Action == abi.FileRemove:
		err = d.remove(op.Name)
	case f == nil:
		err = abi.Errorf(abi.Invalid, "there is no file %s", op.Name)
	case op.Action == abi.FileRead:
		result.Data, err = f.read(op.Name, op.Offset, op.Size)
	case op.Action == abi.FileTruncate:
		err = f.truncate(op.Size)
	case op.Action == abi.FileRename:
		err = d.rename(op.Name, op.To)
	case op.Action == abi.FileSync:
		err = f.Sync()
	}
	return result, err
}

func (d *Dir) list() (list []abi.FileInfo) {
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		list = append(list, abi.FileInfo{Name: name, Size: d.files[name].size})
	}
	return list
}

func (d *Dir) append(name string, data []byte) error {
	f, exists := d.files[name]
	if !exists {
		f = new(file)
	}
	switch {
	case int64(len(data)) > abi.MaxFileSize-f.size:
		return abi.Errorf(abi.TooLarge, "%s would be longer than %d bytes, the limit for a file", name, abi.MaxFileSize)
	case !exists && len(d.files) == abi.MaxFiles:
		return abi.Errorf(abi.TooLarge, "there is no room for %s: the limit is %d files", name, abi.MaxFiles)
	case !exists:
		created, err := d.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
		if err != nil {
			return err
		}
		f.handle, d.files[name] = created, f
	}
	n, err := f.WriteAt(data, f.size)
	f.size += int64(n)
	return err
}

func (d *Dir) remove(name string) error {
	if d.files[name] == nil {
		return nil
	}
	d.forget(name)
	return d.root.Remove(name)
}

func (d *Dir) rename(from, to string) error {
	if from == to {
		return nil
	}
	d.forget(to)
	if err := d.root.Rename(from, to); err != nil {
		return err
	}
	d.files[to] = d.files[from]
	delete(d.files, from)
	return nil
}

// forget closes a file that is about to lose its name, and its contents with it.
func (d *Dir) forget(name string) {
	if f := d.files[name]; f != nil {
		_ = f.Close()
		delete(d.files, name)
	}
}

func (f *file) read(name string, offset, size int64) ([]byte, error) {
	if offset >= f.size {
		return nil, nil
	}
	data := make([]byte, min(size, f.size-offset))
	if _, err := f.ReadAt(data, offset); err != nil {
		return nil, fmt.Errorf("reading %s at byte %d of %d: %w", name, offset, f.size, err)
	}
	return data, nil
}

func (f *file) truncate(size int64) error {
	if size > f.size {
		return abi.Errorf(abi.Invalid, "a file of %d bytes cannot be cut to %d", f.size, size)
	}
	f.size = size
	return f.Truncate(size)
}
