// Package conformance checks that a server, in any language, keeps four
// promises: a request is admitted once, work survives a crash, a sealed agent
// never runs again, and no secret is left behind.
//
// It starts the server as a separate process, talks to it over HTTP, plays its
// model and tools, and kills it. CONFORMANCE.md has the requirements and what
// the server must do to take part, and docs/conformance.md is the manual.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/requirement"
	"github.com/holdfast/holdfast/conformance/internal/steps"
	"github.com/holdfast/holdfast/features"
	"github.com/holdfast/holdfast/internal/buildinfo"
)

// Run runs the suite. A server that breaks a requirement is not an error: see
// the report's verdict. An error means that the options are wrong
// ([ErrOptions]), or that the suite could not judge, because ctx ended or the
// server could not serve one plain run; then the report holds what was judged.
// No process of the server, and no mount, outlives the call.
func Run(ctx context.Context, opts Options) (Report, error) {
	all, err := loadSuite(features.FS())
	if err != nil {
		return Report{}, err
	}
	if opts, err = opts.complete(); err != nil {
		return Report{}, err
	}
	known, err := readKnownFailures(opts.KnownFailures)
	if err != nil {
		return Report{}, err
	}
	r := Report{
		Product: opts.Product, KitVersion: buildinfo.Version(), SuiteDigest: all.digest, Seed: opts.Seed,
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Claims: opts.Claims, FaultModes: []string{},
		Filter: opts.Filter, StartedAt: time.Now().UTC(), Requirements: map[string]string{},
	}
	if r.Scenarios, err = opts.choose(all.scenarios); err != nil {
		return Report{}, err
	}

	config := steps.Config{
		Command: opts.command, Target: opts.target(), Advertise: opts.Advertise, Claims: opts.Claims, Seed: opts.Seed, Patience: opts.Patience,
		Takeover: opts.Takeover, NewStore: opts.NewStore,
	}
	unfinished := Scenario{Status: Inconclusive, Message: "the suite stopped early"}
	if err = tryOneRun(ctx, config); err == nil {
		done, total := 0, len(r.Scenarios)-r.Count(NotClaimed)
		all.run(ctx, config, opts.Parallel, r.Scenarios, func(s Scenario) {
			excuse(&s, known)
			if done++; opts.Progress != nil {
				opts.Progress(s, done, total)
			}
		})
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("the suite was interrupted: %w", context.Cause(ctx))
	}
	if err != nil {
		r.Error = err.Error()
	} else {
		unfinished = Scenario{Status: KitError, Message: "the scenario did not run"}
	}
	for i := range r.Scenarios {
		s := &r.Scenarios[i]
		switch excuse(s, known); s.Status {
		case "":
			s.Status, s.Message = unfinished.Status, unfinished.Message
		case Failed, KnownFailure, KitError:
			s.Repeat = opts.repeat(s.Name)
		}
		r.FaultModes = append(r.FaultModes, s.FaultModes...)
		for _, id := range s.Requirements {
			r.Requirements[id] = requirement.Text(id)
		}
	}
	slices.Sort(r.FaultModes)
	r.FaultModes = slices.Compact(r.FaultModes)
	r.Stale = stale(known, all.scenarios, r.Scenarios)
	r.Seconds = secondsSince(r.StartedAt)
	r.judge(opts.Profiles)
	if steps.StatusOf(err) == steps.Failed { // only tryOneRun's error can blame the server
		r.failAll()
	}
	return r, err
}

// tryOneRun starts one server alone. That lets it fill its caches, and one
// that cannot work at all gets one message instead of a time-out a scenario.
func tryOneRun(ctx context.Context, config steps.Config) error {
	world := steps.NewWorld(config)
	err := world.Open(ctx, "")
	if err == nil {
		if err = world.Barrier(ctx); err != nil {
			err = fmt.Errorf("the target could not serve one plain run: %w", err)
		}
	}
	end := world.Close(err)
	switch output := strings.TrimSpace(end.Output); {
	case end.Err == nil:
		return nil
	case output == "":
		return errors.Join(end.Err, errors.New("it printed nothing"))
	default:
		return errors.Join(end.Err, fmt.Errorf("it printed:\n%s", output))
	}
}
