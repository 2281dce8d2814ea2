// Command holdfast runs durable AI-agent runs, serves them over HTTP and MCP,
// and checks any implementation against the conformance suite.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// The exit statuses, besides 0.
const (
	exitFailed   = 1 // the run or the suite failed
	exitUsage    = 2 // wrong usage or config
	exitUnjudged = 3 // the suite could not judge
)

// An exitError gives an error its exit status. Any other error is wrong usage.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "holdfast:", err)
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	return exitUsage
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "holdfast",
		Short:         "A host for durable AI-agent runs",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	return root
}
