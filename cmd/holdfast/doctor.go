package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/retire"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// A finding is the result of one of the doctor's checks.
type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func newDoctorCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, plugins, ledger, seals and tool servers",
		Long: `Check the config, plugins, ledger, seals and tool servers. Each tool server is
started, asked for its tools, and stopped. No model or tool is called.`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var d diagnosis
			d.examine(cmd.Context(), s)
			if err := d.print(cmd.OutOrStdout(), s.json); err != nil {
				return err
			}
			return d.firstProblem
		},
	}
	s.addJSONFlag(cmd)
	return cmd
}

type diagnosis struct {
	findings     []finding
	firstProblem error
}

// note records a check, and reports whether it passed.
func (d *diagnosis) note(check string, err error, format string, args ...any) bool {
	f := finding{Check: check, OK: err == nil, Detail: fmt.Sprintf(format, args...)}
	if err != nil {
		f.Detail, d.firstProblem = err.Error(), cmp.Or(d.firstProblem, err)
	}
	d.findings = append(d.findings, f)
	return f.OK
}

func (d *diagnosis) examine(ctx context.Context, s *settings) {
	cfg, err := s.load()
	if !d.note("config", err, "%s: agents %d, providers %d, tools %d", cmp.Or(s.source(), "built in"), len(cfg.Agents), len(cfg.Providers), len(cfg.Tools)) {
		return
	}
	d.note("tokens", checkTokens(cfg), "%d", len(cfg.Tokens))
	if cfg.TLS != (config.TLS{}) {
		d.note("tls", new(certificate).load(cfg.TLS, quietLogger()), "%s goes with its key", cfg.TLS.CertFile)
	}
	if cfg.Retirement != nil {
		open, err := retire.Pending(cfg)
		d.note("retire", err, "open requests %d", open)
	}

	storage := "the ledger and seals in " + cfg.DataDir
	if _, remote := cfg.Ledger.DatabaseURL(); remote {
		storage = "the ledger in PostgreSQL and the seals in " + cfg.DataDir
	}
	opens := false
	_ = s.withLink(true, func(l *link) error { // the config has loaded, and problems are noted
		counter := &errorCounter{Handler: l.opts.Logger.Handler()}
		l.opts.Logger = slog.New(counter)
		err := l.call(ctx, get("/healthz"), &struct{}{})
		if err == nil && l.own == nil {
			opens = d.examineBesideServer(ctx, l, storage)
		} else if opens = d.note("host", err, "the plugins load, and %s are sound", storage); !opens {
			return nil
		}
		if n := counter.errors.Load(); n > 0 {
			d.note("records", exitError{exitFailed, fmt.Errorf("errors were logged while the ledger was read: %d", n)}, "")
		}
		for _, state := range []api.State{api.Unknown, api.Paused, api.Waiting} {
			var page api.RunPage
			err := l.call(ctx, get("/v1/runs?limit=1&state="+string(state)), &page)
			if err != nil || len(page.Runs) > 0 {
				d.note("runs", err, "some are %s; see `holdfast runs list --state %[1]s`", state)
			}
		}
		return nil
	})
	// With the link closed, a tool server that is slow to start does not hold up the data directory.
	if opens {
		d.examineToolServers(ctx, cfg)
	}
}

// examineBesideServer checks this config's plugins, which may not be the running host's.
func (d *diagnosis) examineBesideServer(ctx context.Context, l *link, storage string) bool {
	plugins, err := l.plugins(ctx, get(pluginsPath))
	if err == nil {
		err = withScratchHost(ctx, withoutLoaded(l.cfg, plugins), l.opts, func(*host.Host) error { return nil })
	}
	return d.note("host", err, "the plugins load, and a running host has %s open", storage)
}

// withoutLoaded leaves out the entries that name a plugin which only the running host has.
func withoutLoaded(cfg config.Config, plugins []api.Plugin) config.Config {
	cfg = cfg.WithDefaults()
	for _, p := range plugins {
		if p.Source != api.SourceLoaded {
			continue
		}
		maps.DeleteFunc(cfg.Providers, func(_ string, e config.Provider) bool { return p.Kind == "provider" && e.Source == p.Name })
		maps.DeleteFunc(cfg.Adapters, func(_ string, e config.Adapter) bool { return p.Kind == "adapter" && e.Source == p.Name })
	}
	cfg.Agents = nil
	return cfg
}

// withScratchHost opens a host on scratch storage. The real data directory may come
// free at any moment, and is then for the command that holds its server lock.
func withScratchHost(ctx context.Context, cfg config.Config, opts host.Options, f func(*host.Host) error) (err error) {
	if cfg.DataDir, err = os.MkdirTemp("", "holdfast-doctor-"); err != nil {
		return err
	}
	defer os.RemoveAll(cfg.DataDir)
	cfg.Ledger = config.Ledger{Plugin: config.Plugin{Source: "memory"}, AllowVolatile: true}
	h, _, err := retire.Open(ctx, cfg, opts)
	if err != nil {
		return err
	}
	return errors.Join(f(h), h.Close(context.WithoutCancel(ctx)))
}

func (d *diagnosis) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(out, struct {
			OK     bool      `json:"ok"`
			Checks []finding `json:"checks"`
		}{d.firstProblem == nil, d.findings})
	}
	for _, f := range d.findings {
		mark := "ok  "
		if !f.OK {
			mark = "FAIL"
		}
		fmt.Fprintf(out, "%s  %-7s  %s\n", mark, f.Check, strings.ReplaceAll(printable(f.Detail), "\n", "\n               "))
	}
	return nil
}

// An errorCounter counts the errors that a host logs and goes on from, such as a damaged run.
type errorCounter struct {
	slog.Handler
	errors atomic.Int64
}

func (c *errorCounter) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelError {
		c.errors.Add(1)
	}
	return c.Handler.Handle(ctx, r)
}
