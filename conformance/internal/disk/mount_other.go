//go:build !linux

package disk

import (
	"errors"
	"fmt"
	"runtime"
)

type mountPoint struct{}

func newMountPoint(*Disk) (*mountPoint, error) {
	return nil, fmt.Errorf("the simulated disk needs FUSE on Linux, and this is %s: "+
		"run the kit on Linux, or in a Linux container started with --device /dev/fuse --cap-add SYS_ADMIN", runtime.GOOS)
}

func (*mountPoint) attach() error { return errors.ErrUnsupported }
func (*mountPoint) detach() error { return errors.ErrUnsupported }
func (*mountPoint) close() error  { return errors.ErrUnsupported }
