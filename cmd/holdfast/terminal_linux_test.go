package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/host/api"
)

// A terminal is a process on a pseudo-terminal. Its stdout is all that the screen shows.
type terminal struct {
	*process
	keys *os.File
}

func (w *workspace) startInTerminal(args ...string) terminal {
	w.t.Helper()
	check := func(err error) {
		w.t.Helper()
		if err != nil {
			w.t.Fatal(err)
		}
	}
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	w.t.Cleanup(func() { keys.Close() })
	check(unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer tty.Close()

	p := w.command(args...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = tty, tty, tty
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(p.cmd.Start())
	go func() {
		_, _ = io.Copy(&p.stdout, keys) // it fails once the process has gone
		_ = p.cmd.Wait()                // the status is read from ProcessState
		close(p.exited)
	}()
	w.t.Cleanup(func() { <-p.exited })
	return terminal{p, keys}
}

// after waits for a prompt that follows some text, and types.
func (t terminal) after(pattern, keys string) {
	t.t.Helper()
	t.prints(&t.stdout, pattern+`\r\n> $`)
	if _, err := t.keys.WriteString(keys); err != nil {
		t.t.Fatal(err)
	}
}

func TestQuestionsInATerminal(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	tty := w.startInTerminal(lead(delegate(ask("Which\x1b[2J?"), ask("When?")))...)
	tty.after(`Which\\x1b\[2J\?`, " \n")
	tty.after(`>  `, "caf\xe9\n")
	tty.after(`type it again`, "red\n")
	tty.after(`When\?`, "noon\n")
	screen := tty.exits(0, "")
	mentions(t, screen, "delegating to scout", `"The tool said: red"`, `"The tool said: noon"`)
	equal(t, "an escape got through", strings.Contains(screen, "\x1b"), false)
}

func TestLeavingAQuestionLosesNothing(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"end of input": "\x04", "half a line": "gre\x04\x04", "Ctrl-C": "gre\x03"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, w := newUpstream(t)
			tty := w.startInTerminal(lead(ask("Which?"))...)
			tty.after(`Which\?`, keys)
			mentions(t, tty.exits(0, ""), "--answer TEXT")
			run := w.onlyRun()
			equal(t, "the state", run.State, api.Waiting)

			tty = w.startInTerminal("runs", "resume", run.ID)
			tty.after(`Which\?`, "red\n")
			mentions(t, tty.exits(0, ""), "The tool said: red")
		})
	}
}

func TestATypedAnswerReachesOnlyItsOwnQuestion(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	tty := w.startInTerminal(lead(ask("Which?", "When?"))...)
	tty.prints(&tty.stdout, "> $")
	w.run("runs", "resume", w.onlyRun().ID, "--answer", "blue")
	tty.after(`Which\?`, "red\n")
	tty.after(`When\?`, "noon\n")
	mentions(t, tty.exits(0, ""), "no longer open", "The tool said: blue and noon")
}
