package conformance

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A Status is the outcome of one scenario.
type Status string

// The statuses.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	KnownFailure Status = "known-failure" // failed, as the vendor said it would
	NotClaimed   Status = "not-claimed"   // needs an optional feature that was not claimed
	Inconclusive Status = "inconclusive"  // could not be judged here
	KitError     Status = "kit-error"     // the kit is at fault
)

// A Verdict is the outcome of a profile, or of all that were asked for.
type Verdict string

// The verdicts.
const (
	VerdictConformant Verdict = "conformant"
	VerdictPartial    Verdict = "partial" // nothing failed, but not everything was judged
	VerdictFailed     Verdict = "failed"
)

// A Scenario is the result of one scenario, or of one row of an outline.
type Scenario struct {
	Name         string   `json:"name"`
	Profile      string   `json:"profile"`
	Requirements []string `json:"requirements"`
	// Needs lists the optional features that the scenario uses.
	Needs  []string `json:"needs,omitempty"`
	Status Status   `json:"status"`
	// Step is where the scenario stopped, and Message says why it did not pass.
	Step    string `json:"step,omitempty"`
	Message string `json:"message,omitempty"`
	// FaultModes lists the kinds of fault that struck.
	FaultModes []string `json:"fault_modes,omitempty"`
	// Reason is the vendor's, for a known failure.
	Reason string `json:"reason,omitempty"`
	// Repeat says how to run a scenario that did not pass again, alone and with the same seed.
	Repeat   string          `json:"repeat,omitempty"`
	Seconds  float64         `json:"seconds"`
	Timeline []TimelineEntry `json:"timeline,omitempty"`
	// Output is the end of what the target printed.
	Output string `json:"output,omitempty"`
}

// A TimelineEntry is one thing that happened in a scenario.
type TimelineEntry struct {
	// Millis counts from the start of the scenario.
	Millis int64 `json:"ms"`
	// Kind is "step", "request", "reply", "process", "fault" or "effect".
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// A Profile is the verdict on one profile's scenarios.
type Profile struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
}

// A Report is the outcome of [Run], and the content of report.json.
type Report struct {
	Product    string `json:"product"`
	KitVersion string `json:"kit_version"`
	// SuiteDigest identifies the feature files.
	SuiteDigest string   `json:"suite_digest"`
	Seed        uint64   `json:"seed"`
	Platform    string   `json:"platform"`
	Claims      []string `json:"claims"`
	// FaultModes lists the kinds of fault that struck in any scenario.
	FaultModes []string `json:"fault_modes"`
	// Filter is the pattern that chose the scenarios, if one did.
	Filter    string    `json:"filter,omitempty"`
	StartedAt time.Time `json:"started_at"`
	Seconds   float64   `json:"seconds"`
	Verdict   Verdict   `json:"verdict"`
	// Error says why the suite stopped early, if it did.
	Error string `json:"error,omitempty"`
	// Stale says what is wrong with each entry of the known failures that no longer holds.
	Stale    []string  `json:"stale_known_failures,omitempty"`
	Profiles []Profile `json:"profiles"`
	// Requirements has the text of each requirement that a scenario names.
	Requirements map[string]string `json:"requirements"`
	Scenarios    []Scenario        `json:"scenarios"`
}

// secondsSince returns the time since start, to the millisecond.
func secondsSince(start time.Time) float64 { return float64(time.Since(start).Milliseconds()) / 1000 }

func (r Report) scenariosOf(profile string) []Scenario {
	return slices.DeleteFunc(slices.Clone(r.Scenarios), func(s Scenario) bool { return s.Profile != profile })
}

func (r Report) scenariosWith(statuses ...Status) []Scenario {
	return slices.DeleteFunc(slices.Clone(r.Scenarios), func(s Scenario) bool { return !slices.Contains(statuses, s.Status) })
}

// Count returns how many scenarios have the status.
func (r Report) Count(status Status) int { return count(r.Scenarios, status) }

func count(scenarios []Scenario, statuses ...Status) (n int) {
	for _, s := range scenarios {
		if slices.Contains(statuses, s.Status) {
			n++
		}
	}
	return n
}

// WriteJSON writes the report as in report.json.
func (r Report) WriteJSON(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(r)
}

// WriteFiles writes report.json, junit.xml and report.html into dir, which it
// makes if need be.
func (r Report) WriteFiles(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return errors.Join(
		writeFile(filepath.Join(dir, "report.json"), r.WriteJSON),
		writeFile(filepath.Join(dir, "junit.xml"), r.writeJUnit),
		writeFile(filepath.Join(dir, "report.html"), r.writeHTML),
	)
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}
