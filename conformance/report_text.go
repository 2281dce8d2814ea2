package conformance

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// outputLines is how much of a server's output the summary shows with a failure.
const outputLines = 10

// Summary returns the report as text for a terminal or a test's log: each
// failure, what was not judged, and the verdicts.
func (r Report) Summary() string {
	var b strings.Builder
	for _, s := range r.scenariosWith(Failed, KitError) {
		fmt.Fprintf(&b, "%s: %s\n", s.Status, s.Name)
		r.writeCause(&b, s)
		lines := strings.Split(strings.TrimSpace(s.Output), "\n")
		writeItem(&b, "output", strings.Join(lines[max(0, len(lines)-outputLines):], "\n"))
		writeItem(&b, "repeat", s.Repeat)
		b.WriteString("\n")
	}
	for _, s := range r.scenariosWith(KnownFailure) {
		fmt.Fprintf(&b, "%s: %s\n", s.Status, s.Name)
		writeItem(&b, "reason", s.Reason)
		b.WriteString("\n")
	}
	for _, entry := range r.Stale {
		fmt.Fprintf(&b, "Stale known failure: %s\n\n", printable(entry))
	}
	for _, g := range r.unjudged() {
		fmt.Fprintf(&b, "%s: %s\n", Inconclusive, g.Title())
		writeItem(&b, "why", g.Why)
		b.WriteString("\n")
	}
	for _, p := range r.Profiles {
		fmt.Fprintf(&b, "%-10s  %-10s  %s\n", p.Name, p.Verdict, tallyOf(r.scenariosOf(p.Name)))
	}
	if unclaimed := r.unclaimed(); len(unclaimed) > 0 {
		fmt.Fprintf(&b, "\nNot claimed (see --claim): %s\n", strings.Join(unclaimed, ", "))
	}
	fmt.Fprintf(&b, "\nVerdict: %s (%s; %.0f s; seed %d)\n%s\n", r.Verdict, tallyOf(r.Scenarios), r.Seconds, r.Seed, r.meaning())
	return b.String()
}

// meaning says in a sentence why the verdict is what it is.
func (r Report) meaning() string {
	switch {
	case r.Count(Failed) > 0:
		return "The server broke a requirement."
	case len(r.Stale) > 0:
		return "The known failures are out of date."
	case r.Count(KnownFailure) > 0:
		return "Every failure is a known one. The server does not conform until they are fixed."
	case r.Verdict == VerdictFailed:
		return "The server could not serve one plain run."
	case r.Error != "":
		return "The suite stopped early."
	case r.Count(Passed) == 0:
		return "No scenario was judged, so this run shows nothing about the server."
	case r.Filter != "":
		return "Nothing failed, but a filter chose the scenarios."
	case r.Verdict == VerdictPartial:
		return "Nothing failed, but not every scenario could be judged."
	}
	return "The server kept every requirement of these profiles that applies to it."
}

func (r Report) writeCause(w io.Writer, s Scenario) {
	for _, id := range s.Requirements {
		writeItem(w, id, r.Requirements[id])
	}
	writeItem(w, "step", s.Step)
	writeItem(w, "why", s.Message)
}

func writeItem(w io.Writer, label, text string) {
	if text = strings.TrimSpace(text); text != "" {
		fmt.Fprintf(w, "  %-8s %s\n", label, strings.ReplaceAll(printable(text), "\n", "\n           "))
	}
}

// printable spells out the characters that could drive a terminal, reorder a
// line, or make XML illegal.
func printable(text string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && r != '\n' && r != '\t' {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// A tally counts scenarios by status. It leaves out the statuses that none has.
type tally []statusCount

type statusCount struct {
	Status Status
	Count  int
}

func tallyOf(scenarios []Scenario) (t tally) {
	for _, status := range []Status{Passed, Failed, KnownFailure, KitError, Inconclusive, NotClaimed} {
		if n := count(scenarios, status); n > 0 {
			t = append(t, statusCount{status, n})
		}
	}
	return t
}

func (t tally) String() string {
	if len(t) == 0 {
		return "no scenarios"
	}
	parts := make([]string, len(t))
	for i, c := range t {
		parts[i] = fmt.Sprintf("%d %s", c.Count, c.Status)
	}
	return strings.Join(parts, ", ")
}

// A group is the inconclusive scenarios that share a cause, so that it is told once.
type group struct {
	Why   string
	Names []string
}

func (g group) Title() string {
	if len(g.Names) == 1 {
		return g.Names[0]
	}
	return fmt.Sprintf("%d scenarios", len(g.Names))
}

func (r Report) unjudged() (groups []group) {
	for _, s := range r.scenariosWith(Inconclusive) {
		i := slices.IndexFunc(groups, func(g group) bool { return g.Why == s.Message })
		if i < 0 {
			i, groups = len(groups), append(groups, group{Why: s.Message})
		}
		groups[i].Names = append(groups[i].Names, s.Name)
	}
	return groups
}

func (r Report) unclaimed() (claims []string) {
	for _, s := range r.scenariosWith(NotClaimed) {
		claims = append(claims, s.Needs...)
	}
	slices.Sort(claims)
	return slices.DeleteFunc(slices.Compact(claims), func(claim string) bool { return slices.Contains(r.Claims, claim) })
}
