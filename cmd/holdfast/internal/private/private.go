// Package private writes files that only their owner can read. Each is replaced
// whole, so that no reader sees a part of one. Writes to one path must not overlap.
package private

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Write is for a file that means nothing after a crash.
func Write(path string, contents []byte) error {
	return replace(path, contents, func(*os.File) error { return nil })
}

// Keep returns once the new contents would survive a power cut. After an error
// the file has the old contents or the new.
func Keep(path string, contents []byte) error {
	// Windows cannot open a directory for syncing.
	if err := replace(path, contents, (*os.File).Sync); err != nil || runtime.GOOS == "windows" {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func replace(path string, contents []byte, sync func(*os.File) error) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(contents); err == nil {
		err = sync(f)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
