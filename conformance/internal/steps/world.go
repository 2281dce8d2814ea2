package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/client"
	"github.com/holdfast/holdfast/conformance/internal/setup"
	"github.com/holdfast/holdfast/conformance/internal/target"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
	"github.com/holdfast/holdfast/conformance/internal/upstream"
)

// Config is what all the scenarios of a run share.
type Config struct {
	// Command returns the command for one start. It may write files into dir.
	Command  func(s setup.Setup, dir string) ([]string, error)
	Claims   []string
	Seed     uint64
	Patience time.Duration
}

// A World is one scenario's target, upstream and memory. Its steps run one at a time.
type World struct {
	config   Config
	log      *timeline.Timeline
	values   setup.Values
	target   *target.Target
	upstream *upstream.Upstream
	client   *client.Client

	initial setup.Setup
	next    setup.Setup // for the next start
	down    bool        // the kit has ended the target, or not yet started it

	replies  []*client.Reply // to the last step that sent requests
	runs     map[string]*run // by their names in the scenario
	admitted map[scope]string
	barriers int
}

// NewWorld returns a world that is not yet open.
func NewWorld(config Config) *World {
	return &World{config: config, log: timeline.New(), down: true, runs: map[string]*run{}, admitted: map[scope]string{}}
}

// Open starts the upstream, and the target on fresh storage. Close the world
// even after an error. The secrets depend on the seed and the scenario's name
// alone, so they repeat whatever runs beside it.
func (w *World) Open(ctx context.Context, scenario string) (err error) {
	name := fnv.New64a()
	name.Write([]byte(scenario))
	w.values = setup.NewValues(rand.New(rand.NewPCG(w.config.Seed, name.Sum64())))
	credentials := upstream.Credentials{Model: w.values[setup.ModelKey], Tools: w.values[setup.ToolKey]}
	if w.upstream, err = upstream.Start(credentials, w.log); err != nil {
		return kitErrorf("%w", err)
	}
	if w.target, err = target.New(w.config.Patience, w.log); err != nil {
		return kitErrorf("%w", err)
	}
	w.client = client.New(w.target.Address, w.config.Patience, w.log)
	w.initial = setup.New(setup.Addresses{
		DataDir: w.target.DataDir, Listen: w.target.Address, ModelURL: w.upstream.ModelURL, ToolsURL: w.upstream.ToolsURL,
	})
	w.next = w.initial
	return blame(w.start(ctx))
}

// Timeline returns the scenario's timeline.
func (w *World) Timeline() *timeline.Timeline { return w.log }

// An Ending is what a closed world leaves.
type Ending struct {
	// Err is the steps' error, joined with what no step could see.
	Err    error
	Output string
}

// Close ends the target and the upstream, given the error of the steps.
func (w *World) Close(stepErr error) Ending {
	end := Ending{Err: stepErr}
	if w.upstream != nil {
		defer w.upstream.Close()
		end.Err = errors.Join(end.Err, blame(w.upstream.Violation()))
	}
	if w.target != nil {
		if !w.down {
			end.Err = errors.Join(end.Err, blame(w.target.Exited()))
		}
		end.Output = w.target.Output()
		end.Err = cmp.Or(end.Err, blame(w.target.Close()))
	}
	return end
}

func (w *World) start(ctx context.Context) error {
	if !w.down {
		return kitErrorf("the server is already running")
	}
	file := filepath.Join(w.target.Dir, "setup.json")
	data, err := json.MarshalIndent(w.next, "", "  ")
	if err == nil {
		err = os.WriteFile(file, data, 0o600)
	}
	if err != nil {
		return kitErrorf("write the set-up: %w", err)
	}
	command, err := w.config.Command(w.next, w.target.Dir)
	if err != nil {
		return kitErrorf("prepare the command: %w", err)
	}
	if err := w.target.Start(ctx, command, w.next.Environ(file, w.values)); err != nil {
		return err
	}
	w.down = false
	return nil
}

func (w *World) kill(ctx context.Context) error {
	w.down = true
	return w.target.Kill(ctx)
}

func (w *World) serverIs(ctx context.Context, what string) error {
	switch what {
	case "started":
		return w.start(ctx)
	case "killed":
		return w.kill(ctx)
	case "stopped with SIGTERM":
		w.down = true
		err := w.target.Stop(ctx)
		if errors.Is(err, errors.ErrUnsupported) {
			return inconclusivef("this platform has no SIGTERM")
		}
		return err
	}
	if err := w.kill(ctx); err != nil {
		return err
	}
	return w.start(ctx)
}

func (w *World) changeSetup(agent, change string) error {
	agents := slices.Clone(w.initial.Agents)
	i := slices.IndexFunc(agents, func(a setup.Agent) bool { return a.Name == agent })
	if i < 0 {
		return kitErrorf("the set-up has no agent %q", agent)
	}
	switch change {
	case "is gone":
		agents = slices.Delete(agents, i, i+1)
	case "is not sealable":
		agents[i].Sealable = false
	case "has other instructions":
		agents[i].Instructions = "Be thorough."
	}
	w.next.Agents = agents
	return nil
}

// A notYet is a check's way to say that it may hold later.
type notYet struct{ error }

// eventually repeats a check while it returns a [notYet], the target lives and
// the kit's patience lasts.
func (w *World) eventually(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(w.config.Patience)
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if _, again := errors.AsType[notYet](err); !again || w.target.Exited() != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %w", w.config.Patience, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
