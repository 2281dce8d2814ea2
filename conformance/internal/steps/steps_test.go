package steps

import (
	"regexp"
	"testing"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/features"
)

func TestEverySentenceHasOneFormAndEveryFormIsUsed(t *testing.T) {
	parsed, err := godog.TestSuite{Options: &godog.Options{FS: features.FS, Paths: []string{"."}}}.RetrieveFeatures()
	if err != nil {
		t.Fatal(err)
	}
	uses := map[*regexp.Regexp]int{}
	for _, f := range new(World).forms() {
		uses[regexp.MustCompile("^"+f.pattern+"$")] = 0
	}
	for _, feature := range parsed {
		for _, pickle := range feature.Pickles {
			for _, step := range pickle.Steps {
				matches := 0
				for pattern := range uses {
					if pattern.MatchString(step.Text) {
						matches++
						uses[pattern]++
					}
				}
				if matches != 1 {
					t.Errorf("%s: %d forms match %q", feature.Uri, matches, step.Text)
				}
			}
		}
	}
	for pattern, n := range uses {
		if n == 0 {
			t.Errorf("no scenario uses %s", pattern)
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
