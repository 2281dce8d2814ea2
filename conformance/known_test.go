package conformance

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast/holdfast/features"
)

func knownFailuresFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "known.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKnownFailuresAsPeopleSaveThem(t *testing.T) {
	const typed = "One  thing # see #12\r\n\r\n# a comment\r\n\tAnother#später"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(typed)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{typed, "\uFEFF" + typed, wide} {
		path := knownFailuresFile(t, content)
		got, err := readKnownFailures(path)
		want := []knownFailure{{path + ":1", "One thing", "see #12"}, {path + ":4", "Another", "später"}}
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(knownFailure{})); err != nil || diff != "" {
			t.Errorf("%q gave the error %v and (-want +got):\n%s", content, err, diff)
		}
	}
}

func TestWrongKnownFailures(t *testing.T) {
	for content, message := range map[string]string{
		"\nA name":         "known.txt:2: a known failure needs a reason",
		"A name # \r\n":    "known.txt:1: a known failure needs a reason",
		"A # one\nA # two": `known.txt:2: "A" is already at`,
	} {
		_, err := Run(t.Context(), Options{Command: []string{"never-run"}, KnownFailures: knownFailuresFile(t, content)})
		if !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), message) {
			t.Errorf("%q gave the error %v; want %q", content, err, message)
		}
	}
}

func TestEveryScenarioCanBeListed(t *testing.T) {
	all, err := loadSuite(features.FS())
	if err != nil {
		t.Fatal(err)
	}
	var content strings.Builder
	for _, s := range all.scenarios {
		content.WriteString(s.Name + " # a reason\n")
	}
	entries, err := readKnownFailures(knownFailuresFile(t, content.String()))
	if complaints := stale(entries, all.scenarios, nil); err != nil || len(complaints) > 0 || len(entries) != len(all.scenarios) {
		t.Errorf("got %d entries, the error %v, and %q", len(entries), err, complaints)
	}
}

func TestKnownFailures(t *testing.T) {
	const (
		passing = "A new key admits a run"
		failing = "A key and its conflicts survive a kill"
		listed  = failing + " # keys are in memory\n"
	)
	for _, c := range []struct{ name, content, check, summary string }{
		{"none", "", "does not conform", "failed: " + failing},
		{"listed", listed, "", "keys are in memory"},
		{"not run", listed + "Seals survive a kill straight after their reply # likewise", "", "Every failure is a known one"},
		{"passes", listed + passing + " # it used to fail", "out of date", `known.txt:2: "` + passing + `" passes`},
		{"misspelt", listed + "A new kye admits a run # why", "out of date", `did you mean "` + passing},
		{"unknown", listed + "Pigs fly # no wings", "out of date", `no scenario is named "Pigs fly"; remove`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			command, _ := fakeCommand(t, "forgets")
			r, err := Run(t.Context(), Options{Command: command, Filter: "^(" + passing + "|" + failing + ")$", KnownFailures: knownFailuresFile(t, c.content)})
			if err != nil || r.Verdict != VerdictFailed || !strings.Contains(r.Summary(), c.summary) {
				t.Errorf("got the error %v; want %q in:\n%s", err, c.summary, r.Summary())
			}
			if err := r.Check(true); (err == nil) != (c.check == "") || err != nil && !strings.Contains(err.Error(), c.check) {
				t.Errorf("the check gave %v; want %q", err, c.check)
			}
		})
	}
}
