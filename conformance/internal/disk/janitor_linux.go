package disk

import (
	"os/exec"
	"runtime"
	"syscall"
)

// janitorScript waits for the kit to die, then unmounts $1. It normally learns
// of the death from the end of its input. But a kit killed while it waits on
// its own mount keeps its files open until the forced unmount frees it, so the
// parent-death signal ends the wait too. If that comes before a mount that is
// under way, the end of the input brings a second try.
const janitorScript = `
dir=$1
sweep() {
	trap '' USR1
	umount -c -f -l "$dir" || fusermount3 -u -z "$dir" || fusermount -u -z "$dir"
}
trap '' HUP INT PIPE TERM
trap 'sweep && exit; read -r _' USR1
echo ready
read -r _
sweep
`

// janitor is a shell that removes a mount if the kit dies without doing so.
type janitor struct {
	dismissed, gone chan struct{}
}

// startJanitor does its best: where there is no shell, the disk works without.
func startJanitor(dir string) *janitor {
	j := &janitor{dismissed: make(chan struct{}), gone: make(chan struct{})}
	started := make(chan struct{})
	go func() {
		defer close(j.gone)
		// The parent-death signal comes when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()

		cmd := exec.Command("/bin/sh", "-c", janitorScript, "holdfast-disk-janitor", dir)
		cmd.Dir = "/"
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGUSR1}
		err := startAndAwait(cmd)
		close(started)
		if err == nil {
			<-j.dismissed
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}()
	<-started
	return j
}

// startAndAwait returns once the script has set its traps. Its input stays open.
func startAndAwait(cmd *exec.Cmd) error {
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, _ = out.Read(make([]byte, 1))
	return nil
}

func (j *janitor) dismiss() {
	close(j.dismissed)
	<-j.gone
}
