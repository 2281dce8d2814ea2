package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

func printRuns(out io.Writer, page api.RunPage) error {
	rows := []string{"RUN\tAGENT\tSTATE\tCREATED\tOUTPUT"}
	withParents := slices.ContainsFunc(page.Runs, func(run api.Run) bool { return run.Parent != "" })
	if withParents {
		rows[0] = "RUN\tPARENT\tAGENT\tSTATE\tCREATED\tOUTPUT"
	}
	for _, run := range page.Runs {
		cells := []string{run.ID, agentOf(&run), string(run.State), localTime(run.CreatedAt), brief(run.Output)}
		if run.Question != nil {
			cells[4] = brief("asks: " + run.Question.Text)
		}
		if withParents {
			cells = slices.Insert(cells, 1, cmp.Or(run.Parent, "-"))
		}
		rows = append(rows, strings.Join(cells, "\t"))
	}
	return printTable(out, rows, page.NextCursor)
}

func agentOf(run *api.Run) string { return strings.TrimSuffix(run.Agent+"/"+run.Role, "/") }

func (s *settings) printSteered(out io.Writer, run api.Run) error {
	state := fmt.Sprintf("%s: %s\n", run.ID, run.State)
	if run.CancelTooLate {
		state = fmt.Sprintf("%s had already %s, so the cancel came too late\n", run.ID, run.State)
	}
	_, err := io.WriteString(out, state+unknownLines(&run)+elsewhereLines(&run)+s.questionLines(&run))
	return err
}

// unknownLines, like the functions below it, returns whole lines, or "" if there is nothing to say.
func unknownLines(run *api.Run) string {
	var b strings.Builder
	for _, effect := range run.UnknownEffects {
		if effect.Tool == api.RestoreEffect {
			fmt.Fprintf(&b, "outcome unknown: whatever the run did after the backup that it was restored from, effect %s%s\n", effect.Key, fromRun(effect.Run, run))
			continue
		}
		what := "tool " + brief(effect.Tool)
		if agent, remote := strings.CutPrefix(effect.Tool, "remote:"); remote {
			what = "the remote run of " + agent
		}
		fmt.Fprintf(&b, "outcome unknown: %s, Idempotency-Key %s%s\n", what, effect.Key, fromRun(effect.Run, run))
	}
	return b.String()
}

// elsewhereLines has what is known of the run's remote run and of its delivery.
func elsewhereLines(run *api.Run) string {
	var b strings.Builder
	if r := run.Remote; r != nil {
		note := oneLine(r.Note)
		if r.State == api.RemoteStopping {
			note = "which takes a running host, such as holdfast serve"
		}
		fmt.Fprintln(&b, "remote run:", joinGiven([]string{string(r.State), brief(r.RunID), note}, ", "))
	}
	if d := run.Delivery; d != nil {
		fmt.Fprintln(&b, "delivery:", joinGiven([]string{string(d.State), fmt.Sprint("attempts ", d.Attempts), "Idempotency-Key " + d.Key, oneLine(d.Note)}, ", "))
	}
	return b.String()
}

func (s *settings) questionLines(run *api.Run) string {
	if run.Question == nil {
		return ""
	}
	return fmt.Sprintf("question%s:\n%sto answer: %s\n", fromRun(run.Question.Run, run), indent(run.Question.Text), s.answerCommand(run))
}

func findingLines(run *api.Run) string {
	if run.Findings == nil {
		return ""
	}
	var b strings.Builder
	for _, f := range run.Findings.Accepted {
		about := ""
		if f.Subject != "" {
			about = " about " + brief(f.Subject)
		}
		fmt.Fprintf(&b, "%s%s%s:\n%s", brief(f.Type), about, fromRun(f.Run, run), indent(f.Summary))
	}
	for _, f := range run.Findings.Refused {
		fmt.Fprintf(&b, "refused%s, because %s:\n%s", fromRun(f.Run, run), oneLine(f.Reason), indent(f.Excerpt))
	}
	return "findings " + countFindings(run.Findings) + "\n" + prefixLines("  ", b.String())
}

func countFindings(f *api.Findings) string {
	count := func(what string, listed, omitted int) string {
		if omitted > 0 {
			return fmt.Sprintf("%s %d (and %d omitted)", what, listed, omitted)
		}
		return fmt.Sprintf("%s %d", what, listed)
	}
	return count("accepted", len(f.Accepted), f.AcceptedOmitted) + ", " + count("refused", len(f.Refused), f.RefusedOmitted)
}

// fromRun names the run that something came from, unless that is the one being shown.
func fromRun(id string, shown *api.Run) string {
	if id == shown.ID {
		return ""
	}
	return ", from " + id
}
