//go:build unix

package target

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchdogScript reads the target's process group, a line at each change, until
// its input ends. Only the death of the kit ends it.
const watchdogScript = `
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
CONFORM_SIGNAL=KILL /bin/sh -c "$2"
umount -l "$CONFORM_DATA_DIR" || fusermount3 -uz "$CONFORM_DATA_DIR" || fusermount -uz "$CONFORM_DATA_DIR"
/bin/sh -c "$3"
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
`

// A watchdog is a process that clears a target away if the kit dies without
// doing so: at a second Ctrl-C, a test's time-out, or a SIGKILL.
type watchdog struct {
	cmd   *exec.Cmd
	input io.Writer
}

func startWatchdog(t *Target) (*watchdog, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "conform-watchdog", t.Dir, t.options.Kill, t.options.Reset)
	cmd.Env = t.environ()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the terminal's reach
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	return &watchdog{cmd: cmd, input: input}, nil
}

func (w *watchdog) watch(group int) { fmt.Fprintln(w.input, group) }

// forget keeps the watchdog from a group whose id may be used again.
func (w *watchdog) forget() { fmt.Fprintln(w.input) }

func (w *watchdog) dismiss() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait() // reports the kill
}
