package disk

import (
	"os/exec"
	"runtime"
	"syscall"
)

// janitorScript waits for the kit to die, then unmounts $1. It normally learns
// of the death from the end of its input. But a kit killed while it waits on
// its own mount keeps its files open until the forced unmount frees it, so the
// parent-death signal ends the wait too.
const janitorScript = `
trap '' HUP INT TERM
sweep() {
	trap '' USR1
	umount -c -f -l "$1" || fusermount3 -u -z "$1" || fusermount -u -z "$1"
	exit
}
trap 'sweep "$1"' USR1
read -r _
sweep "$1"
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
		_, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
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

func (j *janitor) dismiss() {
	close(j.dismissed)
	<-j.gone
}
