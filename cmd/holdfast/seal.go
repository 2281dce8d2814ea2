package main

import (
	"errors"
	"fmt"
	"io"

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
			if !yes && !confirmed(cmd, fmt.Sprintf("Sealing %q cannot be undone. Type its name to go on: ", args[0]), args[0]) {
				return errors.New("nothing was sealed, as the name was not typed again; in a script, pass --yes")
			}
			return report(cmd, s, post(agentPath(args[0])+"/seal", body), printSeal)
		},
	}
	cmd.Flags().StringVar(&body.Reason, "reason", "", "record this `TEXT` with the seal")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask first")
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func printSeal(out io.Writer, agent api.Agent) error {
	if agent.Seal == nil {
		return printJSON(out, agent)
	}
	_, err := fmt.Fprintf(out, "%s is sealed, since %s\n", agent.Name, localTime(agent.Seal.At))
	return err
}
