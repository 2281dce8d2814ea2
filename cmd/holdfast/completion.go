package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast/host/api"
)

// addCompletion adds the completion command, and has each argument and flag
// completed by the word that stands for it in the help, such as AGENT or FILE.
func (s *settings) addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() != "completion" {
			s.completeCommand(cmd)
			continue
		}
		// Cobra's own answers an unknown shell with its help, and succeeds.
		cmd.Args, cmd.RunE = arguments(), func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	s.completeFlags(root)
}

func (s *settings) completeCommand(cmd *cobra.Command) {
	s.completeFlags(cmd)
	for _, sub := range cmd.Commands() {
		s.completeCommand(sub)
	}
	words := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(word string) bool { return word == "[flags]" })
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		switch {
		case strings.Contains(cmd.Use, "COMMAND..."):
			return nil, cobra.ShellCompDirectiveDefault
		case len(args) < len(words):
			return s.valuesOf(cmd, strings.Trim(words[len(args)], "[]"))
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *settings) completeFlags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		word, _ := pflag.UnquoteUsage(flag)
		// It fails only for a flag that has a completion of its own.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return s.valuesOf(cmd, strings.ToUpper(word))
		})
	})
}

// valuesOf opens no host, since a key press must not start runs or make a data directory.
func (s *settings) valuesOf(cmd *cobra.Command, word string) (values []string, _ cobra.ShellCompDirective) {
	switch word {
	case "FILE", "PATH":
		return nil, cobra.ShellCompDirectiveDefault
	case "DIR", "DIRECTORY", "FOLDER":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case "AGENT":
		if cfg, err := s.load(); err == nil {
			values = slices.Sorted(maps.Keys(cfg.Agents))
		}
	case "STATE":
		for _, state := range []api.State{api.Queued, api.Running, api.Waiting, api.Paused, api.Unknown, api.Succeeded, api.Failed, api.Cancelled} {
			values = append(values, string(state))
		}
	case "KIND":
		if values = []string{"adapter", "provider"}; cmd.Name() == "new" {
			values = append(values, "ledger")
		}
	case "CLIENT":
		values = []string{"claude", "codex"}
	case "LANGUAGE":
		values = []string{"go", "rust"}
	case "FORMAT":
		values = []string{"text", "json"}
	case "LEVEL":
		values = []string{"debug", "info", "warn", "error"}
	}
	return values, cobra.ShellCompDirectiveNoFileComp
}
