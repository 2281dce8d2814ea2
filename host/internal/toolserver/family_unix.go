//go:build unix

package toolserver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// The keeper's input closes when the host ends, however it ends.
const keeperScript = `trap '' HUP INT TERM; read _; kill -s KILL 0`

// A family is a child and its descendants, in a process group of their own. The
// group's leader is a shell, the keeper, that kills the group if the host dies.
// Where there is no shell, the child leads.
type family struct {
	child    *os.Process
	group    int
	keeper   *exec.Cmd
	lifeline io.Closer

	mu     sync.Mutex
	strays []*os.Process // descendants that have left the group
	ended  bool          // the group's id may be somebody else's by now
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	f := &family{}
	keeper := exec.Command("/bin/sh", "-c", keeperScript)
	keeper.Env, keeper.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	if keeper.Start() == nil {
		f.keeper, f.lifeline, f.group = keeper, lifeline, keeper.Process.Pid
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: f.group}
	dieWithHost(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		f.end()
		// The system's error names the program, whichever of these is missing.
		if _, absent := os.Stat(cmd.Path); absent == nil && errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%w; the program is there, so check dir, or a script's first line, which must end in LF alone", err)
		}
		return nil, err
	}
	if f.child = cmd.Process; f.group == 0 {
		f.group = f.child.Pid
	}
	return f, nil
}

// remember notes the descendants outside the group, while their parents still
// show whose they are.
func (f *family) remember() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ended {
		f.strays = append(f.strays, findStrays(f.child.Pid, f.group)...)
	}
}

func (f *family) terminate() { f.signal(syscall.SIGTERM) }
func (f *family) kill()      { f.signal(syscall.SIGKILL) }

// signal ignores errors, which only say that a process has gone already.
func (f *family) signal(sig syscall.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended || f.group == 0 {
		return
	}
	_ = syscall.Kill(-f.group, sig)
	for _, p := range f.strays {
		_ = p.Signal(sig)
	}
	if f.child != nil && sig == syscall.SIGKILL {
		_ = f.child.Kill() // it may have left the group too
	}
}

// end kills whatever is left once the child has ended.
func (f *family) end() {
	f.kill()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	for _, p := range f.strays {
		_ = p.Kill() // one may have been noted since
		_ = p.Release()
	}
	if f.keeper != nil {
		_ = f.lifeline.Close()
		_ = f.keeper.Wait() // it was killed
	}
}
