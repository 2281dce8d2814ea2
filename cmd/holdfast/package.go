package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/cmd/holdfast/internal/pack"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/internal/netaddr"
)

// A packaging is what the package command was asked for.
type packaging struct {
	app, url, dir, connectionID string
	check, offline              bool
}

func newPackageCommand(s *settings) *cobra.Command {
	var p packaging
	cmd := &cobra.Command{
		Use:   "package",
		Short: "Build a ChatGPT plugin folder for one agent",
		Long:  "Build a ChatGPT plugin folder from an [apps.NAME] table of the config, or from what a server publishes.",
		Example: `  holdfast package --app clerk --offline
  holdfast package --url https://agents.example.com/chatgpt/clerk --dir clerk-plugin`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(notEmpty(cmd, "app", "dir", "connection-id"), p.checkFlags()); err != nil {
				return err
			}
			cfg, err := s.load()
			if err != nil {
				return err
			}
			readiness, err := p.build(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if s.json {
				return printJSON(cmd.OutOrStdout(), readiness)
			}
			p.report(cmd.OutOrStdout(), readiness)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&p.app, "app", "", "the config's `APP` (default: its only one)")
	flags.StringVar(&p.url, "url", "", "package what the server publishes for the MCP endpoint at this `URL`")
	flags.StringVar(&p.dir, "dir", "", "the `DIR` to make, which must not exist (default: the app's name)")
	flags.StringVar(&p.connectionID, "connection-id", "", "the `ID` that ChatGPT gave the endpoint when it was registered")
	flags.BoolVar(&p.check, "check", false, "check everything, and write no folder")
	flags.BoolVar(&p.offline, "offline", false, "use the config alone, and contact no server")
	s.addJSONFlag(cmd)
	return cmd
}

var connectionIDForm = regexp.MustCompile(`^(plugin_)?asdk_app_[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

func (p *packaging) checkFlags() error {
	switch err := netaddr.CheckPublicURL(p.url); {
	case p.connectionID != "" && !connectionIDForm.MatchString(p.connectionID):
		return errors.New("--connection-id must be asdk_app_ or plugin_asdk_app_, then letters and digits; copy it from the app's page in ChatGPT")
	case p.url == "":
	case p.offline:
		return errors.New("--offline needs a config in place of --url, since a server's metadata cannot be read offline")
	case p.app != "":
		return errors.New("--app chooses from the config, and --url from a server; give only one")
	case err != nil:
		return fmt.Errorf("--url %w", err)
	}
	return nil
}

func (p *packaging) build(ctx context.Context, cfg config.Config) (none pack.Readiness, _ error) {
	source, err := p.source(ctx, cfg)
	if err != nil {
		return none, err
	}
	app := source.App
	// A check is about the folder only if it names one.
	if p.dir != "" || !p.check {
		p.dir = cmp.Or(p.dir, app.Name)
		if err := pack.CheckFree(p.dir); err != nil {
			return none, err
		}
	}
	rendered, err := host.Render(ctx, cfg,
		config.Plugin{Source: "chatgpt", Config: map[string]any{"app": app, "connection_id": p.connectionID}},
		abi.Render{Bindings: []abi.Binding{{Name: app.Name, Agent: abi.Agent{Name: app.Agent, Description: app.Description}, Server: abi.Server{URL: source.Endpoint}}}})
	if err != nil {
		return none, err
	}
	readiness := source.Readiness(!p.offline, p.connectionID != "")
	var text strings.Builder
	if err := printJSON(&text, readiness); err != nil || p.check {
		return readiness, err
	}
	if err := pack.Write(p.dir, append(rendered.Files, abi.ClientFile{Path: pack.ReadinessFile, Text: text.String()})); err != nil {
		return none, exitError{exitFailed, fmt.Errorf("nothing was written: %w", err)}
	}
	return readiness, nil
}

// source returns one that has an app.
func (p *packaging) source(ctx context.Context, cfg config.Config) (source pack.Source, err error) {
	if p.url == "" {
		if source, err = pack.FromConfig(cfg, p.app); err != nil || p.offline {
			return source, err
		}
	}
	published, err := pack.Probe(ctx, cmp.Or(p.url, source.Endpoint))
	switch {
	case err != nil:
	case p.url == "":
		err = source.Within(published)
	case published.App == nil:
		err = errors.New("the server publishes no app for this endpoint; give an app's, which ends in /chatgpt/AGENT by default, or add an [apps.NAME] table to its config")
	default:
		source = published
	}
	if err != nil {
		return source, exitError{exitFailed, err}
	}
	return source, nil
}

func (p *packaging) report(out io.Writer, r pack.Readiness) {
	done := "Wrote " + oneLine(p.dir) + ", the plugin"
	if p.check {
		done = "Wrote nothing, and checked the plugin"
	}
	fmt.Fprintf(out, "%s %s for %s.\n\nNot executed:\n", done, r.App, r.Endpoint)
	for _, check := range r.NotExecuted {
		fmt.Fprintf(out, "  %s: %s\n", check.Name, check.Detail)
	}
}
