package conformance

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A knownFailure is one line of a known-failures file: NAME # REASON.
type knownFailure struct {
	place, name, reason string
}

func readKnownFailures(path string) (entries []knownFailure, err error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the known failures: %w", ErrOptions, err)
	}
	places := map[string]string{}
	for i, line := range strings.Split(string(data), "\n") {
		name, reason, _ := strings.Cut(line, "#")
		e := knownFailure{fmt.Sprintf("%s:%d", path, i+1), strings.Join(strings.Fields(name), " "), strings.TrimSpace(reason)}
		switch {
		case e.name == "":
			continue
		case e.reason == "":
			return nil, fmt.Errorf("%w: %s: a known failure needs a reason; write the scenario's name, then #, then why it fails", ErrOptions, e.place)
		case places[e.name] != "":
			return nil, fmt.Errorf("%w: %s: %q is already at %s; remove one", ErrOptions, e.place, e.name, places[e.name])
		}
		places[e.name] = e.place
		entries = append(entries, e)
	}
	return entries, nil
}

// excuse turns the failure of a listed scenario into a known one.
func excuse(s *Scenario, entries []knownFailure) {
	if i := slices.IndexFunc(entries, func(e knownFailure) bool { return e.name == s.Name }); i >= 0 && s.Status == Failed {
		s.Status, s.Reason = KnownFailure, entries[i].reason
	}
}

// stale says which entries name none of all the scenarios, or one that passed.
// An entry whose scenario was not judged this time may still be true.
func stale(entries []knownFailure, all, results []Scenario) (complaints []string) {
	for _, e := range entries {
		named := func(s Scenario) bool { return s.Name == e.name }
		if i := slices.IndexFunc(results, named); i >= 0 && results[i].Status == Passed {
			complaints = append(complaints, fmt.Sprintf("%s: %q passes; remove the line", e.place, e.name))
		} else if !slices.ContainsFunc(all, named) {
			complaints = append(complaints, fmt.Sprintf("%s: no scenario is named %q; %s", e.place, e.name, remedy(e.name, all)))
		}
	}
	return complaints
}

func remedy(name string, all []Scenario) string {
	const typos = 8
	best, advice := typos, "remove the line"
	for _, s := range all {
		if d := levenshtein.ComputeDistance(name, s.Name); d < best {
			best, advice = d, fmt.Sprintf("did you mean %q?", s.Name)
		}
	}
	return advice
}
