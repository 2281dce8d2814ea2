package conformance

import (
	"encoding/json"
	"encoding/xml"
	"errors"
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
		"a profile has none":        {nil, "", VerdictPartial},
		"a profile has no pass":     {[]Status{NotClaimed}, "", VerdictPartial},
		"a profile is not judged":   {[]Status{Inconclusive}, "", VerdictPartial},
		"filtered":                  {[]Status{Passed}, "x", VerdictPartial},
		"a profile is filtered out": {nil, "x", VerdictPartial},
	} {
		r := Report{Filter: c.filter, Scenarios: []Scenario{{Profile: "admission", Status: Passed}}}
		for _, status := range c.seal {
			r.Scenarios = append(r.Scenarios, Scenario{Profile: "seal", Status: status})
		}
		if r.judge([]string{"admission", "seal"}); r.Verdict != c.want {
			t.Errorf("%s: got %s; want %s", name, r.Verdict, c.want)
		}
	}
	filtered := Report{Filter: "x", Scenarios: []Scenario{{Profile: "seal", Status: Passed}}}
	if filtered.judge([]string{"admission", "seal"}); !cmp.Equal(filtered.Profiles, []Profile{{"seal", VerdictPartial}}) {
		t.Errorf("a filtered run has the profiles %v", filtered.Profiles)
	}
	var empty Report
	if empty.judge(nil); empty.Verdict != VerdictPartial {
		t.Errorf("no scenarios gave %s", empty.Verdict)
	}
}

func TestNothingJudgedIsNeitherAPassNorAFailure(t *testing.T) {
	r := Report{Filter: "x", Scenarios: []Scenario{{Profile: "seal", Status: Inconclusive}}}
	r.judge([]string{"seal"})
	got := r.Summary()
	if strings.Contains(got, "failed") || !strings.Contains(got, "Verdict: partial") || !strings.Contains(got, "No scenario was judged") {
		t.Errorf("the summary is:\n%s", got)
	}
}

func TestWhatPassesABuild(t *testing.T) {
	const passes, fails, unjudged = "passes", "fails", "unjudged"
	for _, c := range []struct {
		statuses        []Status
		stale           []string
		strict, lenient string
	}{
		{[]Status{Passed, NotClaimed}, nil, passes, passes},
		{[]Status{Passed, KnownFailure}, nil, passes, passes},
		{[]Status{Passed, KnownFailure, Inconclusive}, nil, unjudged, passes},
		{[]Status{Passed, KnownFailure, Failed}, nil, fails, fails},
		{[]Status{Passed}, []string{"it passes"}, fails, fails},
		{[]Status{Passed, KitError}, nil, unjudged, unjudged},
		{[]Status{Inconclusive}, nil, unjudged, unjudged},
		{[]Status{NotClaimed}, nil, unjudged, unjudged},
		{nil, nil, unjudged, unjudged},
	} {
		r := Report{Stale: c.stale}
		for _, status := range c.statuses {
			r.Scenarios = append(r.Scenarios, Scenario{Profile: "seal", Status: status})
		}
		r.judge([]string{"seal"})
		for allowPartial, want := range map[bool]string{false: c.strict, true: c.lenient} {
			err := r.Check(allowPartial)
			if (err == nil) != (want == passes) || errors.Is(err, ErrUnjudged) != (want == unjudged) {
				t.Errorf("%v, allowing partial: %t: got %v; want %q", c.statuses, allowPartial, err, want)
			}
		}
		// A build that reads junit.xml must come to the same end.
		var junit strings.Builder
		err := r.writeJUnit(&junit)
		if red := strings.Contains(junit.String(), "<failure") || strings.Contains(junit.String(), "<error"); err != nil || red == (c.lenient == passes) {
			t.Errorf("%v gave the error %v and:\n%s", c.statuses, err, &junit)
		}
		if r.Verdict == VerdictConformant && (c.strict != passes || r.Count(KnownFailure) > 0) {
			t.Errorf("%v is conformant", c.statuses)
		}
	}
}

func TestTheSummaryIsSafeAndSaysEachCauseOnce(t *testing.T) {
	r := Report{Requirements: map[string]string{"SEAL-1": "It stays sealed."}, Scenarios: []Scenario{
		{Name: "one", Status: Inconclusive, Message: "no disk"},
		{Name: "two", Status: Inconclusive, Message: "no disk"},
		{Name: "three", Status: Failed, Requirements: []string{"SEAL-1"}, Output: "a\x1b[2J\u009b\u202e\rb\r\n"},
	}}
	got := r.Summary()
	if strings.Count(got, "no disk") != 1 || !strings.Contains(got, "It stays sealed.") || !strings.Contains(got, `a\x1b[2J\u009b\u202e\rb`+"\n") {
		t.Errorf("the summary is:\n%s", got)
	}
}

func TestFilesKeepATargetsTextAsText(t *testing.T) {
	const hostile = "</system-out>]]>&\x00\x1b[2J"
	r := Report{Product: `a "b" <c>`, Error: "stopped", Scenarios: []Scenario{
		{Name: "one", Profile: "seal", Status: Passed},
		{Name: "two", Profile: "seal", Status: Failed, Message: hostile, Output: hostile},
		{Name: "three", Profile: "seal", Status: NotClaimed},
	}}
	r.judge([]string{"seal"})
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
	if seal := junit.Suites[1]; seal.Tests != 3 || seal.Failures != 1 || seal.Skipped != 1 || seal.Cases[1].Output != `</system-out>]]>&\x00\x1b[2J` {
		t.Errorf("junit.xml has %+v", seal)
	}
}
