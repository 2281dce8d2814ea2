package main

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newRunsCommand(s *settings) *cobra.Command {
	return s.newHostGroup("runs", "List, inspect and steer runs",
		newListCommand(s),
		newShowCommand(s),
		newSteerCommand(s, "cancel", "End a run and its children"),
		newSteerCommand(s, "pause", "Stop a run and its children until it is resumed"),
		newResumeCommand(s),
		newResolveCommand(s),
		newDeleteRunCommand(s),
	)
}

func newListCommand(s *settings) *cobra.Command {
	var agent, state, thread, parent string
	var page paging
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List runs, newest first",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := notEmpty(cmd, "thread", "parent"); err != nil {
				return err
			}
			filter := url.Values{"agent": {agent}, "state": {state}, "thread": {thread}, "parent": {parent}}
			return report(cmd, s, page.request("/v1/runs", filter), printRuns)
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this `AGENT`'s runs")
	cmd.Flags().StringVar(&state, "state", "", "only runs in this `STATE`")
	cmd.Flags().StringVar(&thread, "thread", "", "only this `THREAD`'s runs")
	cmd.Flags().StringVar(&parent, "parent", "", "only this `RUN`'s children")
	page.addFlags(cmd, "runs")
	return cmd
}

func newSteerCommand(s *settings, verb, short string) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " RUN",
		Short: short,
		Args:  arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, s, post(runPath(args[0])+"/"+verb, nil), s.printSteered)
		},
	}
}

func newResumeCommand(s *settings) *cobra.Command {
	var answer api.Answer
	cmd := &cobra.Command{
		Use:   "resume RUN [--answer TEXT [--question ID]]",
		Short: "Let a paused run go on, or answer a waiting one",
		Long: `Let a paused run go on, or answer the question that a run waits on.

After an answer, the command stays with the run as "holdfast run" does. With none,
it shows a waiting run's question, and asks it if standard input is a terminal.`,
		Args: arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := notEmpty(cmd, "answer", "question"); err != nil {
				return err
			}
			if answer.Text == "" && answer.Question != "" {
				return errors.New("--question needs --answer")
			}
			return s.withLink(false, func(l *link) error {
				if answer.Text != "" {
					return answerRun(cmd, s, l, args[0], answer)
				}
				var run api.Run
				if err := l.call(cmd.Context(), post(runPath(args[0])+"/resume", nil), &run); err != nil {
					return err
				}
				if run.Question != nil && run.Parent == "" && isTerminal(cmd.InOrStdin()) {
					return rejoin(cmd, s, l, run)
				}
				return reportSteered(cmd, s, l, run)
			})
		},
	}
	cmd.Flags().StringVar(&answer.Text, "answer", "", "answer with this `TEXT`, or with standard input if it is \"-\"")
	cmd.Flags().StringVar(&answer.Question, "question", "", "the `ID` of the question that the answer is for (default: the one that the run now asks)")
	return cmd
}

// answerRun goes on with the root of the run's tree, whose output is the one that the user waits for.
func answerRun(cmd *cobra.Command, s *settings, l *link, id string, answer api.Answer) (err error) {
	ctx := cmd.Context()
	if answer.Text, err = l.readText(cmd.InOrStdin(), "answer", answer.Text); err != nil {
		return err
	}
	var run api.Run
	if err := l.call(ctx, get(runPath(id)), &run); err != nil {
		return err
	}
	// With its id, an answer that is sent again cannot reach the next question.
	if answer.Question == "" && run.Question == nil {
		return exitError{exitFailed, api.Errorf(api.CodeWrongState, "%s is %s, and only a waiting run takes an answer", run.ID, run.State)}
	} else if answer.Question == "" {
		answer.Question = run.Question.ID
	}
	root, err := l.rootOf(ctx, run)
	if err != nil {
		return err
	}
	if err := l.call(ctx, post(runPath(id)+"/resume", answer), &api.Run{}); err != nil {
		return err
	}
	// From where it stood before the answer, so that nothing which it has said since is skipped.
	return rejoin(cmd, s, l, root)
}

func rejoin(cmd *cobra.Command, s *settings, l *link, run api.Run) error {
	c := newConversation(cmd, s, l)
	last, err := c.attend(run)
	switch {
	case err != nil && cmd.Context().Err() != nil:
		return exitError{exitFailed, fmt.Errorf("stopped, but the run is not cancelled; see `%s`", s.command("runs", "show", run.ID))}
	case err != nil:
		return err
	}
	return c.end(last, last)
}

// reportSteered prints a run after a command has let it go on. If no other
// process is there to carry its tree on, it stays until that stops.
func reportSteered(cmd *cobra.Command, s *settings, l *link, run api.Run) error {
	if ctx := cmd.Context(); l.own != nil && !l.opts.Standby {
		root, err := l.rootOf(ctx, run)
		if err == nil {
			_, err = l.follow(ctx, root.ID, root.Events, func(api.Event) {})
		}
		id := run.ID
		if run = (api.Run{}); err == nil {
			err = l.call(ctx, get(runPath(id)), &run)
		}
		if err != nil {
			return err
		}
	}
	if s.json {
		return printJSON(cmd.OutOrStdout(), run)
	}
	return s.printSteered(cmd.OutOrStdout(), run)
}
