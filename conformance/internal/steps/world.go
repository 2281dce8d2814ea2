package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/client"
	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/fixture"
	"github.com/holdfast/holdfast/conformance/internal/history"
	"github.com/holdfast/holdfast/conformance/internal/target"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
	"github.com/holdfast/holdfast/conformance/internal/upstream"
	"github.com/holdfast/holdfast/conformance/setup"
)

// Config is what all the scenarios of a run share.
type Config struct {
	// Command returns the command for one start. It may write files into dir.
	Command func(s setup.Setup, dir string) ([]string, error)
	Target  target.Options
	// Advertise is the host at which the target reaches the upstream, if not loopback.
	Advertise string
	Claims    []string
	Seed      uint64
	Patience  time.Duration
	// Takeover is how long copies may take to go on with the runs of one that is lost.
	Takeover time.Duration
	// NewStore, if set, makes the storage that a scenario's copies share.
	NewStore func(ctx context.Context, name string) (env []string, remove func() error, err error)
}

// An instance is one copy of the server. Only the profile "cluster" has several.
type instance struct {
	target *target.Target
	client *client.Client
	down   bool // the kit has ended the target, or not yet started it
	frozen bool
	thawed bool // and not yet seen to serve again
}

// A World is one scenario's target, upstream and memory. Its steps run one at a time.
type World struct {
	config Config
	needs  needs
	log    *timeline.Timeline
	random *rand.Rand
	values fixture.Values
	modes  map[string]bool // of the faults that have struck
	sweep  sweep
	// vaulted are the values that a vault may give as a credential.
	vaulted   []string
	*instance // the one that steps speak of now
	cluster
	round
}

// A round is what begins afresh with the storage. Only a sweep has more than one.
type round struct {
	upstream *upstream.Upstream
	history  *history.History
	disk     *disk.Disk // nil on ordinary storage
	fault    *fault     // nil unless one is armed, or has struck this process

	initial setup.Setup
	next    setup.Setup // for the next start

	replies  []*client.Reply // to the last step that sent requests
	runs     map[string]*run // by their names in the scenario
	admitted map[scope]string
	backups  map[string][]byte // by file name
	probes   int
	origins  map[string]string // the set-up's agent that each fork comes from

	questions map[string]*question // by their names in the scenario
	shown     []*question
	threads   map[string]string // ids, by their names in the scenario
	policies  map[string]string // fingerprints, by their names in the scenario
	findings  map[string]string // those shown so far, by id
	usage     map[string]usage  // as last seen, by run id
	cursor    string            // the last that a step's reply held
}

// NewWorld returns a world that is not yet open.
func NewWorld(config Config) *World {
	return &World{config: config, log: timeline.New(), modes: map[string]bool{}, sweep: sweep{nth: 1}, instance: &instance{down: true}}
}

// Open starts the upstream, and the target on fresh storage. Close the world
// even after an error. All that is drawn at random depends on the seed and the
// scenario's name alone, so it repeats whatever runs beside it.
func (w *World) Open(ctx context.Context, scenario string) (err error) {
	name := fnv.New64a()
	name.Write([]byte(scenario))
	w.random = rand.New(rand.NewPCG(w.config.Seed, name.Sum64()))
	if w.values = fixture.NewValues(w.random); w.needs.vault {
		w.vaulted = w.values.AddVault(w.random)
	}
	if w.target, err = w.config.Target.New(w.config.Patience, w.logOf(1)); err != nil {
		return kitErrorf("%w", err)
	}
	if w.copies = []*instance{w.instance}; w.needs.cluster {
		if err := w.openStore(ctx); err != nil {
			return err
		}
	}
	return blame(w.openRound(ctx))
}

func (w *World) openRound(ctx context.Context) (err error) {
	w.client = w.clientOf(w.target, 1)
	w.round = round{
		history: new(history.History),
		runs:    map[string]*run{}, admitted: map[scope]string{}, backups: map[string][]byte{}, origins: map[string]string{},
		questions: map[string]*question{}, threads: map[string]string{}, findings: map[string]string{}, usage: map[string]usage{},
		policies: map[string]string{},
	}
	if w.needs.disk || w.needs.scan {
		w.disk, err = w.target.MountDisk(w.random.Uint64())
		if err != nil && w.needs.disk {
			return inconclusivef("%w", err)
		} else if err != nil {
			w.log.Add(timeline.Step, "the scan will see only what the store holds at the time: %v", err)
		}
	}
	credentials := upstream.Credentials{Model: w.values[fixture.ModelKey], Tools: w.values[fixture.ToolKey], Vaulted: w.vaulted}
	options := upstream.Options{Host: w.config.Advertise, Credentials: credentials, BeyondCore: w.needs.beyondCore}
	if w.upstream, err = upstream.Start(options, w.log); err != nil {
		return kitErrorf("%w", err)
	}
	at := fixture.Addresses{DataDir: w.target.DataDir, Listen: w.target.Listen, ModelURL: w.upstream.ModelURL, ToolsURL: w.upstream.ToolsURL}
	if w.initial = fixture.New(at); w.needs.agents {
		w.initial = fixture.WithAgents(w.initial, at)
	}
	if w.needs.vault {
		w.initial = fixture.WithVault(w.initial, at)
	}
	if w.needs.retirement {
		w.initial = fixture.WithRetirement(w.initial, at)
	}
	if w.needs.clients {
		w.initial = fixture.WithClients(w.initial)
	}
	if w.needs.cluster {
		w.initial = fixture.WithCluster(w.initial, w.config.Takeover, w.needs.takeover)
	}
	w.next = w.initial
	if w.needs.firstStart || w.needs.cluster {
		return nil
	}
	return w.start(ctx)
}

// closeRound ends the upstream, and returns what no step could see.
func (w *World) closeRound() (err error) {
	for _, c := range w.copies {
		if !c.down && !w.fault.excusesExit() {
			err = errors.Join(err, w.about(c, c.target.Exited()))
		}
		c.down = true
	}
	if w.upstream != nil {
		err = errors.Join(w.upstream.Violation(), err)
		if w.upstream.Interfered() {
			w.modes[modeUpstream] = true
		}
		w.upstream.Close()
	}
	w.upstream = nil
	return blame(err)
}

// Timeline returns the scenario's timeline.
func (w *World) Timeline() *timeline.Timeline { return w.log }

// An Ending is what a closed world leaves.
type Ending struct {
	// Err is the steps' error, joined with what no step could see.
	Err    error
	Output string
	// FaultModes are the kinds of fault that struck, sorted.
	FaultModes []string
}

// Close ends the target and the upstream, given the error of the steps.
func (w *World) Close(stepErr error) Ending {
	end := Ending{Err: stepErr}
	if unseen := w.closeRound(); unseen != nil && StatusOf(stepErr) == Inconclusive {
		end.Err = unseen // a breach stands, though the steps could not judge
	} else {
		end.Err = errors.Join(stepErr, unseen)
	}
	if w.target != nil {
		end.Output = w.output()
		end.Err = cmp.Or(end.Err, w.closeCopies(), w.sweep.missed())
	}
	end.FaultModes = slices.Sorted(maps.Keys(w.modes))
	return end
}

// A notYet is a check's way to say that it may hold later.
type notYet struct{ error }

// eventually repeats a check while it returns a [notYet], the target lives and
// the kit's patience lasts.
func (w *World) eventually(ctx context.Context, check func() error) error {
	limit := cmp.Or(w.limit, w.config.Patience)
	deadline := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := check()
		if _, again := errors.AsType[notYet](err); !again || w.target.Exited() != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %w", limit, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
