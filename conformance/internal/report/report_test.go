package report

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		seal   []Status
		filter string
		want   Verdict
	}{
		"all passed":                {[]Status{Passed, Passed}, "", VerdictConformant},
		"some not claimed":          {[]Status{Passed, NotClaimed}, "", VerdictConformant},
		"one failed":                {[]Status{Passed, Failed, Inconclusive}, "", VerdictFailed},
		"a known failure":           {[]Status{Passed, KnownFailure}, "", VerdictFailed},
		"one inconclusive":          {[]Status{Passed, Inconclusive}, "", VerdictPartial},
		"a kit error":               {[]Status{Passed, KitError}, "", VerdictPartial},
		"a profile has none":        {nil, "", VerdictFailed},
		"a profile has no pass":     {[]Status{NotClaimed}, "", VerdictFailed},
		"filtered":                  {[]Status{Passed}, "x", VerdictPartial},
		"a profile is filtered out": {nil, "x", VerdictPartial},
	} {
		r := Report{Filter: c.filter, Scenarios: []Scenario{{Profile: "admission", Status: Passed}}}
		for _, status := range c.seal {
			r.Scenarios = append(r.Scenarios, Scenario{Profile: "seal", Status: status})
		}
		if Judge(&r, []string{"admission", "seal"}); r.Verdict != c.want {
			t.Errorf("%s: got %s; want %s", name, r.Verdict, c.want)
		}
	}
	filtered := Report{Filter: "x", Scenarios: []Scenario{{Profile: "seal", Status: Passed}}}
	if Judge(&filtered, []string{"admission", "seal"}); !cmp.Equal(filtered.Profiles, []Profile{{"seal", VerdictPartial}}) {
		t.Errorf("a filtered run has the profiles %v", filtered.Profiles)
	}
	var empty Report
	if Judge(&empty, nil); empty.Verdict != VerdictFailed {
		t.Errorf("no scenarios gave %s", empty.Verdict)
	}
}

func TestFilesKeepATargetsTextAsText(t *testing.T) {
	const hostile = "</system-out>]]>&\x00\x1b[2J"
	r := Report{Product: `a "b" <c>`, Error: "stopped", Scenarios: []Scenario{
		{Name: "one", Profile: "seal", Status: Passed},
		{Name: "two", Profile: "seal", Status: Failed, Message: hostile, Output: hostile},
		{Name: "three", Profile: "seal", Status: NotClaimed},
	}}
	Judge(&r, []string{"seal"})
	dir := filepath.Join(t.TempDir(), "new")
	if err := r.WriteFiles(dir); err != nil {
		t.Fatal(err)
	}
	read := func(name string, unmarshal func([]byte, any) error, into any) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = unmarshal(data, into)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var back Report
	read("report.json", json.Unmarshal, &back)
	if diff := cmp.Diff(r, back); diff != "" {
		t.Errorf("report.json differs (-want +got):\n%s", diff)
	}
	var junit junitSuites
	read("junit.xml", xml.Unmarshal, &junit)
	if len(junit.Suites) != 2 || junit.Suites[0].Errors != 1 {
		t.Fatalf("junit.xml has %+v", junit)
	}
	if seal := junit.Suites[1]; seal.Tests != 3 || seal.Failures != 1 || seal.Skipped != 1 || !strings.HasPrefix(seal.Cases[1].Output, "</system-out>]]>&") {
		t.Errorf("junit.xml has %+v", seal)
	}
}
