package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// silence is how long a request must go unanswered for a target to count as frozen.
const silence = 250 * time.Millisecond

// ErrNotFrozen says that the kit could not freeze the target, so there is nothing to judge.
var ErrNotFrozen = errors.New("the server could not be frozen")

// Freeze sends SIGSTOP, by the kill command if there is one, and confirms that
// the target has stopped answering. If it has not, the error is an [ErrNotFrozen].
func (t *Target) Freeze(ctx context.Context) error {
	if err := t.Exited(); err != nil {
		return err
	}
	if err := t.signal(ctx, "STOP", freezeGroup); err != nil {
		return fmt.Errorf("%w: %w", ErrNotFrozen, err)
	}
	// A signal takes a moment to reach every thread.
	for deadline := time.Now().Add(t.patience); !t.silent(ctx); time.Sleep(pollInterval) {
		if ctx.Err() != nil || t.Exited() != nil || time.Now().After(deadline) {
			return fmt.Errorf("%w: its port still answers, or has closed; the server must stay in the command's process group, "+
				"or else --kill-command must pass on STOP and CONT", ErrNotFrozen)
		}
	}
	return nil
}

// Thaw undoes [Target.Freeze].
func (t *Target) Thaw(ctx context.Context) error {
	if err := t.Exited(); err != nil {
		return err
	}
	return t.signal(ctx, "CONT", thawGroup)
}

func (t *Target) signal(ctx context.Context, name string, toGroup func(*os.Process) error) error {
	t.log.Add(timeline.Fault, "SIG%s", name)
	if t.options.Kill != "" {
		return t.signalOutside(ctx, name)
	}
	if err := toGroup(t.process.Process); err != nil {
		return fmt.Errorf("send SIG%s: %w", name, err)
	}
	return nil
}

// silent reports whether a request is neither answered nor refused.
func (t *Target) silent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.Address+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	return errors.Is(err, context.DeadlineExceeded)
}
