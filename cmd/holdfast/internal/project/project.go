// Package project keeps a client's files in a user's project. A manifest there
// says which files are its own, and it changes no other.
package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// stateDir holds each client's manifest, and the files of a sync in progress.
const stateDir = ".holdfast-sync"

// A Project is a directory, open for one sync of one client.
type Project struct {
	root   *os.Root
	lock   *flock.Flock
	client string
	// last is the manifest, as it was read from lastFile.
	last     manifest
	lastFile file
	// beforeStep lets a test stop a sync at each of its writes.
	beforeStep func() error
}

// Open waits for any other sync of dir, and reads the client's manifest. It writes nothing.
func Open(ctx context.Context, dir, client string) (*Project, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("--dir must be the project's root directory: %w", err)
	}
	p := &Project{root: root, client: client, lock: flock.New(dir, flock.SetFlag(os.O_RDONLY)), beforeStep: func() error { return nil }}
	// Not every system can lock a directory. A sync goes on without, since it checks each file again as it replaces it.
	_, _ = p.lock.TryLockContext(ctx, 50*time.Millisecond)
	if err = ctx.Err(); err == nil {
		err = p.readManifest()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close lets the next sync in.
func (p *Project) Close() error { return errors.Join(p.lock.Close(), p.root.Close()) }

// A file is what a path holds. The zero value is none.
type file struct {
	exists   bool
	text     string
	mode     fs.FileMode
	modified time.Time
}

// read refuses links that stay inside the root too, which os.Root would follow.
func (p *Project) read(path string) (file, error) {
	var info fs.FileInfo
	for _, step := range append(parents(path), path) {
		var err error
		switch info, err = p.root.Lstat(step); {
		case errors.Is(err, fs.ErrNotExist):
			return file{}, nil
		case err != nil:
			return file{}, err
		case info.Mode()&fs.ModeSymlink != 0:
			return file{}, fmt.Errorf("%s is a symbolic link, which sync does not follow; put a plain file or directory in its place", step)
		case step != path && !info.IsDir():
			return file{}, fmt.Errorf("%s is not a directory; move it away", step)
		case step == path && !info.Mode().IsRegular():
			return file{}, fmt.Errorf("%s is not a plain file; move it away", step)
		}
	}
	text, err := p.root.ReadFile(path)
	return file{exists: true, text: string(text), mode: info.Mode().Perm(), modified: info.ModTime()}, err
}

// parents lists the directories above a path, outermost first.
func parents(path string) (dirs []string) {
	for i, r := range path {
		if r == '/' {
			dirs = append(dirs, path[:i])
		}
	}
	return dirs
}

const bom = "\ufeff"

// clean undoes what a checkout or an editor may do to a file that no one meant to change.
func clean(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, bom), "\r\n", "\n")
}
