package main

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newRunsCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List, inspect and steer runs",
		Args:  arguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	cmd.AddCommand(
		newListCommand(s),
		newShowCommand(s),
		newSteerCommand(s, "cancel", "End a run"),
		newSteerCommand(s, "pause", "Stop a run until it is resumed"),
		newSteerCommand(s, "resume", "Let a paused run go on"),
		newResolveCommand(s),
	)
	return cmd
}

func newListCommand(s *settings) *cobra.Command {
	var agent, state, cursor string
	var limit int
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List runs, newest first",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := url.Values{"agent": {agent}, "state": {state}, "cursor": {cursor}, "limit": {strconv.Itoa(limit)}}
			// Printing waits for the link to close, or a pager could hold up the data directory.
			var page api.RunPage
			err := s.withLink(true, func(l *link) error { return l.call(cmd.Context(), get("/v1/runs?"+query.Encode()), &page) })
			if err != nil {
				return err
			}
			if s.json {
				return printJSON(cmd.OutOrStdout(), page)
			}
			return printRuns(cmd.OutOrStdout(), page)
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this `AGENT`'s runs")
	cmd.Flags().StringVar(&state, "state", "", "only runs in this `STATE`")
	cmd.Flags().IntVar(&limit, "limit", 50, "at most `N` runs")
	cmd.Flags().StringVar(&cursor, "cursor", "", "go on from the `CURSOR` that the last page ended with")
	return cmd
}

func newShowCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "show RUN",
		Short: "Print a run and its timeline",
		Args:  arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			var run api.Run
			var events []api.Event
			err := s.withLink(true, func(l *link) (err error) {
				if err = l.call(cmd.Context(), get(runPath(args[0])), &run); err == nil {
					events, err = l.events(cmd.Context(), run.ID)
				}
				return err
			})
			if err != nil {
				return err
			}
			// The run may have gone on between the two reads.
			events = events[:min(int64(len(events)), run.Events)]
			if s.json {
				return printJSON(cmd.OutOrStdout(), struct {
					api.Run
					Timeline []api.Event `json:"timeline"`
				}{run, events})
			}
			return printTimeline(cmd.OutOrStdout(), run, events)
		},
	}
}

func newSteerCommand(s *settings, verb, short string) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " RUN",
		Short: short,
		Args:  arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withLink(verb != "resume", func(l *link) error {
				var run api.Run
				if err := l.call(cmd.Context(), post(runPath(args[0])+"/"+verb, nil), &run); err != nil {
					return err
				}
				return reportSteered(cmd, l, run, s.json)
			})
		},
	}
}

func newResolveCommand(s *settings) *cobra.Command {
	var r api.Resolution
	var retry, fail bool
	cmd := &cobra.Command{
		Use:   "resolve RUN (--result TEXT | --retry | --fail)",
		Short: "Say what became of a tool call that left a run unknown",
		Long: `A run is unknown when a tool call was sent, no result came, and the call may not
be sent again. Look the call up in the tool's own records, by the key that
"holdfast runs show" prints, and say what you found.`,
		Args: arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch r.Decision = api.DecideResult; {
			case retry:
				r.Decision = api.DecideRetry
			case fail:
				r.Decision = api.DecideFail
			case !cmd.Flags().Changed("result"):
				return errors.New("say what became of the call with --result, --retry or --fail")
			}
			return s.withLink(fail, func(l *link) error {
				var before, run api.Run
				if err := l.call(cmd.Context(), get(runPath(args[0])), &before); err != nil {
					return err
				}
				// Tied to the attempt that is unknown now, the decision cannot land on a later one.
				for _, effect := range before.UnknownEffects {
					if effect.Key == r.Effect || r.Effect == "" && len(before.UnknownEffects) == 1 {
						r.Effect, r.Attempt = effect.Key, effect.Attempt
					}
				}
				if _, err := l.callOnce(cmd.Context(), post(runPath(before.ID)+"/resolve", r), &run); err != nil {
					return err
				}
				return reportSteered(cmd, l, run, s.json)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Output, "result", "", "the call took effect: give the model this `TEXT` as its result")
	flags.BoolVar(&retry, "retry", false, "the call did not take effect: send it again")
	flags.BoolVar(&fail, "fail", false, "end the run as failed")
	flags.StringVar(&r.Effect, "effect", "", "the call's `KEY`, if the run has several unknown ones")
	flags.StringVar(&r.Note, "note", "", "record this `TEXT` as the evidence")
	cmd.MarkFlagsMutuallyExclusive("result", "retry", "fail")
	return cmd
}

// reportSteered prints a run after a command has acted on it. If no other
// process is there to carry the run on, it stays until the run stops.
func reportSteered(cmd *cobra.Command, l *link, run api.Run, asJSON bool) (err error) {
	if run.State.Active() && l.own != nil && !l.opts.Standby {
		if run, err = l.follow(cmd.Context(), run.ID, run.Events, func(api.Event) {}); err != nil {
			return err
		}
	}
	out := cmd.OutOrStdout()
	switch {
	case asJSON:
		return printJSON(out, run)
	case run.CancelTooLate:
		fmt.Fprintf(out, "%s had already %s, so the cancel came too late\n", run.ID, run.State)
	default:
		fmt.Fprintf(out, "%s: %s\n", run.ID, run.State)
	}
	printUnknownEffects(out, run)
	return nil
}
