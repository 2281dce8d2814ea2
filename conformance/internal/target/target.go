// Package target starts, kills and watches the process under test.
package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

const (
	pollInterval = 15 * time.Millisecond
	// startFactor gives a start more time than any other wait: it may compile or migrate.
	startFactor = 4
	// tailSize is how much of the target's output a result keeps.
	tailSize = 32 << 10
)

// A Target is one address and data directory, and the processes that serve
// them one after another. Only [Target.Exited] is safe for concurrent use, and
// then not during a start.
type Target struct {
	// Address is where the target must listen.
	Address string
	// Dir is for files that go with the target but are not its data.
	Dir string
	// DataDir is the target's storage. It begins empty.
	DataDir string

	patience    time.Duration
	log         *timeline.Timeline
	reservation io.Closer
	process     *process // nil before the first start
}

type process struct {
	*exec.Cmd
	exited chan struct{}
}

// New reserves an address and makes fresh storage. Patience bounds each wait.
func New(patience time.Duration, log *timeline.Timeline) (*Target, error) {
	address, reservation, err := reservePort()
	if err != nil {
		return nil, err
	}
	t := &Target{Address: address, patience: patience, log: log, reservation: reservation}
	if t.Dir, err = os.MkdirTemp("", "conform-"); err == nil {
		t.DataDir = filepath.Join(t.Dir, "data")
		err = os.Mkdir(t.DataDir, 0o700)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Start runs the command with env added to the kit's own environment, and
// returns once it reports that it is ready.
func (t *Target) Start(ctx context.Context, command, env []string) error {
	ctx, cancel := context.WithTimeout(ctx, startFactor*t.patience)
	defer cancel()
	if err := awaitClosed(ctx, t.Address); err != nil {
		return fmt.Errorf("%s is in use before the target has started: %w", t.Address, err)
	}
	if err := t.launch(command, env); err != nil {
		return fmt.Errorf("the target could not be started: %w", err)
	}
	if err := t.awaitReady(ctx); err != nil {
		return err
	}
	t.log.Add(timeline.Process, "ready at %s", t.Address)
	return nil
}

func (t *Target) launch(command, env []string) error {
	// A file, unlike a pipe, loses nothing to a kill and has no reader to wait for.
	output, err := os.OpenFile(t.OutputFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	p := &process{Cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.Env = append(os.Environ(), env...)
	p.Stdout, p.Stderr = output, output
	p.SysProcAttr = ownGroup()

	started := make(chan error)
	go func() {
		// Linux kills the process when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.Start()
		started <- err
		if err != nil {
			return
		}
		_ = p.Wait()         // the outcome is in ProcessState
		killGroup(p.Process) // what it left behind, before the group's id can be used again
		t.log.Add(timeline.Process, "exited: %s", p.ProcessState)
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return err
	}
	t.process = p
	t.log.Add(timeline.Process, "started %s", strings.Join(command, " "))
	return nil
}

func (t *Target) awaitReady(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.Address+"/healthz", nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true}
	last := "no answer"
	for {
		response, err := transport.RoundTrip(request)
		_, network := errors.AsType[net.Error](err)
		switch {
		case err == nil:
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
			if response.StatusCode < http.StatusInternalServerError {
				return fmt.Errorf("the target answered GET /healthz with %s; want 200, or 503 until it is ready", response.Status)
			}
			last = response.Status
		case ctx.Err() != nil:
		case !network && strings.Contains(err.Error(), "malformed"): // net/http has no type for this
			return fmt.Errorf("the target's answer to GET /healthz is not HTTP: %w", err)
		default:
			last = err.Error()
		}
		select {
		case <-t.process.exited:
			return fmt.Errorf("the target exited before it was ready (%s); it must stay in the foreground", t.process.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("the target did not answer GET http://%s/healthz with 200 within %s (%s)", t.Address, startFactor*t.patience, last)
		case <-time.After(pollInterval):
		}
	}
}

// Exited returns an error that says how the last process ended, or nil if it has not.
func (t *Target) Exited() error {
	if t.process == nil {
		return errors.New("the target was not started")
	}
	select {
	case <-t.process.exited:
		return fmt.Errorf("the target has exited (%s)", t.process.ProcessState)
	default:
		return nil
	}
}

// Kill sends SIGKILL to the process group, and confirms that the port closed.
// A target that is already gone is an error: it died of something else.
func (t *Target) Kill(ctx context.Context) error {
	if err := t.Exited(); err != nil {
		return err
	}
	t.log.Add(timeline.Fault, "SIGKILL")
	killGroup(t.process.Process)
	return t.awaitGone(ctx, "SIGKILL")
}

// Stop is like [Target.Kill], with SIGTERM. Where there is no such signal, the
// error is [errors.ErrUnsupported].
func (t *Target) Stop(ctx context.Context) error {
	if err := t.Exited(); err != nil {
		return err
	}
	t.log.Add(timeline.Fault, "SIGTERM")
	if err := terminateGroup(t.process.Process); err != nil {
		return fmt.Errorf("send SIGTERM: %w", err)
	}
	return t.awaitGone(ctx, "SIGTERM")
}

func (t *Target) awaitGone(ctx context.Context, signal string) error {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	select {
	case <-t.process.exited:
	case <-ctx.Done():
		return fmt.Errorf("the target was still running %s after %s", t.patience, signal)
	}
	if awaitClosed(ctx, t.Address) != nil {
		return fmt.Errorf("%s was still open %s after %s; the server must stay in the command's process group", t.Address, t.patience, signal)
	}
	return nil
}

// OutputFile holds the standard output and error of every start so far.
func (t *Target) OutputFile() string { return filepath.Join(t.Dir, "output") }

// Output returns the end of the target's output.
func (t *Target) Output() string {
	f, err := os.Open(t.OutputFile())
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-tailSize, io.SeekEnd) // fails, and stays at the start, if the file is shorter
	tail, _ := io.ReadAll(io.LimitReader(f, tailSize))
	return strings.ToValidUTF8(string(tail), "\uFFFD")
}

// Close kills what is still running and removes the storage.
func (t *Target) Close() error {
	var err error
	if t.Exited() == nil {
		killGroup(t.process.Process)
		err = t.awaitGone(context.Background(), "SIGKILL")
	}
	return errors.Join(err, os.RemoveAll(t.Dir), t.reservation.Close())
}
