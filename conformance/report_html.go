package conformance

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
)

var (
	//go:embed report.html.tmpl
	pageTemplate string
	//go:embed report.css
	pageStyle string
)

// recentEntries is how much of a timeline's end shows without being unfolded.
const recentEntries = 20

// The page's view of a report.
type (
	page struct {
		Report
		Style     template.CSS
		Meaning   string
		Tally     tally
		Sections  []section
		Failures  []failure
		Unjudged  []group
		Unclaimed []string
	}
	section struct {
		Profile
		Tally tally
		Rows  []row
	}
	// A row is a requirement, with the worst status of its scenarios.
	row struct {
		ID        string
		Status    Status
		Tally     tally
		Scenarios []Scenario
	}
	failure struct {
		Scenario
		Earlier, Recent []TimelineEntry
	}
)

func (r Report) writeHTML(w io.Writer) error {
	p := page{
		Report: r, Style: template.CSS(pageStyle), Meaning: r.meaning(), Tally: tallyOf(r.Scenarios),
		Unjudged: r.unjudged(), Unclaimed: r.unclaimed(),
	}
	for _, profile := range r.Profiles {
		own := r.scenariosOf(profile.Name)
		p.Sections = append(p.Sections, section{profile, tallyOf(own), rowsOf(own)})
	}
	for _, s := range slices.Concat(r.scenariosWith(Failed), r.scenariosWith(KitError), r.scenariosWith(KnownFailure)) {
		fold := max(0, len(s.Timeline)-recentEntries)
		p.Failures = append(p.Failures, failure{s, s.Timeline[:fold], s.Timeline[fold:]})
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"text": printable,
		"join": func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") },
		"odd":  func(i int) bool { return i%2 == 1 },
		// Every other piece of a requirement's text is code.
		"pieces": func(id string) []string { return strings.Split(r.Requirements[id], "`") },
		// A scenario's place among the failures, from 1; 0 if it is none.
		"place": func(name string) int {
			return 1 + slices.IndexFunc(p.Failures, func(f failure) bool { return f.Name == name })
		},
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

func rowsOf(scenarios []Scenario) (rows []row) {
	byID := map[string][]Scenario{}
	for _, s := range scenarios {
		for _, id := range s.Requirements {
			byID[id] = append(byID[id], s)
		}
	}
	byNumber := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	worstFirst := []Status{Failed, KnownFailure, KitError, Inconclusive, Passed}
	for _, id := range slices.SortedFunc(maps.Keys(byID), byNumber) {
		next := row{ID: id, Status: NotClaimed, Tally: tallyOf(byID[id]), Scenarios: byID[id]}
		if i := slices.IndexFunc(worstFirst, func(s Status) bool { return count(byID[id], s) > 0 }); i >= 0 {
			next.Status = worstFirst[i]
		}
		rows = append(rows, next)
	}
	return rows
}
