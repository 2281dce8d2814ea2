package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newShowCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "show RUN",
		Short: "Print a run's timeline, with those of its children",
		Args:  arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return reportFrom(cmd, s, func(l *link) (*runTree, error) { return l.tree(cmd.Context(), args[0]) }, s.printTree)
		},
	}
}

// A runTree is a run, its events, and the same for each run that it delegated to.
type runTree struct {
	api.Run
	Timeline []api.Event `json:"timeline"`
	Children []*runTree  `json:"children,omitempty"`
	// Unreadable says why a child has nothing but its ID.
	Unreadable string `json:"unreadable,omitempty"`
}

func (l *link) tree(ctx context.Context, id string) (*runTree, error) {
	t := new(runTree)
	if err := l.call(ctx, get(runPath(id)), &t.Run); err != nil {
		return nil, err
	}
	events, err := l.events(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	// The run may have gone on between the two reads.
	t.Timeline = events[:min(int64(len(events)), t.Events)]
	for _, e := range t.Timeline {
		if e.Type != api.EventDelegated {
			continue
		}
		child, err := l.tree(ctx, e.Run)
		if code := api.CodeOf(err); code == api.CodeRecordDamaged || code == api.CodeRunNotFound || code == api.CodeRunExpired || code == api.CodeForbidden {
			child = &runTree{Run: api.Run{ID: e.Run}, Unreadable: err.Error()}
		} else if err != nil {
			return nil, err
		}
		t.Children = append(t.Children, child)
	}
	return t, nil
}

func (s *settings) printTree(out io.Writer, t *runTree) error {
	output := ""
	if t.Output != "" {
		output = printable(strings.TrimSuffix(t.Output, "\n")) + "\n"
	}
	parts := []string{
		runHeading(&t.Run), s.timeline(t, t.CreatedAt),
		unknownLines(&t.Run), elsewhereLines(&t.Run), driftLine(&t.Run), findingLines(&t.Run), s.questionLines(&t.Run), obstacleLine(&t.Run), output,
	}
	_, err := io.WriteString(out, joinGiven(parts, "\n"))
	return err
}

func runHeading(run *api.Run) string {
	place := []string{"agent " + agentOf(run), "for " + brief(run.Subject), "at " + localTime(run.CreatedAt)}
	if len(run.Lineage) > 0 {
		place = append(place, "forked from "+strings.Join(run.Lineage, " < "))
	}
	if run.Thread != "" {
		place = append(place, "in thread "+run.Thread)
	}
	if run.Parent != "" {
		place = append(place, "child of "+run.Parent)
	}
	tokens := fmt.Sprint(run.Usage.InputTokens + run.Usage.OutputTokens)
	if run.Budget.Tokens > 0 {
		tokens += fmt.Sprint(" of ", run.Budget.Tokens)
	}
	if run.Usage.InputTokens > 0 || run.Usage.OutputTokens > 0 {
		tokens += fmt.Sprintf(" (%d in, %d out)", run.Usage.InputTokens, run.Usage.OutputTokens)
	}
	return fmt.Sprintf("%s: %s\n%s\nattempts %d, model calls %d of %d, tool calls %d of %d, tokens %s, secrets masked %d\n",
		run.ID, run.State, strings.Join(place, ", "),
		run.Attempt, run.Usage.ModelCalls, run.Budget.ModelCalls, run.Usage.ToolCalls, run.Budget.ToolCalls, tokens, run.Redactions)
}

// timeline has each child under the event that began it. All times count from start.
func (s *settings) timeline(t *runTree, start time.Time) string {
	var b strings.Builder
	children := t.Children
	// A number for each call pairs it with its attempts and its result, among calls that overlap.
	calls := map[string]int{}
	for _, e := range joinText(t.Timeline) {
		call := ""
		if e.Tool != "" {
			calls[e.Effect] = cmp.Or(calls[e.Effect], len(calls)+1)
			call = fmt.Sprintf("#%d %s", calls[e.Effect], brief(e.Tool))
		}
		line := fmt.Sprintf("%4d  %+8.3fs  %-13s  %s", e.Offset, e.At.Sub(start).Seconds(), e.Type, describe(&e, call))
		b.WriteString(strings.TrimRight(line, " ") + "\n")
		if e.Type == api.EventDelegated {
			b.WriteString(prefixLines("      │ ", s.branch(children[0], t, start)))
			children = children[1:]
		}
	}
	return b.String()
}

// branch leaves out what the parent shows of a child already.
func (s *settings) branch(t, parent *runTree, start time.Time) string {
	if t.Unreadable != "" {
		return fmt.Sprintf("%s cannot be read: %s\n", t.ID, oneLine(t.Unreadable))
	}
	rest := t.Run
	rest.Parent = ""
	if parent.Question != nil && rest.Question != nil && parent.Question.ID == rest.Question.ID {
		rest.Question = nil
	}
	// A parent takes in a child's findings just before its result, unless it has ended first.
	returned := slices.IndexFunc(parent.Timeline, func(e api.Event) bool { return e.Type == api.EventToolReturned && e.Run == t.ID })
	if returned > 0 && parent.Timeline[returned-1].Type == api.EventFindings {
		rest.Findings = nil
	}
	return runHeading(&rest) + s.timeline(t, start) + unknownLines(&rest) + elsewhereLines(&rest) + driftLine(&rest) + findingLines(&rest) + s.questionLines(&rest) + obstacleLine(&rest)
}

// joinText makes one event of a stream's many pieces.
func joinText(events []api.Event) (joined []api.Event) {
	for len(events) > 0 {
		e := events[0]
		var text strings.Builder
		for text.WriteString(e.Text); len(events) > 1 && e.Type == api.EventText && events[1].Type == api.EventText; events = events[1:] {
			text.WriteString(events[1].Text)
		}
		e.Text = text.String()
		joined, events = append(joined, e), events[1:]
	}
	return joined
}

func describe(e *api.Event, call string) string {
	words := []string{call, string(e.Decision)}
	if e.Attempt > 1 {
		words = append(words, fmt.Sprintf("attempt %d", e.Attempt))
	}
	if e.IsError && e.Type == api.EventToolReturned {
		words = append(words, "error")
	}
	if e.Error != nil {
		words = append(words, string(e.Error.Code))
	}
	if e.By != "" {
		words = append(words, "by "+brief(e.By))
	}
	if e.Findings != nil {
		words = append(words, countFindings(e.Findings))
	}
	return joinGiven(append(words, brief(strings.Join(e.Drift, ", ")), brief(e.Note), brief(e.Text)), ", ")
}

func driftLine(run *api.Run) string {
	if len(run.Drift) == 0 {
		return ""
	}
	return "drift: " + oneLine(strings.Join(run.Drift, ", ")) + "\n"
}

func obstacleLine(run *api.Run) string {
	switch {
	case run.Error != nil:
		return "error: " + printable(run.Error.Error()) + "\n"
	case run.State == api.Paused:
		return "paused: " + oneLine(run.Note) + "\n"
	}
	return ""
}

// joinGiven joins the parts that are not empty.
func joinGiven(parts []string, separator string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
