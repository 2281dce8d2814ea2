package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/conformance"
)

type conformFlags struct {
	conformance.Options
	reportDir    string
	allowPartial bool
	json         bool
}

func newConformCommand() *cobra.Command {
	var f conformFlags
	cmd := &cobra.Command{
		Use:   "conform [flags] [-- COMMAND...]",
		Short: "Check a server against the conformance suite",
		Long: `Check a server against the conformance suite.

COMMAND runs the server in the foreground, as CONFORMANCE.md describes. With no
command, Holdfast checks itself and claims every optional feature.

The exit status is 0 if the server conforms, 1 if it does not, and 3 if the
suite could not judge.`,
		Example: `  holdfast conform
  holdfast conform --claim forks,retries --report out -- python3 server.py`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("put -- before the server's command: holdfast conform -- %s", strings.Join(args, " "))
			}
			if len(args) == 0 && cmd.ArgsLenAtDash() == 0 {
				return errors.New("no command follows --; give one, or leave -- out to check Holdfast itself")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return conform(cmd, f, args) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Profiles, "profile", conformance.Profiles(), "the `profiles` to check")
	flags.StringSliceVar(&f.Claims, "claim", nil, "the optional `features` that the server has: all, or some of "+strings.Join(conformance.Claims(), ", "))
	flags.StringVar(&f.Product, "product", "", "the server's `name` in the report")
	flags.StringVar(&f.Filter, "run", "", "run only scenarios whose name or requirement matches this `regexp`")
	flags.Uint64Var(&f.Seed, "seed", 0, "repeat the tokens and secrets of an earlier run")
	flags.IntVar(&f.Parallel, "parallel", 0, "how many scenarios run at once (default 4)")
	flags.DurationVar(&f.Patience, "patience", 0, "the longest wait for the server; a start gets four times this (default 30s)")
	flags.StringVar(&f.reportDir, "report", "", "write report.json and junit.xml into this `directory`")
	flags.BoolVar(&f.allowPartial, "allow-partial", false, "exit with 0 if the verdict is partial")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON, and progress on standard error")
	return cmd
}

func conform(cmd *cobra.Command, f conformFlags, command []string) error {
	itself := len(command) == 0
	f.Command = command
	if itself {
		executable, err := os.Executable()
		if err != nil {
			return exitError{exitUnjudged, err}
		}
		f.Command, f.Prepare = []string{executable, "serve"}, writeConformConfig
		f.Product = cmp.Or(f.Product, "Holdfast")
	}
	if i := slices.Index(f.Claims, "all"); i >= 0 {
		f.Claims = slices.Replace(f.Claims, i, i+1, conformance.Claims()...)
	} else if itself && !cmd.Flags().Changed("claim") {
		f.Claims = conformance.Claims()
	}
	if f.reportDir != "" {
		// Better to hear of it now than after the run.
		if err := os.MkdirAll(f.reportDir, 0o777); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
	}
	out := cmd.OutOrStdout()
	if f.json {
		out = cmd.ErrOrStderr()
	}
	f.Progress = func(s conformance.Scenario, done, total int) { printConformProgress(out, s, done, total) }
	fmt.Fprintf(out, "Starting %s\n", cmp.Or(f.Product, strings.Join(command, " ")))

	report, err := conformance.Run(cmd.Context(), f.Options)
	if errors.Is(err, conformance.ErrOptions) {
		return err
	}
	if err == nil {
		printConformSummary(out, report)
	}
	if f.json {
		err = errors.Join(err, report.WriteJSON(cmd.OutOrStdout()))
	}
	if f.reportDir != "" {
		err = errors.Join(err, report.WriteFiles(f.reportDir))
	}
	if err != nil {
		return exitError{exitUnjudged, err}
	}
	return conformOutcome(report, itself || f.allowPartial)
}

// conformOutcome returns the error that gives a report its exit status.
func conformOutcome(r conformance.Report, allowPartial bool) error {
	switch {
	case r.Count(conformance.Failed)+r.Count(conformance.KnownFailure) > 0:
		return exitError{exitFailed, errors.New("the server does not conform")}
	case r.Count(conformance.KitError) > 0:
		return exitError{exitUnjudged, errors.New("the suite could not judge, through a fault of the kit")}
	case r.Verdict == conformance.VerdictFailed:
		return exitError{exitFailed, errors.New("a profile has no scenario that passed")}
	case r.Verdict == conformance.VerdictPartial && !allowPartial:
		return exitError{exitUnjudged, errors.New("not every scenario was judged; --allow-partial accepts that")}
	}
	return nil
}
