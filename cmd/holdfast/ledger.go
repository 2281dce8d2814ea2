package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func newLedgerCommand(s *settings) *cobra.Command {
	cmd := newGroup("ledger", "Move a stopped host's data to another ledger", newLedgerCopyCommand(s), newLedgerReviveCommand(s))
	s.addJSONFlag(cmd)
	return cmd
}

func newLedgerCopyCommand(s *settings) *cobra.Command {
	var destination settings
	cmd := &cobra.Command{
		Use:   "copy --to FILE",
		Short: "Copy the ledger to that of another config, and retire it",
		Long: `Copy everything to the empty ledger of another config, compare the two in full,
and retire the source, so that no host starts on it. Nothing is deleted.
Stop every host first. If the copy is cut short, run the same command again.`,
		Example: "  holdfast ledger copy --to postgres.toml",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The error for a missing file would quote a database's URL, with its password.
			if destination.configFile == "" || strings.Contains(destination.configFile, "://") {
				return errors.New(`holdfast ledger copy needs --to FILE, the config of the destination; for PostgreSQL, one whose [ledger] has plugin = "postgres" and url_env`)
			}
			from, err := s.load()
			if err != nil {
				return err
			}
			to, err := destination.load()
			if err != nil {
				return err
			}
			var report api.LedgerCopy
			err = withDataDirs([]config.Config{from, to}, func() (err error) {
				report, err = host.CopyLedger(cmd.Context(), from, to, host.CopyOptions{Logger: quietLogger(), Progress: printProgress(cmd.ErrOrStderr())})
				if err != nil {
					return err
				}
				return carryToken(from, to)
			})
			if err != nil {
				return err
			}
			if s.json {
				return printJSON(cmd.OutOrStdout(), report)
			}
			return printCopy(cmd.OutOrStdout(), report, destination.command("serve"))
		},
	}
	cmd.Flags().StringVar(&destination.configFile, "to", "", "the destination's config `FILE`")
	return cmd
}

// printProgress prints a line as each phase begins, and then one a second.
func printProgress(out io.Writer) func(api.CopyProgress) {
	var last time.Time
	return func(p api.CopyProgress) {
		switch {
		case p.Entries == 0:
			fmt.Fprintln(out, p.Phase)
		case time.Since(last) >= time.Second:
			fmt.Fprintf(out, "%s: %d entries, %d bytes\n", p.Phase, p.Entries, p.Bytes)
		default:
			return
		}
		last = time.Now()
	}
}

func printCopy(out io.Writer, r api.LedgerCopy, serve string) error {
	var b strings.Builder
	if r.AlreadyDone {
		fmt.Fprintf(&b, "already copied, at %s; nothing was changed\n", localTime(r.FinishedAt))
	} else {
		fmt.Fprintf(&b, "copied from %s to %s, and verified: %d entries, %d bytes\n", oneLine(r.From), oneLine(r.To), r.Entries, r.Bytes)
	}
	if r.Resumed {
		fmt.Fprintf(&b, "an earlier attempt had begun; this one wrote %d entries and removed %d\n", r.Written, r.Removed)
	}
	b.WriteString("The source is retired, and keeps its data. Every host needs the same root key, as HOLDFAST_KEY or a copy of host.key.\n")
	fmt.Fprintf(&b, "Next: %s\n", serve)
	_, err := io.WriteString(out, b.String())
	return err
}

func newLedgerReviveCommand(s *settings) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "revive",
		Short: "Put a ledger that a copy retired back in service",
		Long: `Let hosts open the source of a copy again, as it was at the copy.
Stop every host of the destination first, for good. All that happened there is
forgotten: its keys and the runs that were unfinished at the copy run again.
To keep that, copy the destination to a new ledger instead.`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			if !yes && !confirmed(cmd, "All that happened after the copy is forgotten, and may run again. Type revive to go on: ", "revive") {
				return errors.New("nothing was revived, as the word was not typed; in a script, pass --yes")
			}
			var result struct {
				Revived bool `json:"revived"`
			}
			err = withDataDirs([]config.Config{cfg}, func() (err error) {
				result.Revived, err = host.ReviveLedger(cmd.Context(), cfg, host.CopyOptions{Logger: quietLogger()})
				return err
			})
			switch {
			case err != nil:
			case s.json:
				err = printJSON(cmd.OutOrStdout(), result)
			case result.Revived:
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "revived; start no host on the copy's destination again")
			default:
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "the ledger is not retired; nothing was changed")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask first")
	return cmd
}
