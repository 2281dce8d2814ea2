//go:build unix && !linux

package toolserver

import (
	"os"
	"syscall"
)

// Outside Linux, the process group and its keeper are all that holds a family.

func dieWithHost(*syscall.SysProcAttr) {}

func findStrays(_, _ int) []*os.Process { return nil }
