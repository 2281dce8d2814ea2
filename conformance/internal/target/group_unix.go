//go:build unix

package target

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// killGroup has no error: the group may be gone, and callers check that it is.
func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func terminateGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGTERM) }

func freezeGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGSTOP) }

func thawGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGCONT) }

// markInUse takes a lock that lasts while any process has this output open. If
// it fails, the group is taken to end with its leader.
func markInUse(output *os.File) { _ = syscall.Flock(int(output.Fd()), syscall.LOCK_SH) }

// groupRuns reports whether the group has a live process. A signal alone would
// also find dead ones, which a container with no init never reaps.
func groupRuns(leader *os.Process, outputFile string) bool {
	output, err := os.Open(outputFile)
	if err != nil {
		return false
	}
	defer output.Close()
	return syscall.Kill(-leader.Pid, 0) == nil && errors.Is(syscall.Flock(int(output.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}
