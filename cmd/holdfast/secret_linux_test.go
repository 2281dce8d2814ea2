package main

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAValueInATerminalIsHiddenAndNeverCutShort(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	for _, c := range []struct {
		keys   string
		status int
		want   string
	}{
		{"hidden-value-1234-wxyz\r", 0, "…wxyz"},
		{"hidden first line\rhidden second line", 2, "< FILE"},
		{strings.Repeat("hidden", 1000) + "\r", 2, "< FILE"},
	} {
		tty := w.startInTerminal("secret", "set", "key")
		tty.prints(&tty.stdout, `not shown\): $`)
		for echoes := true; echoes; time.Sleep(time.Millisecond) {
			state, err := unix.IoctlGetTermios(int(tty.keys.Fd()), unix.TCGETS)
			if err != nil {
				t.Fatal(err)
			}
			echoes = state.Lflag&unix.ECHO != 0
		}
		if _, err := tty.keys.WriteString(c.keys); err != nil {
			t.Fatal(err)
		}
		screen := tty.exits(c.status, "")
		mentions(t, screen, c.want)
		equal(t, "the value is on the screen", strings.Contains(screen, "hidden"), false)
	}
}
