package toolserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func (r *rig) untilGone(pids []int, want int) {
	r.t.Helper()
	if len(pids) != want {
		r.t.Fatalf("%d processes were started, want %d", len(pids), want)
	}
	r.until("the processes are gone", func() bool { return !slices.ContainsFunc(pids, alive) })
}

func TestNothingOutlivesClose(t *testing.T) {
	setsid, err := exec.LookPath("setsid")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs setsid")
	}
	for _, limit := range []time.Duration{0, patience} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			each(t, []string{"stdio", "stubborn"}, func(t *testing.T, r *rig) {
				r.start()
				before := len(r.pids())
				r.call("fork", `{}`)
				r.call("fork", `{"text":"`+setsid+`"}`)
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				if r.Close(ctx); alive(r.pids()[0]) {
					t.Error("the child outlived Close")
				}
				r.untilGone(r.pids(), before+2)
			})
		})
	}
}

func TestNothingOutlivesTheChild(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stubborn")
	r.start()
	pids := r.pids()
	r.expect(r.call("die", "{}"), lost, "exit status 7")
	r.untilGone(pids, 2)
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stubborn")
	argv := r.command("host")
	host := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	r.until("the host has its server", func() bool { return r.has("hosting") })
	if err := host.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = host.Wait()
	r.untilGone(r.pids(), 2)
}

func TestAFrozenChildHoldsNoCallAndIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.startQuick()
	pids := r.pids()
	frozen := pids[len(pids)-1]
	if err := syscall.Kill(frozen, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	// It is far more than a pipe holds.
	r.expect(r.call("echo", `{"text":"`+strings.Repeat("x", 1<<19)+`"}`), lost, "")
	r.until("a new child answers", func() bool { return r.call("echo", "{}").Text == "{}" })
	if alive(frozen) {
		t.Error("two children ran at once")
	}
}

func TestAScriptWithWindowsLineEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, "stdio")
	r.opts.Command = []string{filepath.Join(t.TempDir(), "run.sh")}
	if err := os.WriteFile(r.opts.Command[0], []byte("#!/bin/sh\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	r.start()
	if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), "must end in LF") {
		t.Errorf("got %v", err)
	}
}
