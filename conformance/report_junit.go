package conformance

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type (
	junitSuites struct {
		XMLName xml.Name     `xml:"testsuites"`
		Name    string       `xml:"name,attr"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name     string      `xml:"name,attr"`
		Tests    int         `xml:"tests,attr"`
		Failures int         `xml:"failures,attr"`
		Errors   int         `xml:"errors,attr"`
		Skipped  int         `xml:"skipped,attr"`
		Cases    []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Name    string     `xml:"name,attr"`
		Class   string     `xml:"classname,attr"`
		Seconds string     `xml:"time,attr"`
		Failure *junitNote `xml:"failure"`
		Error   *junitNote `xml:"error"`
		Skipped *junitNote `xml:"skipped"`
		Output  string     `xml:"system-out,omitempty"`
	}
	junitNote struct {
		Message string `xml:"message,attr"`
		Type    Status `xml:"type,attr"`
		Detail  string `xml:",chardata"`
	}
)

func (r Report) writeJUnit(w io.Writer) error {
	doc := junitSuites{Name: printable(r.Product)}
	if r.Error != "" {
		// Without this, a suite that never ran would show as skipped, and so as green.
		doc.Suites = append(doc.Suites, r.junitSuiteOf("kit", []Scenario{
			{Name: "The suite runs to its end", Status: KitError, Message: r.Error},
		}))
	}
	if len(r.Stale) > 0 {
		doc.Suites = append(doc.Suites, r.junitSuiteOf("known failures", []Scenario{
			{Name: "No entry is stale", Status: Failed, Message: strings.Join(r.Stale, "\n")},
		}))
	}
	if r.Error == "" && r.judgedNothing() {
		doc.Suites = append(doc.Suites, r.junitSuiteOf("kit", []Scenario{
			{Name: "Every profile is judged", Status: KitError, Message: errNothingJudged.Error()},
		}))
	}
	for _, p := range r.Profiles {
		doc.Suites = append(doc.Suites, r.junitSuiteOf(p.Name, r.scenariosOf(p.Name)))
	}
	data, err := xml.MarshalIndent(doc, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

func (r Report) junitSuiteOf(name string, scenarios []Scenario) junitSuite {
	suite := junitSuite{Name: name, Tests: len(scenarios)}
	for _, s := range scenarios {
		c := junitCase{Name: s.Name, Class: name, Seconds: fmt.Sprintf("%.3f", s.Seconds)}
		note := &junitNote{Message: printable(s.Message), Type: s.Status}
		switch s.Status {
		case Passed:
		case NotClaimed, Inconclusive:
			c.Skipped = note
			suite.Skipped++
		case KnownFailure:
			// Skipped, as other test runners report an expected failure.
			note.Message = "known failure: " + printable(s.Reason)
			c.Skipped, c.Output, note.Detail = note, printable(s.Output), r.detail(s)
			suite.Skipped++
		case Failed:
			c.Failure, c.Output, note.Detail = note, printable(s.Output), r.detail(s)
			suite.Failures++
		default:
			c.Error, c.Output, note.Detail = note, printable(s.Output), r.detail(s)
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}

func (r Report) detail(s Scenario) string {
	var b strings.Builder
	r.writeCause(&b, s)
	writeItem(&b, "repeat", s.Repeat)
	b.WriteString("\n")
	for _, e := range s.Timeline {
		fmt.Fprintf(&b, "%6d ms  %-7s  %s\n", e.Millis, e.Kind, printable(e.Text))
	}
	return b.String()
}
