package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// The layout is which files a data directory has, and the form of those that hold no version of
// their own. Without layoutFile it is 1, so only a later version that changes it writes that file.
const (
	layout     = 1
	layoutFile = "layout"
)

// CheckLayout refuses a data directory that a newer Holdfast has rearranged. It needs no lock.
func CheckLayout(dir string) error {
	path := filepath.Join(dir, layoutFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the data directory (data_dir): %w", err)
	}
	switch found, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
	case found > layout:
		return fmt.Errorf("the data directory %s has layout %d, and this Holdfast reads up to %d; upgrade Holdfast", dir, found, layout)
	case found < 1:
		return fmt.Errorf("%s does not hold the number of a layout; put it back from a copy, or choose another data_dir", path)
	}
	return nil
}
