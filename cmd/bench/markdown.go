package main

import (
	"fmt"
	"slices"
	"strings"
)

// markdown has a table of the targets, and one for each row. A cell is a median, with the least and the most.
func (r *results) markdown() string {
	var page strings.Builder
	line := func(cells ...string) { fmt.Fprintf(&page, "| %s |\n", strings.Join(cells, " | ")) }
	table := func(title string, heads ...string) {
		fmt.Fprintf(&page, "\n## %s\n\n", title)
		line(heads...)
		line(slices.Repeat([]string{"---"}, len(heads))...)
	}
	fmt.Fprintf(&page, "%s.\n", strings.Join(r.Setting, "; "))
	for _, failure := range r.Failures {
		fmt.Fprintf(&page, "\n```\n%s\n```\n", failure)
	}
	if len(r.Targets) > 0 {
		table("targets", "Measure", "Figure", "Against", "Ratio", "Target", "Reached")
	}
	for _, v := range r.Targets {
		reached := "**no**"
		if v.Reached {
			reached = "yes"
		}
		line(v.Measure, number(v.Figure), v.Against+": "+number(v.Base), fmt.Sprintf("%.2f", v.Ratio), v.Target, reached)
	}
	for _, row := range allRows() {
		subjects, measures := r.axes(row.name)
		if len(subjects) > 0 {
			table(row.name, append([]string{""}, measures...)...)
		}
		for _, subject := range subjects {
			cells := []string{subject}
			for _, measure := range measures {
				cells = append(cells, cell(r.find(subject, measure)))
			}
			line(cells...)
		}
	}
	return page.String()
}

func cell(f *figure) string {
	switch {
	case f == nil:
		return ""
	case len(f.Samples) == 1:
		return number(f.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", number(f.Median), number(f.Min), number(f.Max))
}
