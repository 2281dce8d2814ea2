package steps

import (
	"regexp"
	"strings"
	"testing"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/features"
)

func scenarios(t *testing.T) (all []*godog.Scenario) {
	t.Helper()
	parsed, err := godog.TestSuite{Options: &godog.Options{FS: features.FS(), Paths: []string{"."}}}.RetrieveFeatures()
	if err != nil {
		t.Fatal(err)
	}
	for _, feature := range parsed {
		all = append(all, feature.Pickles...)
	}
	return all
}

func TestEverySentenceHasOneFormAndEveryFormIsUsed(t *testing.T) {
	uses := map[*regexp.Regexp]int{}
	for _, f := range new(World).forms() {
		uses[regexp.MustCompile(f.sentence())] = 0
	}
	for _, pickle := range scenarios(t) {
		for _, step := range pickle.Steps {
			matches := 0
			for pattern := range uses {
				if pattern.MatchString(step.Text) {
					matches++
					uses[pattern]++
				}
			}
			if matches != 1 {
				t.Errorf("%s: %d forms match %q", pickle.Uri, matches, step.Text)
			}
		}
	}
	for pattern, n := range uses {
		if n == 0 {
			t.Errorf("no scenario uses %s", pattern)
		}
	}
}

func TestTheCoreSeesNothingOfTheOtherProfiles(t *testing.T) {
	// Each is the stricter model, the agents of the set-up, retirement, and MCP. The core has none.
	gets := map[string][4]bool{
		"@profile:threads": {true}, "@profile:agents": {true, true}, "@profile:holdfast": {true, true, true}, "@profile:clients": {0: true, 3: true},
	}
	for _, pickle := range scenarios(t) {
		n, profile := needsOf(pickle), pickle.Tags[0].Name
		if n.cluster != (profile == "@profile:cluster") {
			t.Errorf("%q, of %s, gets copies: %t", pickle.Name, profile, n.cluster)
		}
		if claim := pickle.Tags[1].Name; n.cluster && oneOf("@claim:agents or @claim:threads or @claim:vault", claim) {
			profile = strings.Replace(claim, "claim", "profile", 1) // it gets what that profile gets
		}
		if n.vault != (profile == "@profile:vault" || n.retirement) {
			t.Errorf("%q, of %s, gets the vault's set-up: %t", pickle.Name, profile, n.vault)
		}
		if got := [4]bool{n.beyondCore, n.agents, n.retirement, n.clients}; got != gets[profile] {
			t.Errorf("%q, of %s, gets %v; want %v", pickle.Name, profile, got, gets[profile])
		}
	}
}

func TestEventsMustBeDense(t *testing.T) {
	if err := checkDense([]event{{Offset: 3}, {Offset: 4}}, 2); err != nil {
		t.Error(err)
	}
	for name, events := range map[string][]event{
		"a gap":        {{Offset: 3}, {Offset: 5}},
		"a repeat":     {{Offset: 3}, {Offset: 3}},
		"an early one": {{Offset: 2}, {Offset: 3}},
	} {
		if checkDense(events, 2) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
