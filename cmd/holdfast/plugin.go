package main

import "github.com/spf13/cobra"

func newPluginCommand(s *settings) *cobra.Command {
	return newGroup("plugin", "Write, check, distribute and load plugins",
		newPluginNewCommand(), newPluginBuildCommand(), newPluginTestCommand(s),
		newPluginInspectCommand(s), newPluginListCommand(s), newPluginLoadCommand(s), newPluginUnloadCommand(s),
		newPluginPushCommand(s), newPluginPullCommand(s),
	)
}
