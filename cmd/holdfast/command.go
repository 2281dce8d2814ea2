package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

// arguments checks a command's arguments against their names.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s needs %s; see %[1]s --help", cmd.CommandPath(), names[len(args)])
		case len(args) > len(names) && len(names) > 0:
			return fmt.Errorf("%s takes one %s; put it in quotes if it has spaces", cmd.CommandPath(), names[len(names)-1])
		case len(args) > len(names):
			return fmt.Errorf("%s does not take %q; see %[1]s --help", cmd.CommandPath(), args[0])
		case slices.Contains(args, ""):
			return fmt.Errorf("%s was given an empty %s", cmd.CommandPath(), names[slices.Index(args, "")])
		}
		return nil
	}
}

// optionalArgument is [arguments] for one that may be left out.
func optionalArgument(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return arguments(name)(cmd, args)
	}
}

// notEmpty refuses flags that were given with no text, as by a variable that is
// not set. Taken as left out, they would have the command act on something else.
func notEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// newGroup returns a command that only holds others.
func newGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  arguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// newHostGroup is [newGroup] for commands that all act on a host and print data.
func (s *settings) newHostGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := newGroup(use, short, commands...)
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}
