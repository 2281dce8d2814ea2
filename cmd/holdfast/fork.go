package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newForkCommand(s *settings) *cobra.Command {
	var body api.NewFork
	cmd := &cobra.Command{
		Use:   "fork AGENT NAME",
		Short: "Make a new agent from another",
		Long: `Make a new agent from another, in one tenant. The fork has its parent's settings,
less any live-only tools, and a seal on the parent retires it too.`,
		Args: arguments("AGENT", "NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := notEmpty(cmd, "thread"); err != nil {
				return err
			}
			body.Name = args[1]
			return reportFrom(cmd, s, func(l *link) (fork api.Agent, err error) {
				err = l.call(cmd.Context(), post(agentPath(args[0])+"/forks", body), &fork)
				if l.own != nil {
					// That is only for want of the tool servers, which this command does not start.
					fork.Unavailable = ""
				}
				return fork, err
			}, func(out io.Writer, fork api.Agent) error {
				history := ""
				if fork.Thread != "" {
					history = ", with the history of " + fork.Thread
				}
				_, err := fmt.Fprintf(out, "%s is a fork of %s%s\n", fork.Name, args[0], history)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&body.Thread, "thread", "", "begin each of the fork's runs with the history of this `THREAD`'s runs that have ended")
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}
