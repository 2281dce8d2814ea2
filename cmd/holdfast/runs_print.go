package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

func printRuns(out io.Writer, page api.RunPage) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "RUN\tAGENT\tSTATE\tCREATED\tOUTPUT")
	for _, run := range page.Runs {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", run.ID, run.Agent, run.State, run.CreatedAt.Local().Format(time.DateTime), brief(run.Output))
	}
	if page.NextCursor != "" {
		fmt.Fprintf(w, "\nThere are more: add --cursor %s\n", page.NextCursor)
	}
	return w.Flush()
}

func printTimeline(out io.Writer, run api.Run, events []api.Event) error {
	fmt.Fprintf(out, "%s: %s\n", run.ID, run.State)
	fmt.Fprintf(out, "agent %s, for %s, at %s\n", run.Agent, brief(run.Subject), run.CreatedAt.Local().Format(time.DateTime))
	fmt.Fprintf(out, "attempts %d, model calls %d, tool calls %d, tokens %d, secrets masked %d\n\n",
		run.Attempt, run.Usage.ModelCalls, run.Usage.ToolCalls, run.Usage.InputTokens+run.Usage.OutputTokens, run.Redactions)

	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i := 0; i < len(events); i++ {
		e := events[i]
		if e.Type == api.EventText {
			// A stream's many pieces read better as one line.
			var text strings.Builder
			for ; i < len(events) && events[i].Type == api.EventText; i++ {
				text.WriteString(events[i].Text)
			}
			e.Text = text.String()
			i--
		}
		fmt.Fprintf(w, "%4d\t+%.3fs\t%s\t%s\n", e.Offset, e.At.Sub(run.CreatedAt).Seconds(), e.Type, describe(e))
	}
	if err := w.Flush(); err != nil {
		return err
	}

	printUnknownEffects(out, run)
	if run.Error != nil {
		fmt.Fprintf(out, "\nerror: %s\n", printable(run.Error.Error()))
	}
	if run.Output != "" {
		fmt.Fprintf(out, "\n%s\n", printable(strings.TrimSuffix(run.Output, "\n")))
	}
	return nil
}

func describe(e api.Event) string {
	words := []string{brief(e.Tool), string(e.Decision)}
	if e.Attempt > 1 {
		words = append(words, fmt.Sprintf("attempt %d", e.Attempt))
	}
	if e.Error != nil {
		words = append(words, string(e.Error.Code))
	}
	if e.By != "" {
		words = append(words, "by "+brief(e.By))
	}
	words = append(words, brief(e.Note), brief(e.Text))
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ", ")
}

func printUnknownEffects(out io.Writer, run api.Run) {
	for _, effect := range run.UnknownEffects {
		fmt.Fprintf(out, "outcome unknown: tool %s, Idempotency-Key %s\n", brief(effect.Tool), effect.Key)
	}
}
