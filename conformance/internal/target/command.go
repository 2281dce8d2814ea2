package target

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

const (
	// envPort also tells apart the targets that run at the same time.
	envPort = "CONFORM_PORT"
	// envStore names the outside storage. Only copies have the same.
	envStore = "CONFORM_STORE"
	// envSignal tells the kill command what to send: KILL, TERM, STOP or CONT.
	envSignal = "CONFORM_SIGNAL"
)

// environ is what every process that the target starts can rely on.
func (t *Target) environ() []string {
	_, port, _ := net.SplitHostPort(t.Address)
	return append(os.Environ(), envPort+"="+port, envStore+"="+t.Store, fixture.EnvListen+"="+t.Listen, fixture.EnvDataDir+"="+t.DataDir)
}

// runCommand runs one of the vendor's shell commands, and returns its standard output.
func (t *Target) runCommand(ctx context.Context, name, line string, env ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	var complaint strings.Builder
	cmd := shellCommand(ctx, line)
	cmd.Env, cmd.Stderr = append(t.environ(), env...), &complaint
	cmd.Cancel = func() error {
		killGroup(cmd.Process)
		return nil
	}
	cmd.WaitDelay = time.Second // for a child that keeps the pipes open
	output, err := cmd.Output()
	if err == nil {
		t.log.Add(timeline.Process, "ran the %s command", name)
		return output, nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it did not finish within %s", t.patience)
	}
	if text := timeline.Clip(complaint.String()); text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	return nil, fmt.Errorf("the %s command failed: %w", name, err)
}
