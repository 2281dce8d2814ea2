package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/conformance"
)

// conformOutputLines is how much of a server's output is shown with a failure.
const conformOutputLines = 10

func printConformProgress(w io.Writer, s conformance.Scenario, done, total int) {
	fmt.Fprintf(w, "%3d/%d  %-6s  %-7s  %s\n", done, total, s.Status, s.Requirements[0], s.Name)
}

func printConformSummary(w io.Writer, r conformance.Report) {
	var unclaimed []string
	for _, s := range r.Scenarios {
		switch s.Status {
		case conformance.Passed:
		case conformance.NotClaimed:
			unclaimed = append(unclaimed, slices.DeleteFunc(slices.Clone(s.Needs), func(need string) bool { return slices.Contains(r.Claims, need) })...)
		default:
			printConformFailure(w, s, r.Seed)
		}
	}
	fmt.Fprintln(w)
	for _, p := range r.Profiles {
		own := r
		own.Scenarios = slices.DeleteFunc(slices.Clone(r.Scenarios), func(s conformance.Scenario) bool { return s.Profile != p.Name })
		fmt.Fprintf(w, "%-10s  %-10s  %s\n", p.Name, p.Verdict, conformCounts(own))
	}
	if len(unclaimed) > 0 {
		slices.Sort(unclaimed)
		fmt.Fprintf(w, "\nNot claimed (see --claim): %s\n", strings.Join(slices.Compact(unclaimed), ", "))
	}
	fmt.Fprintf(w, "\nVerdict: %s (%s; %.0f s; seed %d)\n", r.Verdict, conformCounts(r), r.Seconds, r.Seed)
}

func conformCounts(r conformance.Report) string {
	counts := []string{fmt.Sprintf("%d passed", r.Count(conformance.Passed))}
	for _, status := range []conformance.Status{
		conformance.Failed, conformance.KnownFailure, conformance.Inconclusive, conformance.KitError, conformance.NotClaimed,
	} {
		if n := r.Count(status); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, status))
		}
	}
	return strings.Join(counts, ", ")
}

func printConformFailure(w io.Writer, s conformance.Scenario, seed uint64) {
	item := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "  %-7s %s\n", label, strings.ReplaceAll(printable(text), "\n", "\n          "))
		}
	}
	fmt.Fprintf(w, "\n%s: %s (%s)\n", s.Status, s.Name, strings.Join(s.Requirements, ", "))
	item("step", s.Step)
	item("why", strings.TrimSpace(s.Message))
	lines := strings.Split(strings.TrimSpace(s.Output), "\n")
	item("output", strings.Join(lines[max(0, len(lines)-conformOutputLines):], "\n"))
	// A dot matches a quote, and needs no escape in any shell.
	pattern := strings.NewReplacer(`'`, ".", `"`, ".").Replace(regexp.QuoteMeta(s.Name))
	item("repeat", fmt.Sprintf("--seed %d --run '^%s$'", seed, pattern))
}
