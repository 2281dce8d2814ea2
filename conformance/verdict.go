package conformance

import (
	"errors"
	"fmt"
	"slices"
)

// ErrUnjudged is in the chain of an error of [Report.Check] that is no finding against the server.
var ErrUnjudged = errors.New("the suite could not judge")

var errNothingJudged = fmt.Errorf("%w any scenario of a profile", ErrUnjudged)

// judge sets the verdicts from the scenarios, for the given profiles.
func (r *Report) judge(profiles []string) {
	r.Verdict = r.verdictOn(r.Scenarios)
	r.Profiles = nil
	for _, name := range profiles {
		if own := r.scenariosOf(name); len(own) > 0 || r.Filter == "" {
			r.Profiles = append(r.Profiles, Profile{Name: name, Verdict: r.verdictOn(own)})
		}
	}
	switch {
	case len(r.Stale) > 0:
		r.Verdict = VerdictFailed
	case r.Verdict == VerdictConformant && r.judgedNothing():
		r.Verdict = VerdictPartial
	}
}

// failAll fails every profile, for a server that could not begin the suite.
func (r *Report) failAll() {
	r.Verdict = VerdictFailed
	for i := range r.Profiles {
		r.Profiles[i].Verdict = VerdictFailed
	}
}

// verdictOn takes no absence of failures for a pass: something must have passed.
func (r Report) verdictOn(scenarios []Scenario) Verdict {
	switch {
	case count(scenarios, Failed, KnownFailure) > 0:
		return VerdictFailed
	case r.Filter != "", r.Error != "", count(scenarios, Inconclusive, KitError) > 0, count(scenarios, Passed) == 0:
		return VerdictPartial
	}
	return VerdictConformant
}

func isEmpty(scenarios []Scenario) bool { return count(scenarios, NotClaimed) == len(scenarios) }

// judgedNothing reports whether no scenario came to an outcome, or a whole profile had none to run.
func (r Report) judgedNothing() bool {
	return count(r.Scenarios, Passed, Failed, KnownFailure) == 0 ||
		r.Filter == "" && slices.ContainsFunc(r.Profiles, func(p Profile) bool { return isEmpty(r.scenariosOf(p.Name)) })
}

// Check returns nil if the report should pass a build: nothing failed but the
// known failures, none of those is stale, and everything was judged, unless
// allowPartial is set. Only the verdict says whether the server conforms.
func (r Report) Check(allowPartial bool) error {
	switch {
	case r.Count(Failed) > 0:
		return errors.New("the server does not conform")
	case len(r.Stale) > 0:
		return errors.New("the known failures are out of date")
	case r.Error != "":
		return fmt.Errorf("%w: %s", ErrUnjudged, r.Error)
	case r.Count(KitError) > 0:
		return fmt.Errorf("%w, through a fault of the kit", ErrUnjudged)
	case r.judgedNothing():
		return errNothingJudged
	case !allowPartial && (r.Filter != "" || r.Count(Inconclusive) > 0):
		return fmt.Errorf("%w every scenario; --allow-partial accepts that", ErrUnjudged)
	}
	return nil
}
