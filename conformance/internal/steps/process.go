package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

// The modes of fault that a scenario can meet.
const (
	modeKill      = "kill"
	modeTerminate = "terminate"
	modeFreeze    = "freeze"
	modeUpstream  = "upstream"
	modePowerCut  = "power-cut"
	modeTornWrite = "torn-write"
	modeHeldSync  = "crash-in-sync"
	modeHeldWrite = "crash-in-write"
	modeEIO       = "eio"
	modeENOSPC    = "enospc"
)

const neverStarted = "has never been started"

// server does to the server what a step says of it.
func (w *World) server(ctx context.Context, what string) error {
	switch what {
	case neverStarted:
		return nil // see [needsOf]
	case "is started":
		return w.start(ctx)
	case "is killed and started again":
		if err := w.kill(ctx); err != nil {
			return err
		}
		return w.start(ctx)
	case "is stopped with SIGTERM":
		w.down = true
		err := w.target.Stop(ctx)
		if errors.Is(err, errors.ErrUnsupported) {
			return inconclusivef("this platform has no SIGTERM")
		}
		w.modes[modeTerminate] = true
		return err
	}
	return w.crash(ctx, what)
}

func (w *World) start(ctx context.Context) error { return w.startCopy(ctx, w.instance) }

// startCopy may be called for several copies at once.
func (w *World) startCopy(ctx context.Context, c *instance) error {
	if !c.down {
		return kitErrorf("the server is already running")
	}
	own := w.next
	own.DataDir, own.Listen = c.target.DataDir, c.target.Listen
	file := filepath.Join(c.target.Dir, "setup.json")
	data, err := json.MarshalIndent(own, "", "  ")
	if err == nil {
		err = os.WriteFile(file, data, 0o600)
	}
	if err != nil {
		return kitErrorf("write the set-up: %w", err)
	}
	command, err := w.config.Command(own, c.target.Dir)
	if err != nil {
		return kitErrorf("prepare the command: %w", err)
	}
	if !w.needs.cluster { // where a start settles nothing, since the other copies live on
		w.history.Restart()
	}
	bounded, cancel := w.fault.bound(ctx, replyGrace)
	defer cancel()
	// A start that the fault has overtaken leaves a process to be killed.
	if err := c.target.Start(bounded, command, append(fixture.Environ(own, file, w.values), w.storeEnv...)); err != nil && !w.fault.struck() {
		return err
	}
	c.down = false
	return ctx.Err()
}

func (w *World) kill(ctx context.Context) error {
	w.down, w.modes[modeKill] = true, true
	f := w.fault
	err := w.target.Kill(ctx)
	if err != nil && f.excusesExit() && w.target.Exited() != nil {
		err = nil
	}
	if f != nil {
		w.fault = nil
		w.disk.Heal()
	}
	return err
}

// crash kills the server, and cuts the power if the words say so.
func (w *World) crash(ctx context.Context, how string) error {
	kept, cut := strings.CutPrefix(how, "loses power and keeps ")
	if err := w.kill(ctx); err != nil || !cut {
		return err
	}
	if w.disk == nil {
		return kitErrorf("a power cut needs the simulated disk")
	}
	keep := map[string]disk.Keep{
		"only what was synced": disk.KeepSynced, "everything": disk.KeepAll, "a random part": disk.KeepSome, "a torn write": disk.KeepTorn,
	}[kept]
	if err := w.disk.Cut(keep); err != nil {
		return kitErrorf("cut the power: %w", err)
	}
	w.modes[modePowerCut] = true
	if keep == disk.KeepTorn {
		w.modes[modeTornWrite] = true
	}
	return nil
}

func (w *World) refusesToStart(ctx context.Context, words string) error {
	before, err := os.ReadFile(w.target.OutputFile())
	if err != nil {
		return kitErrorf("%w", err)
	}
	switch err := w.start(ctx); {
	case err == nil:
		return fmt.Errorf("the server started; want it to exit and say %q", words)
	case w.target.Exited() == nil:
		return err
	}
	after, err := os.ReadFile(w.target.OutputFile())
	if err != nil {
		return kitErrorf("%w", err)
	}
	if said := strings.TrimPrefix(string(after), string(before)); !strings.Contains(said, words) {
		return fmt.Errorf("the server exited without saying %q; it said %q", words, said)
	}
	return nil
}
