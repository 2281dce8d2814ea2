package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// Kill sends SIGKILL to the process group, after the kill command if there is
// one, and confirms that the port closed. A target that is already gone is an
// error: it died of something else.
func (t *Target) Kill(ctx context.Context) error {
	if err := t.Exited(); err != nil {
		return err
	}
	t.log.Add(timeline.Fault, "SIGKILL")
	// The command comes first, or the server might see its parent go and stop in good order.
	commandErr := t.signalOutside(ctx, "KILL")
	if t.Exited() == nil {
		killGroup(t.process.Process)
	}
	return t.awaitGone(ctx, "SIGKILL", commandErr)
}

// Stop is like [Target.Kill], with SIGTERM. Where there is no such signal, the
// error is [errors.ErrUnsupported].
func (t *Target) Stop(ctx context.Context) error {
	if err := t.Exited(); err != nil {
		return err
	}
	t.log.Add(timeline.Fault, "SIGTERM")
	if t.options.Kill != "" {
		return t.awaitGone(ctx, "SIGTERM", t.signalOutside(ctx, "TERM"))
	}
	t.process.stopping.Store(true)
	if err := terminateGroup(t.process.Process); err != nil {
		return fmt.Errorf("send SIGTERM: %w", err)
	}
	return t.awaitGone(ctx, "SIGTERM", nil)
}

// end makes sure that nothing of the target runs, in whatever state it is.
func (t *Target) end() error {
	if t.process == nil || t.gone {
		return nil
	}
	// The group goes first, so that it starts nothing after the kill command has looked.
	if t.Exited() == nil {
		killGroup(t.process.Process)
	}
	ctx := context.Background()
	return t.awaitGone(ctx, "SIGKILL", t.signalOutside(ctx, "KILL"))
}

func (t *Target) signalOutside(ctx context.Context, signal string) error {
	if t.options.Kill == "" {
		return nil
	}
	_, err := t.runCommand(ctx, "kill", t.options.Kill, envSignal+"="+signal)
	return err
}

// awaitGone reports the kill command's error only if the target is still there:
// the command may have failed because there was nothing left to kill.
func (t *Target) awaitGone(ctx context.Context, signal string, commandErr error) error {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	select {
	case <-t.process.exited:
	case <-ctx.Done():
		return errors.Join(fmt.Errorf("the target was still running %s after %s", t.patience, signal), commandErr)
	}
	if awaitClosed(ctx, t.Address) != nil {
		return errors.Join(fmt.Errorf("%s was still open %s after %s; the server must stay in the command's process group, or else --kill-command must end it",
			t.Address, t.patience, signal), commandErr)
	}
	t.gone = true
	return nil
}
