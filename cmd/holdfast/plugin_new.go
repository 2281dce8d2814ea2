package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/scaffold"
)

func newPluginNewCommand() *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:   "new KIND NAME",
		Short: "Write a working plugin to start from, in the folder NAME",
		Long: `Write a working plugin to start from, in the folder NAME.

KIND is one of:
  provider   talks to a model service
  adapter    talks to clients
  ledger     stores runs`,
		Example: `  holdfast plugin new provider shout
  holdfast plugin new ledger tally --lang rust`,
		Args: arguments("KIND", "NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			p := scaffold.Plugin{Kind: args[0], Name: args[1], Language: language}
			if err := scaffold.Write(".", p); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote the %s %s. Next:\n\n  cd %[2]s\n  holdfast plugin build\n  holdfast plugin test\n", p.Kind, p.Name)
			return nil
		},
	}
	cmd.Flags().StringVar(&language, "lang", "go", "the `LANGUAGE`: go or rust")
	return cmd
}

func newPluginBuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile the Go or Rust plugin in a folder to plugin.wasm",
		Args:  optionalArgument("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := "."
			if len(args) > 0 {
				dir = args[0]
			}
			path, err := scaffold.Build(cmd.Context(), dir, cmd.ErrOrStderr())
			if errors.Is(err, scaffold.ErrBuild) {
				return exitError{exitFailed, err}
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n", printable(path))
			return nil
		},
	}
}
