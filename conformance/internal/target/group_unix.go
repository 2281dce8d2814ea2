//go:build unix

package target

import (
	"os"
	"syscall"
)

// killGroup has no error: the group may be gone, and callers check that it is.
func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func terminateGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGTERM) }
