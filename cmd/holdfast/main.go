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

	"github.com/holdfast/holdfast/internal/buildinfo"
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
	// A second signal is not caught, so it ends the process at once.
	context.AfterFunc(ctx, stop)
	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if _, hasStatus := errors.AsType[exitError](err); !hasStatus && ctx.Err() != nil {
		err = exitError{exitFailed, fmt.Errorf("stopped: %w", err)}
	}
	if _, logged := errors.AsType[loggedError](err); !logged {
		fmt.Fprintln(os.Stderr, "holdfast:", printable(err.Error()))
	}
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	if _, lost := errors.AsType[lostError](err); lost {
		return exitFailed
	}
	return exitUsage
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "A host for durable AI-agent runs",
		Long: `Holdfast runs AI agents so that a request is admitted once, work survives a
crash, a sealed agent never runs again, and no secret is left behind.`,
		Example: `  holdfast run "hello"     answer with the built-in echo agent
  holdfast init            write a config to start from
  holdfast conform         check the four promises`,
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		// These say which host a command acts on.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return notEmpty(cmd, "config", "url", "tenant") },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	var s settings
	root.PersistentFlags().StringVar(&s.configFile, "config", "", "the config `FILE` (default "+defaultConfigFile+", or else a built-in config)")
	root.AddCommand(
		newInitCommand(&s),
		newDoctorCommand(&s),
		newRunCommand(&s),
		newServeCommand(&s),
		newRunsCommand(&s),
		newThreadsCommand(&s),
		newForkCommand(&s),
		newSealCommand(&s),
		newSecretCommand(&s),
		newBackupCommand(&s),
		newRestoreCommand(&s),
		newLedgerCommand(&s),
		newLeaseCommand(&s),
		newMCPCommand(&s),
		newPackageCommand(&s),
		newSyncCommand(&s),
		newPluginCommand(&s),
		newConformCommand(),
	)
	s.addCompletion(root)
	return root
}
