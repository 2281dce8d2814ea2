package steps

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// How long the kit goes on once a fault has struck. These give a faulty server
// time to give itself away. A correct one passes however short they are.
const (
	// heldGrace is for a reply or a call that does not wait for its sync.
	heldGrace = 40 * time.Millisecond
	// workGrace is for runs that go on after a disk error.
	workGrace = 300 * time.Millisecond
	// replyGrace is for a reply after a disk error, which need never come.
	replyGrace = time.Second
)

// errUnanswered ends a step whose request was overtaken by a fault. It fails no scenario.
var errUnanswered = errors.New("the fault left the request unanswered")

// A fault is aimed at one write or sync. It lasts from the step that arms it
// until the server is next gone.
type fault struct {
	trip *disk.Trip
	// crash is how the server ends inside it, as a step would say it. It is "" for a disk error.
	crash string
	mode  string
}

func (f *fault) struck() bool {
	if f == nil {
		return false
	}
	select {
	case <-f.trip.Fired():
		return true
	default:
		return false
	}
}

// excusesExit reports whether the server is free to exit by itself.
func (f *fault) excusesExit() bool { return f.struck() && f.crash == "" }

// bound returns a context that ends soon after the fault strikes. Grace is how
// soon, if that is a disk error.
func (f *fault) bound(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if f != nil {
		if f.crash != "" {
			grace = heldGrace
		}
		go func() {
			select {
			case <-ctx.Done():
				return
			case <-f.trip.Fired():
			}
			select {
			case <-ctx.Done():
			case <-time.After(grace):
				cancel(errors.New("the kit hung up after the fault"))
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

func (w *World) arm(op, crash, lasting, errno string) error {
	if w.disk == nil || w.fault != nil {
		return kitErrorf("a fault needs the simulated disk, and no other fault")
	}
	w.sweep.op = op
	if crash != "" {
		crash = strings.NewReplacer("a kill", "is killed", "a power cut that keeps", "loses power and keeps").Replace(crash)
		w.fault = &fault{trip: w.disk.Hold(disk.Op(op), w.sweep.nth), crash: crash, mode: modeHeldSync}
		if disk.Op(op) == disk.Write {
			w.fault.mode = modeHeldWrite
		}
		return nil
	}
	f, mode := disk.Fault{Op: disk.Op(op), Nth: w.sweep.nth, Err: syscall.EIO, Persist: lasting == "lasting"}, modeEIO
	if errno == "ENOSPC" {
		f.Err, mode = syscall.ENOSPC, modeENOSPC
	}
	w.fault = &fault{trip: w.disk.Fail(f), mode: mode}
	return nil
}

// strike lets the work go on until it is done or the fault has struck. Then it
// ends the server, or mends the disk.
func (w *World) strike(ctx context.Context) error {
	f := w.fault
	if f == nil {
		return kitErrorf("no fault is armed")
	}
	if err := w.awaitQuiet(ctx); err != nil {
		return err
	}
	if f.crash != "" && f.struck() {
		f.trip.Abandon()
	} else {
		w.disk.Heal()
	}
	if f.struck() {
		w.modes[f.mode] = true
		w.sweep.struck = append(w.sweep.struck, f.trip.What())
	} else {
		w.log.Add(timeline.Fault, "the work was done before %s %d", w.sweep.op, w.sweep.nth)
		if w.sweep.nth > 1 {
			return errSweepOver
		}
		// The scenario goes on, since a crash just after the work exposes a server that never syncs.
	}
	if f.crash == "" {
		return nil
	}
	return w.server(ctx, f.crash)
}

// awaitQuiet waits until every run is at rest or waits for a held call, or
// until soon after the fault has struck.
func (w *World) awaitQuiet(ctx context.Context) error {
	bounded, cancel := w.fault.bound(ctx, workGrace)
	defer cancel()
	err := w.eventually(bounded, func() error {
		err := w.checkQuiet(bounded)
		if _, busy := errors.AsType[notYet](err); err != nil && !busy && w.fault.struck() {
			return notYet{err}
		}
		return err
	})
	if w.fault.struck() {
		return ctx.Err()
	}
	return err
}

func (w *World) checkQuiet(ctx context.Context) error {
	runs, err := w.listRuns(ctx, "operator")
	if err != nil {
		return err
	}
	busy := 0
	for _, r := range runs {
		if active(r.state) {
			busy++
		} else if _, err := w.get(ctx, "operator", "/v1/runs/"+url.PathEscape(r.id)); err != nil {
			// Reading it puts its state on the record.
			return err
		}
	}
	if busy > w.upstream.Holding() {
		return notYet{errors.New("a run has neither come to rest nor reached a held call")}
	}
	return nil
}
