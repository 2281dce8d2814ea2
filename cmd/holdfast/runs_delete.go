package main

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newDeleteRunCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "delete RUN",
		Short: "Remove a finished run and its children for good",
		Long: `Remove a finished run and its children for good, without asking. Its idempotency key
stays used, and answers run_expired. A run of a thread can go once the thread is deleted.`,
		Args: arguments("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, s, request{method: http.MethodDelete, path: runPath(args[0])}, printDeletion)
		},
	}
}

func printDeletion(w io.Writer, d api.Deletion) error {
	what := "is deleted"
	if d.By == "" {
		what = "had expired"
	}
	_, err := fmt.Fprintln(w, d.ID, what)
	return err
}
