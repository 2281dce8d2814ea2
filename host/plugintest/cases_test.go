package plugintest

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

func wantMistake(t *testing.T, r *runner, opts Options, says string) {
	t.Helper()
	if _, err := r.try(t, opts); !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want a mistake in the options with %q", err, says)
	}
}

func testOptions(t *testing.T, r *runner) {
	for says, opts := range map[string]Options{
		`no plugin "adapter/lines" to test; choose from`: {Plugin: "adapter/lines"},
		"a config is for one plugin":                     {Config: "{}"},
		"it takes no config":                             {Plugin: "lines", Config: `{"a": 1}`},
		"must be a JSON object":                          {Plugin: "lines", Config: "a=1"},
		"give one with --plugin-config":                  {Plugin: "needs-region"},
		"does not fit its schema":                        {Plugin: "needs-region", Config: `{"region": "us-1"}`},
		"the filter":                                     {Filter: "("},
		"there is no .feature file in":                   {Plugin: "lines", Cases: []string{t.TempDir()}},
		"cannot read the cases":                          {Plugin: "lines", Cases: []string{"missing.feature"}},
	} {
		wantMistake(t, r, opts, says)
	}
	wantPassed(t, r.scenarios(t, Options{Plugin: "provider/needs-region", Config: `{"region": "eu-1"}`, Filter: "plain"}))
}

func testCaseFiles(t *testing.T, r *runner) {
	const head = "@plugin:lines\nFeature: F\nScenario: Mine\n"
	for text, says := range map[string]string{
		"":                                   "my.feature has no scenario",
		"Scenario: Mine":                     "my.feature is not Gherkin",
		head:                                 "my.feature:3: the scenario has no steps",
		head + `When the task was "a b c"`:   "the nearest is `the task is TEXT`",
		head + `When the task is hello`:      "the nearest is `the task is TEXT`",
		head + `When the task is "a\q"`:      "not the JSON that the step takes",
		head + `Given the config is {a: 1}`:  "not the JSON that the step takes",
		head + `When the task is:`:           "a doc string",
		head + "When the task is \"a\"\n|b|": "unless it ends in a colon",
		head + `When it bears the step {"evnt": {}}`:         `"evnt"`,
		"Feature: F\nScenario: Mine\nThen it sleeps":         "tag the scenario or its feature",
		"@plugin:x\nFeature: F\nScenario: S\nThen it sleeps": "the tag @plugin:x must name one of",
	} {
		wantMistake(t, r, Options{Plugin: "lines", Cases: []string{write(t, t.TempDir(), "my.feature", text)}}, says)
	}

	beside := filepath.Dir(r.file)
	write(t, beside, "._windows.feature", "\x00")
	write(t, beside, "other.feature", "@plugin:ledger/tiny\nFeature: F\nScenario: Mine too\nGiven an empty ledger")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(head+`When the task is "a"
		And the service answers 200 with:
		"""
		b
		c
		"""
		Then the reply is "bc"`, "\n", "\r\n"))
	write(t, beside, "windows.feature", wide)
	got := r.scenarios(t, Options{Plugin: "lines", Filter: "Mine"})
	if wantPassed(t, got); len(got) != 1 || got[0].Source != filepath.Join(beside, "windows.feature")+":3" {
		t.Errorf("got %+v", got)
	}
}

// runCases runs cases that use every step. One whose name has "fails with" must do so.
func runCases(t *testing.T, r *runner, opts Options) {
	t.Helper()
	opts.Filter = "^Case"
	for _, s := range r.scenarios(t, opts) {
		if _, reason, fails := strings.Cut(s.Name, "fails with "); fails {
			wantFailed(t, []Scenario{s}, reason)
		} else {
			wantPassed(t, []Scenario{s})
		}
	}
}

func TestStepsOfCases(t *testing.T) {
	t.Parallel()
	r := load(t, "echo")
	wantMistake(t, r, Options{Module: "opnai"}, "neither a .wasm file nor a stock plugin; those are")
	for _, name := range []string{"provider/openai", "mcp", "memory"} {
		runCases(t, r, Options{Module: name, Cases: []string{"testdata/cases/" + path.Base(name) + ".feature"}})
	}

	examples := regexp.MustCompile("(?s)```gherkin\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	for i, name := range []string{"provider/openai", "mcp", "webhook", "memory"} {
		scenario := regexp.MustCompile("Scenario: (.*)").FindStringSubmatch(examples[i][1])[1]
		file := write(t, t.TempDir(), "manual.feature", examples[i][1])
		wantPassed(t, r.scenarios(t, Options{Module: name, Cases: []string{file}, Filter: scenario}))
	}
}

// The contract cannot make up a good request, so these give each stock protocol's outcomes to it.
func TestStockProtocolsAnswerEveryOutcome(t *testing.T) {
	t.Parallel()
	r := load(t, "echo")
	for _, name := range []string{"a2a", "openai"} {
		runCases(t, r, Options{Module: "adapter/" + name, Cases: []string{"testdata/cases/" + name + "-client.feature"}})
	}
}

func manual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/plugin-test.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheManualHasEveryStep(t *testing.T) {
	documented := map[string]bool{}
	for _, m := range regexp.MustCompile("`(?:Given|When|Then) ([^`]+)`").FindAllStringSubmatch(manual(t), -1) {
		documented[m[1]] = false
	}
	for _, newWorld := range worlds {
		for _, step := range newWorld(subject.Subject{}).Steps() {
			if _, ok := documented[step.Form]; !ok {
				t.Errorf("the manual lacks %q", step.Form)
			}
			documented[step.Form] = true
		}
	}
	for form, exists := range documented {
		if !exists {
			t.Errorf("the manual has %q, which is no step", form)
		}
	}
}
