package pack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/abi"
)

// CheckFree returns an error unless nothing is at dir, not even a broken link, and its parent is a folder.
func CheckFree(dir string) error {
	dir = filepath.Clean(dir)
	if _, err := os.Lstat(dir); err == nil {
		return fmt.Errorf("%s exists, and was left as it is; name a new folder with --dir", dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parent, err := os.Stat(filepath.Dir(dir)); err != nil || !parent.IsDir() {
		return fmt.Errorf("there is no folder %s; make it, or name another with --dir", filepath.Dir(dir))
	}
	return nil
}

// Write makes a new folder beside dir and then renames it, so that dir appears whole or not at all.
// The files' paths stay below their root.
func Write(dir string, files []abi.ClientFile) error {
	dir = filepath.Clean(dir)
	scratch, err := os.MkdirTemp(filepath.Dir(dir), ".holdfast-package-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// Scratch itself is private, and the result should not be.
	staged := filepath.Join(scratch, "plugin")
	for _, f := range files {
		if err := writeNew(filepath.Join(staged, filepath.FromSlash(f.Path)), f.Text); err != nil {
			return err
		}
	}
	// Rename replaces neither a folder nor, with a folder, anything else.
	if err := os.Rename(staged, dir); err != nil {
		return cmp.Or(CheckFree(dir), err)
	}
	return nil
}

func writeNew(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}
