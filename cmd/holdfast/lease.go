package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newLeaseCommand(s *settings) *cobra.Command {
	list := &cobra.Command{
		Use:   "list RUN",
		Short: "List the leases and revocations of a run and its children",
		Args:  arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, s, get(runPath(args[0])+"/leases"), printLeases)
		},
	}
	return s.newHostGroup("lease", "See and revoke a run's access to secrets and services", list, newRevokeCommand(s))
}

func newRevokeCommand(s *settings) *cobra.Command {
	var r api.Revocation
	cmd := &cobra.Command{
		Use:   "revoke RUN (secret:NAME | service:NAME)",
		Short: "Take a secret or a service from a run and its children",
		Long: `Take a secret or a service from a run and its children. They pause where they need
it, until an operator's "holdfast runs resume" gives it back.`,
		Args: arguments("RUN", "RESOURCE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Resource = api.Resource(args[1])
			return report(cmd, s, post(runPath(args[0])+"/leases/revoke", r), printLeases)
		},
	}
	cmd.Flags().StringVar(&r.Reason, "reason", "", "record this `TEXT` with the revocation")
	return cmd
}

func printLeases(out io.Writer, all api.Leases) error {
	rows := []string{"RUN\tRESOURCE\tHOLDER\tSTATE\tEXPIRES"}
	for _, l := range all.Leases {
		state := "idle"
		if l.InUse {
			state = "in use"
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s", oneLine(l.Run), oneLine(string(l.Resource)), cmp.Or(oneLine(l.Tool), "(provider)"), state, localTime(l.ExpiresAt)))
	}
	for _, r := range all.Revoked {
		rows = append(rows, fmt.Sprintf("%s\t%s\t-\trevoked\t-", oneLine(r.Run), oneLine(string(r.Resource))))
	}
	return printTable(out, rows, "")
}
