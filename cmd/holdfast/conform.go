package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast/conformance"
)

type conformFlags struct {
	conformance.Options
	reportDir    string
	postgresEnv  string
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

The exit status is 0 if the server conforms or only known failures failed, 1 if
anything else failed, and 3 if the suite could not judge.`,
		Example: `  holdfast conform
  holdfast conform --profile cluster --postgres-env DATABASE_URL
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
	flags.StringSliceVar(&f.Profiles, "profile", conformance.CoreProfiles(), "the `PROFILES` to check; beyond these are agents, threads, clients, vault, retention, cluster and, for Holdfast alone, holdfast")
	flags.StringSliceVar(&f.Claims, "claim", nil, "the optional `FEATURES` that the server has: all, or some of "+strings.Join(conformance.Claims(), ", "))
	flags.StringVar(&f.Product, "product", "", "the server's `NAME` in the report")
	flags.StringVar(&f.Filter, "run", "", "run only scenarios whose name or requirement matches this `REGEXP`")
	flags.Uint64Var(&f.Seed, "seed", 0, "repeat the secrets and the faults of the earlier run that had this `SEED`")
	flags.StringVar(&f.KnownFailures, "known-failures", "", "a `FILE` of scenarios that are expected to fail, each as NAME # REASON")
	flags.BoolVar(&f.NoDisk, "no-disk", false, "leave out the scenarios that need the simulated disk")
	flags.BoolVar(&f.NoRestarts, "no-restarts", false, "leave out the scenarios that restart the server or need the disk")
	flags.StringVar(&f.Listen, "listen", "", "the `HOST` that the server must listen on (default 127.0.0.1)")
	flags.StringVar(&f.Advertise, "advertise", "", "the `HOST` at which the server reaches the kit (default 127.0.0.1)")
	flags.StringVar(&f.KillCommand, "kill-command", "", "a shell `COMMAND` that sends $CONFORM_SIGNAL to a server in a container")
	flags.StringVar(&f.ResetCommand, "reset-command", "", "a shell `COMMAND` that empties storage outside the data directory")
	flags.StringVar(&f.DumpCommand, "dump-command", "", "a shell `COMMAND` that prints the store, for the leak scan")
	flags.DurationVar(&f.Takeover, "takeover", 0, "the `DURATION` that copies may take to go on with the runs of one that is lost (default 15s)")
	flags.StringVar(&f.postgresEnv, "postgres-env", "", "the `VARIABLE` with the URL of a PostgreSQL server, on which Holdfast's copies get databases of their own")
	flags.IntVar(&f.Parallel, "parallel", 0, "run `N` scenarios at once (default 4, or 1 with --reset-command)")
	flags.DurationVar(&f.Patience, "patience", 0, "the longest `DURATION` to wait for the server; a start gets four times this (default 30s)")
	flags.StringVar(&f.reportDir, "report", "", "write report.json, junit.xml and report.html into this `DIR`")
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
		f.Claims = slices.Concat(f.Claims[:i], conformance.Claims(), f.Claims[i+1:])
	} else if itself && !cmd.Flags().Changed("claim") {
		f.Claims = conformance.Claims()
	}
	if err := f.usePostgres(cmd.Context(), itself); err != nil {
		return err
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
	f.Progress = printScenarios(out)
	f.Repeat = func(seed uint64, filter string) []string {
		return repeatCommand(cmd, command, "--seed", strconv.FormatUint(seed, 10), "--run", filter)
	}
	fmt.Fprintf(out, "Starting %s\n", printable(cmp.Or(f.Product, strings.Join(command, " "))))

	report, err := conformance.Run(cmd.Context(), f.Options)
	if errors.Is(err, conformance.ErrOptions) {
		return err
	}
	if err == nil {
		fmt.Fprint(out, "\n", report.Summary())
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

func printScenarios(out io.Writer) func(s conformance.Scenario, done, total int) {
	return func(s conformance.Scenario, done, total int) {
		fmt.Fprintf(out, "%3d/%d  %-13s  %-7s  %s\n", done, total, s.Status, s.Requirements[0], s.Name)
	}
}

// repeatCommand returns this command line with extra flags. It leaves out those
// that say what to do with the outcome, so that a repeat overwrites no report.
func repeatCommand(cmd *cobra.Command, server []string, extra ...string) []string {
	words := []string{os.Args[0], cmd.Name()}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch list, isList := f.Value.(pflag.SliceValue); {
		case slices.Contains([]string{"seed", "run", "report", "json", "product", "known-failures"}, f.Name):
		case isList:
			words = append(words, "--"+f.Name, strings.Join(list.GetSlice(), ","))
		case f.NoOptDefVal != "":
			words = append(words, strings.TrimSuffix("--"+f.Name+"="+f.Value.String(), "=true"))
		default:
			words = append(words, "--"+f.Name, f.Value.String())
		}
	})
	if words = append(words, extra...); len(server) > 0 {
		words = append(append(words, "--"), server...)
	}
	return words
}

// conformOutcome returns the error that gives a report its exit status.
func conformOutcome(r conformance.Report, allowPartial bool) error {
	switch err := r.Check(allowPartial); {
	case err == nil:
		return nil
	case errors.Is(err, conformance.ErrUnjudged):
		return exitError{exitUnjudged, err}
	default:
		return exitError{exitFailed, err}
	}
}
