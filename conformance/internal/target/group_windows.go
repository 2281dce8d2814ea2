package target

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup ends the process and its descendants. The handle keeps the id from
// being used again meanwhile, and is refused once the process was waited for.
func killGroup(leader *os.Process) {
	_ = leader.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	})
}

func terminateGroup(*os.Process) error { return errors.ErrUnsupported }
func freezeGroup(*os.Process) error    { return errors.ErrUnsupported }
func thawGroup(*os.Process) error      { return errors.ErrUnsupported }

// These two matter only after terminateGroup.
func markInUse(*os.File)                 {}
func groupRuns(*os.Process, string) bool { return false }

// shellCommand spells the command line out, since cmd.exe has its own rules for quotes.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = ownGroup()
	cmd.SysProcAttr.CmdLine = `cmd.exe /S /C "` + line + `"`
	return cmd
}
