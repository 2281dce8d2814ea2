package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/setup"
)

// A conformScratch is a temporary directory for the kit, by which all that it leaves can be found.
type conformScratch string

func (s conformScratch) mounts() (found []string) {
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		if strings.Contains(line, string(s)+"/conform-") {
			found = append(found, line)
		}
	}
	return found
}

func (s conformScratch) processes() (found []string) {
	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environs {
		if environ, _ := os.ReadFile(path); strings.Contains(string(environ), "CONFORM_DATA_DIR="+string(s)) {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			found = append(found, string(line))
		}
	}
	return found
}

func (s conformScratch) awaitEmpty(t *testing.T) {
	t.Helper()
	awaitConform(t, func() error {
		files, _ := filepath.Glob(filepath.Join(string(s), "*"))
		if left := slices.Concat(files, s.mounts(), s.processes()); len(left) > 0 {
			return fmt.Errorf("the kit left %q", left)
		}
		return nil
	})
}

func awaitConform(t *testing.T, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatal(err)
		}
	}
}

func newConformScratch(t *testing.T) conformScratch {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc to find what is left")
	}
	return conformScratch(t.TempDir())
}

// conformStuckServer is a wrapper whose children would not die with the kit. It
// serves the kit's trial run. In the first scenario it leaves a child with a
// file open in the data directory, and hangs.
const conformStuckServer = `
mkdir "$MARKS/started" && exec "$@"
cd "$CONFORM_DATA_DIR"
sleep 600 >file &
: >"$MARKS/stuck"
wait
`

func testConformSignals(t *testing.T, binary string) {
	server := conformPython(t, "example/server.py")
	// A background job ignores SIGINT, and its children would too unless it catches it.
	if signal.Ignored(os.Interrupt) {
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, os.Interrupt)
		defer signal.Stop(caught)
	}
	status, _ := runConformBinary(t, binary, "--run", conformDiskScenario)
	hasDisk := status == 0
	for name, signals := range map[string][]syscall.Signal{
		"Ctrl-C":       {syscall.SIGINT},
		"Ctrl-C twice": {syscall.SIGINT, syscall.SIGINT},
		"SIGKILL":      {syscall.SIGKILL},
	} {
		t.Run(name, func(t *testing.T) {
			scratch, marks := newConformScratch(t), t.TempDir()
			marked := func(name string) func() error {
				return func() error { _, err := os.Stat(filepath.Join(marks, name)); return err }
			}
			args := []string{"conform", "--run", conformLeakScenario} // on the disk if there is one
			if len(signals) == 2 {
				// The first Ctrl-C gets as far as this command, which waits for the kit to die.
				args = append(args, "--kill-command", `[ -e "$MARKS/stuck" ] && mkdir "$MARKS/cleaning" && while [ ! -e "$MARKS/dead" ]; do sleep 0.05; done`)
			}
			var output strings.Builder
			cmd := exec.CommandContext(t.Context(), binary, slices.Concat(args, []string{"--", "sh", "-c", conformStuckServer, "sh"}, server)...)
			cmd.Env = append(os.Environ(), "TMPDIR="+string(scratch), "MARKS="+marks)
			cmd.Stdout, cmd.Stderr = &output, &output
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			awaitConform(t, marked("stuck"))
			if len(scratch.processes()) == 0 || hasDisk && len(scratch.mounts()) == 0 {
				t.Error("there is nothing to leave behind")
			}
			if err := cmd.Process.Signal(signals[0]); err != nil {
				t.Fatal(err)
			}
			if len(signals) == 2 {
				awaitConform(t, marked("cleaning"))
				// Nothing shows when the kit stops catching the signal, so keep sending it.
				go func() {
					for cmd.Process.Signal(signals[1]) == nil {
						time.Sleep(50 * time.Millisecond)
					}
				}()
			}
			_ = cmd.Wait() // the status is checked below
			if err := os.WriteFile(filepath.Join(marks, "dead"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
			status := cmd.ProcessState.ExitCode()
			if orderly := status == exitUnjudged && strings.Contains(output.String(), "interrupted"); orderly != (name == "Ctrl-C") {
				t.Errorf("%s:\n%s", cmd.ProcessState, &output)
			}
			scratch.awaitEmpty(t)
		})
	}
}

// testConformOutside runs Holdfast as a container engine would: in a session of
// its own, behind a client that waits for it, and on storage of its own.
func testConformOutside(t *testing.T, binary string) {
	scratch, store := newConformScratch(t), t.TempDir()
	t.Setenv("TMPDIR", string(scratch))
	t.Setenv("STORE", store)
	opts := conformance.Options{
		Command: []string{"sh", "-c", `setsid "$@" & echo $! >"$STORE/pid"; wait`, "sh", binary, "serve"},
		Prepare: func(s setup.Setup, dir string) ([]string, error) {
			if !strings.HasPrefix(s.Listen, "localhost:") || !strings.HasPrefix(s.Model.URL, "http://localhost:") {
				return nil, fmt.Errorf("the set-up has the addresses %s and %s", s.Listen, s.Model.URL)
			}
			s.DataDir = filepath.Join(store, "data")
			return writeConformConfig(s, dir)
		},
		Listen:       "localhost",
		Advertise:    "localhost",
		KillCommand:  `kill -s "$CONFORM_SIGNAL" "$(cat "$STORE/pid")"`,
		ResetCommand: `rm -rf "$STORE/data"`,
		DumpCommand:  `find "$STORE/data" -type f -exec cat {} +`,
		Filter: strings.Join([]string{
			conformDiskScenario, conformLeakScenario, "^A key and its conflicts survive a kill$", "^A once call that was in flight is never sent again",
		}, "|"),
	}
	r, err := conformance.Run(t.Context(), opts)
	if err != nil || r.Verdict != conformance.VerdictPartial || r.Count(conformance.Passed) < 4 || strings.Count(r.Summary(), "cannot reach outside storage") != 1 {
		t.Errorf("got the error %v and:\n%s", err, r.Summary())
	}
	scratch.awaitEmpty(t)

	opts.Filter = conformLeakScenario
	prepare := opts.Prepare
	opts.Prepare = func(s setup.Setup, dir string) ([]string, error) {
		s.Secrets = s.Secrets[:2] // the credentials alone
		return prepare(s, dir)
	}
	if r, err = conformance.Run(t.Context(), opts); err != nil || r.Count(conformance.Failed) != 1 || !strings.Contains(r.Scenarios[0].Message, "the dump command") {
		t.Errorf("a secret in outside storage gave the error %v and:\n%s", err, r.Summary())
	}
	scratch.awaitEmpty(t)
}
