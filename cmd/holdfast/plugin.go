package main

import "github.com/spf13/cobra"

func newPluginCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Write, check, distribute and load plugins",
		Args:  arguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPluginNewCommand(), newPluginBuildCommand())
	cmd.AddCommand(newPluginInspectCommand(s), newPluginListCommand(s), newPluginLoadCommand(s), newPluginUnloadCommand(s))
	cmd.AddCommand(newPluginPushCommand(s), newPluginPullCommand(s))
	cmd.AddCommand(newPluginTestCommand(s))
	return cmd
}
