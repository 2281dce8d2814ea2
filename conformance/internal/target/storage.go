package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// dumpName is the key in [Target.Stored] of what the dump command printed.
const dumpName = "(output of the dump command)"

// MountDisk puts a simulated disk on the data directory. Call it before the
// first start, or after a reset. [Target.Reset] and [Target.Close] unmount it.
// Its faults go into the timeline. If there can be none,
// the error is an [ErrNoDisk].
func (t *Target) MountDisk(seed uint64) (*disk.Disk, error) {
	if err := t.options.diskRuledOut(); err != nil {
		return nil, err
	}
	if t.used || t.disk != nil {
		return nil, errors.New("a disk can only be mounted on fresh storage")
	}
	d, err := disk.Mount(t.DataDir, seed)
	if err != nil {
		// The general cause is the same for every scenario, and has the remedy.
		return nil, fmt.Errorf("%w: %w", ErrNoDisk, cmp.Or(disk.Available(), err))
	}
	d.Observe(func(what string) { t.log.Add(timeline.Fault, "%s", what) })
	t.disk = d
	return d, nil
}

// Reset kills the target if it runs, and gives it fresh storage at the same
// path, with no disk mounted. Its address and its output so far are kept.
func (t *Target) Reset() error {
	if err := t.discard(); err != nil {
		return err
	}
	return os.Mkdir(t.DataDir, 0o700)
}

// discard ends the target and removes its storage. It goes on after an error,
// so that as little as possible is left.
func (t *Target) discard() error {
	err := t.end()
	if t.disk != nil {
		err = errors.Join(err, t.disk.Close())
		t.disk = nil
	}
	if t.emptied {
		err = errors.Join(err, t.resetOutside(context.Background()))
	}
	t.used, t.emptied = false, false
	return errors.Join(err, os.RemoveAll(t.DataDir))
}

// EmptyOutside runs the reset command, unless it has run for this storage. A
// start does so by itself, but copies that start at once need it done before.
func (t *Target) EmptyOutside(ctx context.Context) error {
	if t.emptied {
		return nil
	}
	err := t.resetOutside(ctx)
	t.emptied = err == nil
	return err
}

func (t *Target) resetOutside(ctx context.Context) error {
	if t.options.Reset == "" {
		return nil
	}
	_, err := t.runCommand(ctx, "reset", t.options.Reset)
	return err
}

// Stored returns what the target keeps, by file name: the files of the data
// directory, and what the dump command prints. The target may be running.
func (t *Target) Stored() (files map[string][]byte, err error) {
	// On the disk too, since only the kernel has what was just stored to a mapping.
	if files, err = readTree(os.DirFS(t.DataDir)); err != nil {
		return nil, err
	}
	switch {
	case t.options.Dump != "":
		files[dumpName], err = t.runCommand(context.Background(), "dump", t.options.Dump)
	case t.options.Reset != "":
		err = errors.New("the storage is outside the data directory; give --dump-command to let the kit read it")
	}
	return files, err
}

// readTree gives what is not a regular file no content, since its name is stored too.
func readTree(tree fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.Type().IsRegular():
			files[name], err = fs.ReadFile(tree, name)
		default:
			files[name] = nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // removed meanwhile
		}
		return err
	})
}
