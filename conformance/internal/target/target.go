// Package target starts, kills and watches the process under test.
package target

import (
	"cmp"
	"context"
	"crypto/rand"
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
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/disk"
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
	// Address is where the kit reaches the target.
	Address string
	// Listen is where the target must listen. Outside a container, that is Address.
	Listen string
	// Dir is for files that go with the target but are not its data.
	Dir string
	// DataDir is the target's storage. It begins empty.
	DataDir string
	// Store is a name for its outside storage that nothing else has had. It is safe in SQL, a shell and a path.
	Store string

	options     Options
	patience    time.Duration
	log         *timeline.Timeline
	reservation io.Closer
	watchdog    *watchdog
	process     *process // nil before the first start
	gone        bool     // the last process was seen to end, and its port to close
	used        bool     // a process has had this storage
	emptied     bool     // the outside storage has been reset for it
	disk        *disk.Disk
}

type process struct {
	*exec.Cmd
	exited   chan struct{}
	stopping atomic.Bool // its group has been sent SIGTERM
}

// New reserves an address and makes fresh storage. Patience bounds each wait.
func (o Options) New(patience time.Duration, log *timeline.Timeline) (*Target, error) {
	return o.newOn("conform_"+strings.ToLower(rand.Text()), patience, log)
}

// Copy returns a target with an address and a data directory of its own, on
// t's outside storage. Only t resets that, so close the copy first.
func (t *Target) Copy(log *timeline.Timeline) (*Target, error) {
	options := t.options
	options.Reset = ""
	return options.newOn(t.Store, t.patience, log)
}

func (o Options) newOn(store string, patience time.Duration, log *timeline.Timeline) (*Target, error) {
	address, reservation, err := reservePort()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	t := &Target{
		Address: address, Listen: net.JoinHostPort(cmp.Or(o.ListenHost, host), port), Store: store,
		options: o, patience: patience, log: log, reservation: reservation,
	}
	if t.Dir, err = os.MkdirTemp("", "conform-"); err == nil {
		t.DataDir = filepath.Join(t.Dir, "data")
		err = os.Mkdir(t.DataDir, 0o700)
	}
	if err == nil {
		t.watchdog, err = startWatchdog(t)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Start runs the command with env added to the kit's own environment, and
// returns once it reports that it is ready.
func (t *Target) Start(ctx context.Context, command, env []string) error {
	if t.used && t.options.NoRestarts {
		return ErrNoRestarts
	}
	if err := t.EmptyOutside(ctx); err != nil {
		return err
	}
	t.used = true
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
	markInUse(output)
	p := &process{Cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.Env = append(t.environ(), env...)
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
		t.watchdog.watch(p.Process.Pid)
		_ = p.Wait() // the outcome is in ProcessState
		if p.stopping.Load() {
			// A wrapper may go at once. It is the server behind it that must end by itself.
			for groupRuns(p.Process, t.OutputFile()) {
				time.Sleep(pollInterval)
			}
		}
		killGroup(p.Process) // what it left behind, before the group's id can be used again
		t.watchdog.forget()
		t.log.Add(timeline.Process, "exited: %s", p.ProcessState)
		close(p.exited)
	}()
	if err := <-started; err != nil {
		if _, absent := os.Stat(p.Path); absent == nil && errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%w; the file is there, so check the interpreter on its first line, and save it with LF line ends", err)
		}
		return err
	}
	t.process, t.gone = p, false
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

// Close kills what is still running, unmounts the disk and removes the storage.
func (t *Target) Close() error {
	err := errors.Join(t.discard(), os.RemoveAll(t.Dir), t.reservation.Close())
	if t.watchdog != nil {
		t.watchdog.dismiss()
	}
	return err
}
