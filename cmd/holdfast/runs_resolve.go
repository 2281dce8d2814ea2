package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newResolveCommand(s *settings) *cobra.Command {
	var r api.Resolution
	var retry, fail bool
	cmd := &cobra.Command{
		Use:   "resolve RUN (--result TEXT | --retry | --fail)",
		Short: "Say what became of a tool call that left a run unknown",
		Long: `A run is unknown when a tool call was sent, no result came, and the call may not
be sent again. Look the call up in the tool's own records, by the key that
"holdfast runs show" prints, and say what you found. The call may be a child's,
or the start of a run on a remote agent.

After a restore, all that a run may have done since the backup counts as one call:
--retry lets the run go on from the backup, and --result ends it with that output.`,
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
			if err := notEmpty(cmd, "effect"); err != nil {
				return err
			}
			return resolveEffect(cmd, s, args[0], r)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Output, "result", "", "the call took effect: give the model this `TEXT` as its result")
	flags.BoolVar(&retry, "retry", false, "the call did not take effect: send it again")
	flags.BoolVar(&fail, "fail", false, "end the run that made the call as failed")
	flags.StringVar(&r.Effect, "effect", "", "the call's `KEY`, if the run has several unknown ones")
	flags.StringVar(&r.Note, "note", "", "record this `TEXT` as the evidence")
	cmd.MarkFlagsMutuallyExclusive("result", "retry", "fail")
	return cmd
}

func resolveEffect(cmd *cobra.Command, s *settings, id string, r api.Resolution) error {
	ctx := cmd.Context()
	var before api.Run
	if err := s.withLink(true, func(l *link) error { return l.call(ctx, get(runPath(id)), &before) }); err != nil {
		return err
	}
	// A child that fails leaves its parent to go on.
	endsAll := r.Decision == api.DecideFail && before.Parent == ""
	effects := slices.DeleteFunc(slices.Clone(before.UnknownEffects), func(e api.Effect) bool { return r.Effect != "" && e.Key != r.Effect })
	switch {
	case before.State != api.Unknown || len(effects) == 0: // the host says what is wrong
	case len(effects) == 1 || r.Decision == api.DecideFail && effects[0].Run == before.ID:
		// Tied to the attempt that is unknown now, the decision cannot land on a later one.
		r.Effect, r.Attempt = effects[0].Key, effects[0].Attempt
		endsAll = endsAll && effects[0].Run == before.ID
	default:
		return fmt.Errorf("%s has %d calls of unknown outcome; name one with --effect KEY:\n%s", id, len(effects), strings.TrimSuffix(unknownLines(&before), "\n"))
	}
	return s.withLink(endsAll, func(l *link) error {
		// Only a request that is safe to repeat can wait for a host.
		if err := l.call(ctx, get(runPath(id)), &api.Run{}); err != nil {
			return err
		}
		var run api.Run
		if _, err := l.callOnce(ctx, post(runPath(id)+"/resolve", r), &run); err != nil {
			return err
		}
		return reportSteered(cmd, s, l, run)
	})
}
