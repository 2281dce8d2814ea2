package target

import (
	"errors"
	"fmt"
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
	// Reset is a shell command that empties storage outside the data directory.
	Reset string
	// Dump is a shell command that prints the store, wherever it is.
	Dump string
	// NoDisk switches the simulated disk off.
	NoDisk bool
	// NoRestarts is for a target that is known to forget. It implies NoDisk.
	NoRestarts bool
}

// diskRuledOut returns an [ErrNoDisk] with the cause and the remedy, if the options allow no disk.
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
