package main

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newSealCommand(s *settings) *cobra.Command {
	var body struct {
		Reason string `json:"reason"`
	}
	var yes bool
	cmd := &cobra.Command{
		Use:   "seal AGENT",
		Short: "Retire an agent for good",
		Long: `Retire an agent and all its forks in one tenant, and cancel their unfinished runs.
Their history stays readable. There is no undo.`,
		Args: arguments("AGENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !yes {
				if err := confirmName(cmd, args[0]); err != nil {
					return err
				}
			}
			return s.withLink(true, func(l *link) error {
				var agent api.Agent
				if err := l.call(cmd.Context(), post(agentPath(args[0])+"/seal", body), &agent); err != nil {
					return err
				}
				if s.json || agent.Seal == nil {
					return printJSON(cmd.OutOrStdout(), agent)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s is sealed, since %s\n", agent.Name, localTime(agent.Seal.At))
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&body.Reason, "reason", "", "record this `TEXT` with the seal")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask for the name again")
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func confirmName(cmd *cobra.Command, agent string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "Sealing %q cannot be undone. Type its name to go on: ", agent)
	if name, _ := readLine(cmd.Context(), bufio.NewReader(cmd.InOrStdin())); name == agent {
		return nil
	}
	return errors.New("nothing was sealed, as the name was not typed again; in a script, pass --yes")
}
