package conformance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/steps"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// A suite is a set of feature files. A scenario's tags are its profile
// (@profile:seal), the claims that it needs (@claim:forks) and its requirements (@SEAL-1).
type suite struct {
	files fs.FS
	paths map[string]string // of each scenario's file, by its name
	// digest changes with any of the files.
	digest string
	// scenarios are all that the files hold, with no status. Their names are distinct.
	scenarios []Scenario
}

// loadSuite parses the feature files.
func loadSuite(files fs.FS) (*suite, error) {
	s := &suite{files: files, paths: map[string]string{}}
	features, err := godog.TestSuite{Options: s.options()}.RetrieveFeatures()
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, feature := range features {
		fmt.Fprintf(digest, "%s %d\n%s", feature.Uri, len(feature.Content), feature.Content)
		for _, pickle := range feature.Pickles {
			if s.paths[pickle.Name] != "" {
				return nil, fmt.Errorf("%s: two scenarios are named %q", feature.Uri, pickle.Name)
			}
			s.paths[pickle.Name] = feature.Uri
			s.scenarios = append(s.scenarios, describe(pickle))
		}
	}
	s.digest = fmt.Sprintf("sha256:%x", digest.Sum(nil))
	return s, nil
}

func (s *suite) options() *godog.Options {
	return &godog.Options{FS: s.files, Paths: []string{"."}, Strict: true, Format: "progress", Output: io.Discard}
}

func describe(pickle *godog.Scenario) Scenario {
	s := Scenario{Name: pickle.Name}
	for _, tag := range pickle.Tags {
		switch kind, value, _ := strings.Cut(tag.Name[1:], ":"); kind {
		case "profile":
			s.Profile = value
		case "claim":
			s.Needs = append(s.Needs, value)
		default:
			s.Requirements = append(s.Requirements, kind)
		}
	}
	return s
}

// run runs those of the scenarios that have no status, several at a time, and
// fills in their results. It calls finished after each, one call at a time.
// Those that ctx cuts short are left without a status.
func (s *suite) run(ctx context.Context, config steps.Config, parallel int, scenarios []Scenario, finished func(Scenario)) {
	var mu sync.Mutex
	options := s.options()
	options.Concurrency, options.DefaultContext = parallel, ctx
	pending := map[string]*Scenario{}
	options.Paths = nil // a scenario costs godog time even when it is skipped
	for i, scenario := range scenarios {
		if scenario.Status != "" {
			continue
		}
		pending[scenario.Name] = &scenarios[i]
		if path := s.paths[scenario.Name]; !slices.Contains(options.Paths, path) {
			options.Paths = append(options.Paths, path)
		}
	}
	if len(pending) == 0 {
		return
	}
	// godog's exit status adds nothing to the results.
	godog.TestSuite{Options: options, ScenarioInitializer: func(sc *godog.ScenarioContext) {
		var (
			world   = steps.NewWorld(config)
			result  *Scenario
			started = time.Now()
			step    string
			err     error
		)
		world.Register(sc)
		sc.Before(func(ctx context.Context, pickle *godog.Scenario) (context.Context, error) {
			if result = pending[pickle.Name]; result == nil || ctx.Err() != nil {
				result = nil
				return ctx, godog.ErrSkip
			}
			err = world.Open(ctx, pickle.Name)
			return ctx, err
		})
		sc.StepContext().Before(func(ctx context.Context, next *godog.Step) (context.Context, error) {
			if result != nil && err == nil {
				step = next.Text
				world.Timeline().Add(timeline.Step, "%s", step)
			}
			return ctx, nil
		})
		sc.After(func(ctx context.Context, _ *godog.Scenario, stepErr error) (context.Context, error) {
			if result == nil {
				return ctx, nil
			}
			if err == nil {
				err = stepErr
			}
			end := world.Close(err)
			if ctx.Err() == nil {
				record(result, step, end, world.Timeline().Entries())
				result.Seconds = secondsSince(started)
				mu.Lock()
				defer mu.Unlock()
				finished(*result)
			}
			result = nil
			return ctx, nil
		})
	}}.Run()
}
