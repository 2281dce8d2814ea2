package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/cmd/holdfast/internal/project"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/internal/pluginentry"
)

func newSyncCommand(s *settings) *cobra.Command {
	var dir string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "sync CLIENT --dir DIR",
		Short: "Write the files that give Claude Code or Codex these agents",
		Long: `Write a client's agent files into a project, and keep them up to date.
CLIENT is claude, codex, or an adapter of the config that writes files.
A file that sync did not write, or that you have edited, is never replaced.`,
		Example: `  holdfast sync claude --dir .
  holdfast sync codex --dir . --url https://agents.example.com --dry-run`,
		Args: arguments("CLIENT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return errors.New("sync needs --dir to name the root of a project that exists")
			}
			report, err := s.sync(cmd.Context(), args[0], dir, dryRun)
			if err != nil {
				return err
			}
			if s.json {
				return printJSON(cmd.OutOrStdout(), report)
			}
			return report.print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the project's root `DIR`")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check and print the changes, and make none")
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

type syncReport struct {
	DryRun   bool              `json:"dry_run"`
	Files    []project.Change  `json:"files"`
	Bindings []project.Binding `json:"bindings"`
	// Unavailable gives the reason for each agent whose files were left as they are.
	Unavailable []unavailableAgent `json:"unavailable,omitempty"`
}

type unavailableAgent struct {
	Agent  string `json:"agent"`
	Reason string `json:"reason"`
}

func (s *settings) sync(ctx context.Context, client, dir string, dryRun bool) (report syncReport, err error) {
	cfg, err := s.load()
	if err != nil {
		return report, err
	}
	adapter, err := clientAdapter(cfg, client)
	if err != nil {
		return report, err
	}
	serverOf, err := s.servers(cfg, dir)
	if err != nil {
		return report, err
	}
	list, err := s.agentsFor(ctx, dir)
	if err != nil {
		return report, err
	}

	p, err := project.Open(ctx, dir, client)
	if err != nil {
		return report, exitError{exitFailed, err}
	}
	defer p.Close()
	report = syncReport{DryRun: dryRun, Bindings: p.Bindings(list, s.url == "" && cfg.Adapters["mcp"].ConfirmWrites)}
	var bindings []abi.Binding
	for _, b := range report.Bindings {
		bindings = append(bindings, abi.Binding{Name: b.Name, Agent: b.Agent, Server: serverOf(b)})
	}
	// No file may have the token for --url.
	cfg = withMasked(cfg, "holdfast.client-token", config.Secret{Env: tokenEnv})
	rendered, err := host.Render(ctx, cfg, adapter, abi.Render{Bindings: bindings})
	if err != nil {
		return report, err
	}
	plan, err := p.Plan(report.Bindings, rendered.Files)
	if err != nil {
		return report, exitError{exitFailed, fmt.Errorf("nothing was changed:\n%w", err)}
	}
	if !dryRun {
		if err := p.Apply(plan); err != nil {
			return report, exitError{exitFailed, err}
		}
	}
	report.Files = plan.Changes
	for _, a := range list.Agents {
		if a.Unavailable != "" {
			report.Unavailable = append(report.Unavailable, unavailableAgent{a.Name, a.Unavailable})
		}
	}
	return report, nil
}

// agentsFor asks the host that a client in dir would reach. One that it opens runs nothing.
func (s *settings) agentsFor(ctx context.Context, dir string) (list api.AgentList, err error) {
	scratch, err := os.MkdirTemp("", "holdfast-sync-")
	if err != nil {
		return list, err
	}
	defer os.RemoveAll(scratch)
	err = s.withLink(true, func(l *link) error {
		l.opts.ListTools = true // a policy has its tools' schemas in it
		if s.source() == "" {
			l.cfg = config.Default()
			l.cfg.DataDir = filepath.Join(dir, l.cfg.DataDir)
			l.cfg = withDefaultToken(l.cfg)
		}
		// There is nothing to read, and a new root key should not lie among files that are about to be committed.
		// A ledger that is not stock may keep its records elsewhere.
		if _, err := os.Lstat(l.cfg.DataDir); errors.Is(err, fs.ErrNotExist) && !pluginentry.IsModule(l.cfg.Ledger.Source) {
			l.cfg.DataDir = scratch
		}
		return l.call(ctx, get("/v1/agents?remote=true"), &list)
	})
	if err == nil && list.Agents == nil {
		err = errors.New("the reply has no list of agents, so it is not from a Holdfast server; check --url")
	}
	return list, err
}

func clientAdapter(cfg config.Config, client string) (config.Plugin, error) {
	if a, ok := cfg.Adapters[client]; ok {
		return a.Plugin, nil
	}
	if client != "claude" && client != "codex" {
		return config.Plugin{}, fmt.Errorf("there is no client %q; name claude, codex, or an entry of the config's [adapters]", client)
	}
	return config.Plugin{Source: client}, nil
}

func (r syncReport) print(out io.Writer) error {
	var text string
	for _, c := range r.Files {
		if c.Action == project.Unchanged {
			continue
		}
		text += fmt.Sprintf("%-6s  %s", c.Action, oneLine(c.Path))
		if c.Section {
			text += " (holdfast's section)"
		}
		text += "\n"
	}
	switch {
	case text == "":
		text = "No file needs a change.\n"
	case r.DryRun:
		text += "This was a dry run, so nothing was changed.\n"
	}
	for _, b := range r.Bindings {
		if b.Agent.Draining {
			text += fmt.Sprintf("%s only collects earlier runs of %s. Sync again when it has, to remove it.\n", b.Name, oneLine(b.Agent.Name))
		}
	}
	for _, a := range r.Unavailable {
		text += fmt.Sprintf("%s is unavailable, so it was not synced: %s\n", oneLine(a.Agent), oneLine(a.Reason))
	}
	_, err := io.WriteString(out, text)
	return err
}
