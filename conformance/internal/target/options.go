package target

import (
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/conformance/internal/disk"
)

// A scenario whose error has one of these in its chain could not be judged.
var (
	// ErrNoDisk says that there is no simulated disk.
	ErrNoDisk = errors.New("there is no simulated disk")
	// ErrNoRestarts says that the target is not to be started twice on one storage.
	ErrNoRestarts = errors.New("scenarios that restart the server are left out")
)

// Options say how to handle a target. The zero value is for a local process
// that keeps its state in the data directory.
type Options struct {
	// ListenHost is the host in [Target.Listen], if not that of [Target.Address].
	ListenHost string
	// Kill is a shell command that signals a server outside the process group.
	Kill string
	// Reset and Dump are shell commands that empty and print outside storage.
	Reset, Dump string
	// NoDisk switches the simulated disk off.
	NoDisk bool
	// NoRestarts is for a target that is known to forget. It implies NoDisk.
	NoRestarts bool
}

// DiskAvailable returns nil if [Target.MountDisk] can work. Otherwise its error
// is an [ErrNoDisk] that gives the cause and the remedy.
func (o Options) DiskAvailable() error {
	if err := o.diskRuledOut(); err != nil {
		return err
	}
	if err := disk.Available(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoDisk, err)
	}
	return nil
}

func (o Options) diskRuledOut() error {
	switch {
	case o.NoRestarts:
		return fmt.Errorf("%w: %w", ErrNoDisk, ErrNoRestarts)
	case o.Reset != "":
		return fmt.Errorf("%w: its faults cannot reach outside storage; to be judged on them, keep the server's state in the data directory", ErrNoDisk)
	case o.NoDisk:
		return fmt.Errorf("%w: it is switched off; leave out --no-disk to enable it", ErrNoDisk)
	}
	return nil
}
