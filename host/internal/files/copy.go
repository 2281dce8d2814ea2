package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// CopyTo copies the plugin's files into a new directory. It syncs nothing.
func (d *Dir) CopyTo(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure != nil {
		return d.failure
	}
	if err := os.Mkdir(path, dirMode); err != nil {
		return err
	}
	for name, f := range d.files {
		to, err := os.OpenFile(filepath.Join(path, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		if err != nil {
			return err
		}
		_, err = io.CopyN(to, io.NewSectionReader(f, 0, f.size), f.size)
		if err := errors.Join(err, to.Close()); err != nil {
			return err
		}
	}
	return nil
}
