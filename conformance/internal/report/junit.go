package report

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
	doc := junitSuites{Name: r.Product}
	if r.Error != "" {
		// Without this, a suite that never ran would show as skipped, and so as green.
		doc.Suites = append(doc.Suites, junitSuiteOf("kit", []Scenario{
			{Name: "The suite runs to its end", Status: KitError, Message: r.Error},
		}))
	}
	for _, p := range r.Profiles {
		doc.Suites = append(doc.Suites, junitSuiteOf(p.Name, r.scenariosOf(p.Name)))
	}
	data, err := xml.MarshalIndent(doc, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	return err
}

func junitSuiteOf(name string, scenarios []Scenario) junitSuite {
	suite := junitSuite{Name: name, Tests: len(scenarios)}
	for _, s := range scenarios {
		c := junitCase{Name: s.Name, Class: name, Seconds: fmt.Sprintf("%.3f", s.Seconds)}
		note := &junitNote{Message: s.Message, Type: s.Status}
		switch s.Status {
		case Passed:
		case NotClaimed, Inconclusive:
			c.Skipped = note
			suite.Skipped++
		case Failed, KnownFailure:
			c.Failure, c.Output, note.Detail = note, s.Output, detail(s)
			suite.Failures++
		default:
			c.Error, c.Output, note.Detail = note, s.Output, detail(s)
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}

func detail(s Scenario) string {
	var b strings.Builder
	fmt.Fprintf(&b, "requirements: %s\nstep: %s\n%s\n\n", strings.Join(s.Requirements, ", "), s.Step, s.Message)
	for _, e := range s.Timeline {
		fmt.Fprintf(&b, "%6d ms  %-7s  %s\n", e.Millis, e.Kind, e.Text)
	}
	return b.String()
}
