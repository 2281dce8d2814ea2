package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/plugintest"
)

// A pluginCheck is one run of plugin test.
type pluginCheck struct {
	plugintest.Options
	quick, allowPartial bool
	seed                uint64
	postgresEnv         string
	out                 io.Writer
	lastFailure         string
}

// A pluginCheckReport is what --json prints.
type pluginCheckReport struct {
	File    string          `json:"file,omitempty"`
	Digest  string          `json:"digest,omitempty"`
	Verdict string          `json:"verdict"`
	Error   string          `json:"error,omitempty"`
	Plugins []checkedPlugin `json:"plugins"`
}

var pluginVerdicts = map[int]string{0: "passed", exitFailed: "failed", exitUnjudged: "unjudged"}

type checkedPlugin struct {
	plugintest.Plugin
	Conformance *conformance.Report `json:"conformance,omitempty"`
}

func newPluginTestCommand(s *settings) *cobra.Command {
	var c pluginCheck
	cmd := &cobra.Command{
		Use:   "test [FILE]",
		Short: "Check a module's plugins against their contracts and your own cases",
		Long: `Check a module's plugins against their contracts and your own cases.

FILE is a .wasm file, ./plugin.wasm by default, or the name of a stock plugin. Your
cases are the *.feature files beside it. A ledger that passes is then mounted in a
host for the core conformance profiles, which take a few minutes.

The exit status is 0 if all passed, 1 if anything failed, 2 for wrong usage, config
or cases, and 3 if the suite could not judge.`,
		Example: `  holdfast plugin test
  holdfast plugin test my.wasm --plugin-config '{"model": "small"}' --run cancel
  holdfast plugin test sqlite --quick`,
		Args: optionalArgument("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			c.Limits, c.CacheDir, c.out = cfg.Limits, cfg.CacheDir, cmd.OutOrStdout()
			if c.DatabaseURL, err = (config.Secret{Env: c.postgresEnv}).Read(); err != nil && c.postgresEnv != "" {
				return fmt.Errorf("--postgres-env: %w", errNoVariable)
			}
			if len(args) > 0 {
				c.Module = args[0]
			}
			if s.json {
				c.out = cmd.ErrOrStderr()
			}
			report, err := c.run(cmd)
			if exit, ok := errors.AsType[exitError](err); s.json && (err == nil || ok) {
				report.Verdict = pluginVerdicts[exit.status]
				if err != nil {
					report.Error = err.Error()
				}
				return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.Cases, "cases", nil, "a feature file or a directory of them, in place of those beside the module; give each `PATH` its own flag")
	flags.StringVar(&c.Plugin, "plugin", "", "test only this plugin of the module: `NAME` or KIND/NAME")
	flags.StringVar(&c.Config, "plugin-config", "", "the plugin's config, as `JSON` (default made from its schema)")
	flags.StringVar(&c.Filter, "run", "", "run only scenarios whose name matches this `REGEXP`")
	flags.StringVar(&c.postgresEnv, "postgres-env", "", "the `VARIABLE` with the URL of a database, in which a ledger on PostgreSQL gets scratch schemas")
	flags.BoolVar(&c.quick, "quick", false, "leave out a ledger's conformance profiles")
	flags.BoolVar(&c.allowPartial, "allow-partial", false, "exit with 0 even if some conformance scenarios cannot be judged here")
	flags.Uint64Var(&c.seed, "seed", 0, "repeat the secrets and the faults of the earlier run of the conformance profiles that had this `SEED`")
	s.addJSONFlag(cmd)
	return cmd
}

// run returns an exitError for any outcome but success and wrong usage.
func (c *pluginCheck) run(cmd *cobra.Command) (pluginCheckReport, error) {
	c.Progress = c.printScenario
	contracts, err := plugintest.Run(cmd.Context(), c.Options)
	report := pluginCheckReport{File: contracts.File, Digest: contracts.Digest, Plugins: []checkedPlugin{}}
	for _, p := range contracts.Plugins {
		report.Plugins = append(report.Plugins, checkedPlugin{Plugin: p})
	}
	switch {
	case errors.Is(err, plugintest.ErrOptions):
		return report, err
	case errors.Is(err, plugintest.ErrModule):
		return report, exitError{exitFailed, err}
	case err != nil:
		return report, exitError{exitUnjudged, err}
	}

	var failures, unjudged []error
	for i := range report.Plugins {
		p := &report.Plugins[i]
		c.printTotals(p.Plugin)
		var err error
		if p.Count(plugintest.Failed) > 0 {
			err = errors.New("it does not pass")
		} else if p.Kind == "ledger" && !c.quick {
			err = c.conform(cmd, report.File, p)
		}
		if errors.Is(err, conformance.ErrUnjudged) {
			unjudged = append(unjudged, fmt.Errorf("%s %s: %w", p.Kind, p.Name, err))
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s %s: %w", p.Kind, p.Name, err))
		}
	}
	switch {
	case failures != nil:
		return report, exitError{exitFailed, errors.Join(slices.Concat(failures, unjudged)...)}
	case unjudged != nil:
		return report, exitError{exitUnjudged, errors.Join(unjudged...)}
	case !slices.ContainsFunc(report.Plugins, func(p checkedPlugin) bool { return len(p.Scenarios) > 0 || p.Conformance != nil }):
		return report, fmt.Errorf("no scenario matches --run %q", c.Filter)
	case !slices.ContainsFunc(report.Plugins, checkedPlugin.passedAny):
		return report, exitError{exitUnjudged, errors.New("none of the chosen scenarios applies to the plugin")}
	}
	return report, nil
}

func (p checkedPlugin) passedAny() bool {
	return p.Count(plugintest.Passed) > 0 || p.Conformance != nil && p.Conformance.Count(conformance.Passed) > 0
}

func (c *pluginCheck) printScenario(plugin string, s plugintest.Scenario) {
	text := fmt.Sprintf("%-7s  %s: %s", s.Status, plugin, s.Name)
	switch {
	case s.Status == plugintest.Skipped:
		text += " (" + s.Message + ")"
	case s.Status == plugintest.Failed && s.Message == c.lastFailure:
		text += " (as above)"
	case s.Status == plugintest.Failed:
		c.lastFailure = s.Message
		detail := s.Source + ": " + s.Step + "\n" + s.Message
		if s.Log != "" {
			detail += "\nIts log ends:\n" + s.Log
		}
		text += strings.ReplaceAll("\n"+detail, "\n", "\n         ")
	}
	fmt.Fprintln(c.out, printable(text))
}

func (c *pluginCheck) printTotals(p plugintest.Plugin) {
	if len(p.Scenarios) == 0 {
		return
	}
	text := fmt.Sprintf("\n%s %s %s: %d passed, %d failed, %d skipped",
		p.Kind, p.Name, p.Version, p.Count(plugintest.Passed), p.Count(plugintest.Failed), p.Count(plugintest.Skipped))
	if p.Config != "" {
		text += ", with the config " + brief(p.Config)
	}
	if p.Kind == "ledger" && (c.quick || p.Count(plugintest.Failed) > 0) {
		text += "\nThe conformance profiles, with their crashes and power cuts, were not run."
	}
	fmt.Fprintln(c.out, printable(text))
}
