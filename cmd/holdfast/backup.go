package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func newBackupCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the ledger, seals and shreds to a new file",
		Long: `Save every tenant's data as it is at one moment. A server goes on serving.
The file does not hold the root key, and cannot be restored without it.`,
		Args: arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withLink(true, func(l *link) error {
				// A job in the wrong directory, or on a volume that is not mounted, must not go on saving an empty store.
				data := map[string]string{"sqlite": "ledger.db", "journal": "ledger"}[l.cfg.Ledger.Source]
				if _, err := os.Stat(filepath.Join(l.cfg.DataDir, data)); l.remote == nil && errors.Is(err, fs.ErrNotExist) {
					return fmt.Errorf("there is no ledger in %s; check --config", l.cfg.DataDir)
				}
				saved, err := saveBackup(cmd.Context(), l, args[0])
				if err != nil {
					return err
				}
				if s.json {
					return printJSON(cmd.OutOrStdout(), saved)
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "saved %s: %d bytes, as of %s\nIt does not hold the root key, which a restore needs.\n",
					oneLine(args[0]), saved.Bytes, localTime(saved.TakenAt))
				return err
			})
		},
	}
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func saveBackup(ctx context.Context, l *link, path string) (api.Backup, error) {
	began := false
	saved, err := host.SaveBackup(ctx, path, func(ctx context.Context) (body io.ReadCloser, _ error) {
		err := persist(ctx, func() error {
			resp, err := l.send(ctx, post("/v1/backup", nil)) //nolint:bodyclose // SaveBackup closes it
			if began = err == nil; began {
				body = resp.Body
			}
			return err
		})
		return body, err
	})
	if err != nil && began {
		err = exitError{exitFailed, err}
	}
	return saved, err
}

func newRestoreCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in place of the ledger",
		Long: `Put a backup in place of the data directory's ledger, which is kept beside it.
Stop the server first. All seals and shreds hold. Unfinished runs that write
become unknown. Idempotency keys admitted after the backup are forgotten.
For a backup from before a root rotation, set HOLDFAST_OLD_KEY.`,
		Args: arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := restore(cmd.Context(), s, args[0])
			if err != nil {
				return err
			}
			if s.json {
				fmt.Fprintln(cmd.ErrOrStderr(), forgottenLine)
				return printJSON(cmd.OutOrStdout(), report)
			}
			return s.printRestore(cmd.OutOrStdout(), report)
		},
	}
	s.addJSONFlag(cmd)
	return cmd
}

func restore(ctx context.Context, s *settings, path string) (api.Restore, error) {
	cfg, err := s.load()
	if err != nil {
		return api.Restore{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return api.Restore{}, fmt.Errorf("cannot read the backup: %w", err)
	}
	defer file.Close()
	var report api.Restore
	err = withDataDirs([]config.Config{cfg}, func() (err error) {
		report, err = host.Restore(ctx, cfg, host.RestoreOptions{Logger: quietLogger()}, file)
		return err
	})
	return report, err
}

const forgottenLine = "Idempotency keys admitted after the backup are forgotten, with their runs: a repeat of such a request runs again."

func (s *settings) printRestore(out io.Writer, r api.Restore) error {
	var b strings.Builder
	fmt.Fprintf(&b, "restored the backup of %s\n%s\n", localTime(r.Backup.TakenAt), forgottenLine)
	b.WriteString("Deletions of runs and threads, and revocations, that came after the backup are undone: make them again.\n")
	fmt.Fprintf(&b, "in force: seals %d, shreds %d\n", r.Seals, r.Shreds)
	if r.Replaced != "" {
		fmt.Fprintf(&b, "the ledger from before is kept in %s\n", printable(r.Replaced))
	}
	if r.Unread != "" {
		fmt.Fprintf(&b, "it could not all be read, so check that every seal and shred is in force: %s\n", oneLine(r.Unread))
	}
	if r.Secrets > 0 {
		fmt.Fprintf(&b, "secrets that were set or deleted since the backup, and stay so: %d\n", r.Secrets)
	}
	if !r.VaultKept {
		b.WriteString("Secrets are as the backup has them: delete or replace again any that were withdrawn since.\n")
	}
	if r.Deliveries > 0 {
		fmt.Fprintf(&b, "pending deliveries, which are sent under the keys that they had, perhaps again: %d\n", r.Deliveries)
	}
	listRuns(&b, "damaged, and will not go on", r.Damaged)
	listRuns(&b, "unknown, since they write and may have gone on after the backup", r.Unknown)
	if len(r.Unknown) > 0 {
		fmt.Fprintf(&b, "Find out what each did, then: %s\n", s.command("runs", "resolve", "RUN", "--tenant", "TENANT"))
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func listRuns(b *strings.Builder, heading string, runs []api.RestoredRun) {
	if len(runs) > 0 {
		fmt.Fprintf(b, "runs that are %s: %d\n", heading, len(runs))
	}
	for _, run := range runs {
		fmt.Fprintf(b, "  %s  tenant %s, agent %s\n", run.ID, run.Tenant, run.Agent)
	}
}
