package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// testPatience only turns a hang into a failure. No passing test waits for it.
const testPatience = 2 * time.Minute

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "holdfast-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var buildBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDir, "holdfast")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if out, err := exec.Command("go", "build", "-o", path, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	// One start fills the user's cache of compiled plugins for all the others.
	warm := exec.Command(path, "doctor")
	warm.Dir, warm.Env = buildDir, userEnv()
	if out, err := warm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

// builtBinary returns the path of the command, which is built once.
func builtBinary(t *testing.T) string {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// guestBuilder returns a function that builds a plugin module once.
func guestBuilder(dir string) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) {
		path := filepath.Join(buildDir, filepath.Base(dir)+".wasm")
		cmd := exec.Command("go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", path, dir)
		cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, out)
		}
		return os.ReadFile(path)
	})
}

// userEnv is the environment without the developer's own Holdfast settings.
func userEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HOLDFAST_") })
}

// A workspace is a directory in which a user types commands.
type workspace struct {
	t   *testing.T
	dir string
	env []string
}

func newWorkspace(t *testing.T, config string) *workspace {
	t.Helper()
	w := &workspace{t: t, dir: t.TempDir()}
	if config != "" {
		w.write(defaultConfigFile, config)
	}
	return w
}

func (w *workspace) write(name, text string) {
	w.t.Helper()
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	return fileText(w.t, w.dir, name)
}

// withToken is the same directory, with HOLDFAST_TOKEN set.
func (w *workspace) withToken(token string) *workspace {
	return &workspace{t: w.t, dir: w.dir, env: append(slices.Clone(w.env), "HOLDFAST_TOKEN="+token)}
}

// A transcript is what a process has written so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// command prepares a process, which is killed when the test ends.
func (w *workspace) command(args ...string) *process {
	w.t.Helper()
	binary := builtBinary(w.t)
	ctx, cancel := context.WithTimeout(w.t.Context(), testPatience)
	w.t.Cleanup(cancel)
	p := &process{t: w.t, cmd: exec.CommandContext(ctx, binary, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = w.dir, append(userEnv(), w.env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	p.t.Cleanup(func() { <-p.exited })
	return p
}

func (w *workspace) start(args ...string) *process {
	w.t.Helper()
	return w.command(args...).start()
}

// run returns the standard output of a command that must succeed.
func (w *workspace) run(args ...string) string {
	w.t.Helper()
	return w.start(args...).exits(0, "")
}

// exits waits for the process, checks its status and that its standard error
// mentions something, and returns its standard output.
func (p *process) exits(status int, mention string) string {
	p.t.Helper()
	<-p.exited
	if got := p.cmd.ProcessState.ExitCode(); got != status || !strings.Contains(p.stderr.String(), mention) {
		p.t.Fatalf("%q exited with %d; want %d, and %q on standard error:\n%s%s", p.cmd.Args[1:], got, status, mention, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

// prints waits for a pattern to show up in one of the process's transcripts, and returns the match.
func (p *process) prints(in *transcript, pattern string) string {
	p.t.Helper()
	for re := regexp.MustCompile(pattern); ; {
		select {
		case <-p.exited:
			if !re.MatchString(in.String()) {
				p.t.Fatalf("%q exited without printing %q:\n%s%s", p.cmd.Args[1:], pattern, &p.stdout, &p.stderr)
			}
		case <-time.After(5 * time.Millisecond):
		}
		if match := re.FindString(in.String()); match != "" {
			return match
		}
	}
}

func (p *process) kill() {
	p.t.Helper()
	if err := p.cmd.Process.Kill(); err != nil {
		p.t.Fatalf("%q: %v\n%s", p.cmd.Args[1:], err, &p.stderr)
	}
	<-p.exited
}

func (p *process) terminate() *process {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows has no SIGTERM")
	}
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
	return p
}

// serve starts a server on a free port, and returns it and its URL.
func (w *workspace) serve() (*process, string) {
	w.t.Helper()
	p := w.start("serve", "--listen", "127.0.0.1:0")
	return p, strings.TrimSpace(p.prints(&p.stderr, `http://127\.0\.0\.1:\d+ `))
}

// token returns the one that serve made.
func (w *workspace) token() string {
	w.t.Helper()
	return strings.TrimSpace(w.read(".holdfast/token"))
}

// onlyRun returns the workspace's one run.
func (w *workspace) onlyRun() api.Run {
	w.t.Helper()
	runs := decode[api.RunPage](w.t, w.run("runs", "list", "--json")).Runs
	if len(runs) != 1 {
		w.t.Fatalf("want one run, and got %+v", runs)
	}
	return runs[0]
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// skipWithout skips a test for want of a program, except in CI.
func skipWithout(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have %s: %v", what, err)
	} else if err != nil {
		t.Skipf("this needs %s: %v", what, err)
	}
}

func fileText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
