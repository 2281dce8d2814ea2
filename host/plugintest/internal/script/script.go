// Package script reads feature files and runs their scenarios through godog.
// Steps are declared as the manual writes them, so that a mistake in a file is
// found, and explained, before anything runs.
package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	gherkin "github.com/cucumber/gherkin/go/v42"
	"github.com/cucumber/godog"
	messages "github.com/cucumber/messages/go/v34"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A World is the state of one scenario. Making one has no effects.
type World interface {
	Steps() []Step
	Close() error
}

// A Skip is the error of a step that finds that its scenario does not apply.
type Skip string

func (s Skip) Error() string { return string(s) }

// Unjudged is the error of a step that failed through no fault of the plugin.
type Unjudged struct{ Err error }

func (u Unjudged) Error() string { return u.Err.Error() }

// A Feature is a parsed file.
type Feature struct {
	file      godog.Feature
	Scenarios []*Scenario
}

// A Scenario is one scenario, or one row of an outline.
type Scenario struct {
	Name string
	// Source is the file and line.
	Source string
	Tags   []string

	pickle *godog.Scenario
}

// Parse reads a feature file. The name is for messages.
func Parse(name string, text []byte) (*Feature, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text = untab(text)
	ids := new(messages.Incrementing)
	doc, err := gherkin.ParseGherkinDocument(bytes.NewReader(text), ids.NewId)
	if err != nil {
		return nil, fmt.Errorf("%s is not Gherkin in UTF-8: %w", name, err)
	}
	f := &Feature{file: godog.Feature{Name: name, Contents: text}}
	for _, pickle := range gherkin.Pickles(*doc, name, ids.NewId) {
		s := &Scenario{Name: pickle.Name, Source: fmt.Sprintf("%s:%d", name, pickle.Location.Line), pickle: pickle}
		for _, tag := range pickle.Tags {
			s.Tags = append(s.Tags, tag.Name)
		}
		f.Scenarios = append(f.Scenarios, s)
	}
	if len(f.Scenarios) == 0 {
		return nil, fmt.Errorf("%s has no scenario", name)
	}
	return f, nil
}

// untab indents doc strings with spaces, since the parser would take tabs for content.
func untab(text []byte) (out []byte) {
	var indent []byte // of the last doc string's delimiter
	for line := range bytes.Lines(text) {
		if rest := bytes.TrimLeft(line, " \t"); bytes.HasPrefix(rest, []byte(`"""`)) || bytes.HasPrefix(rest, []byte("```")) {
			indent = line[:len(line)-len(rest)]
		}
		if rest, ok := bytes.CutPrefix(line, indent); ok {
			out, line = append(out, bytes.Repeat([]byte(" "), len(indent))...), rest
		}
		out = append(out, line...)
	}
	return out
}

// Run runs the chosen scenarios, which have passed Check, each in a new world.
// After each it calls done, with the error and its step if there was one. It
// starts no more once ctx has ended.
func (f *Feature) Run(ctx context.Context, chosen []*Scenario, newWorld func() World, done func(s *Scenario, step string, err error)) {
	options := &godog.Options{FeatureContents: []godog.Feature{f.file}, Strict: true, Format: "progress", Output: io.Discard}
	// godog's exit status adds nothing to what done is told.
	godog.TestSuite{Options: options, ScenarioInitializer: func(sc *godog.ScenarioContext) {
		var (
			world    = newWorld()
			scenario *Scenario
			current  *godog.Step
			stopped  error
		)
		for _, step := range world.Steps() {
			sc.Step(step.expression(), func() error {
				do, err := step.bind(current)
				if err == nil {
					err = do()
				}
				stopped = err
				return err
			})
		}
		sc.Before(func(stepCtx context.Context, pickle *godog.Scenario) (context.Context, error) {
			i := slices.IndexFunc(chosen, func(s *Scenario) bool { return s.pickle.Location.Line == pickle.Location.Line })
			if i < 0 || ctx.Err() != nil {
				return stepCtx, godog.ErrSkip
			}
			scenario = chosen[i]
			return stepCtx, nil
		})
		sc.StepContext().Before(func(ctx context.Context, next *godog.Step) (context.Context, error) {
			current = next
			return ctx, nil
		})
		sc.After(func(ctx context.Context, _ *godog.Scenario, err error) (context.Context, error) {
			if scenario == nil {
				return ctx, nil
			}
			if stopped != nil {
				err = stopped // without godog's wrapping
			}
			done(scenario, current.Text, errors.Join(err, world.Close()))
			scenario = nil
			return ctx, nil
		})
	}}.Run()
}
