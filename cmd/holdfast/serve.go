package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func newServeCommand(s *settings) *cobra.Command {
	var listen string
	var logging logFlags
	load := func() (config.Config, error) {
		// A file that has gone by the next reload is an error, and not a way to the built-in config.
		s.configFile = s.source()
		cfg, err := s.load()
		if err != nil {
			return cfg, err
		}
		cfg.Listen = cmp.Or(listen, cfg.Listen)
		return cfg, checkTokens(cfg)
	}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and MCP",
		Long:  "Serve the HTTP API and MCP. SIGHUP reloads the config, with its secrets, plugin files and certificate.",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := logging.logger()
			if err != nil {
				return err
			}
			if err = claimAndServe(cmd.Context(), load, log); err != nil && logging.format == "json" {
				log.Error("the host has stopped", "error", err)
				return loggedError{err}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDRESS` to listen on, in place of the config's")
	logging.add(cmd)
	return cmd
}

func claimAndServe(ctx context.Context, load func() (config.Config, error), log *slog.Logger) error {
	cfg, err := load()
	if err != nil {
		return err
	}
	cert := new(certificate)
	if cfg.TLS != (config.TLS{}) {
		if err := cert.load(cfg.TLS, log); err != nil {
			return err
		}
	}
	l, err := claimAlone(ctx, cfg)
	if err != nil {
		return err
	}
	err = serve(ctx, l, cert, load, log)
	if closeErr := l.close(); closeErr != nil {
		log.Warn("the host did not close cleanly", "error", closeErr)
	}
	return err
}

func serve(ctx context.Context, l *localHost, cert *certificate, load func() (config.Config, error), log *slog.Logger) error {
	// From the first, since a SIGHUP that nobody waits for ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	// The port comes first, so that a start which must fail resumes no run.
	listener, err := net.Listen("tcp", l.cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; set another address with listen in the config", err)
	}
	listener, url := cert.secure(listener, log)
	lobby := newLobby()
	stopped := l.serve(listener, lobby)
	if err = provideToken(l.cfg, log); err == nil {
		err = l.open(ctx, host.Options{Logger: log})
	}
	if err != nil {
		lobby.end(nil)
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	lobby.end(l.host.Handler())
	log = l.host.Logger()
	log.Info("serving", "url", url, "data_dir", l.cfg.DataDir)
	tendMemory()
	for {
		select {
		case err := <-stopped:
			return exitError{exitFailed, err}
		case <-ctx.Done():
			log.Info("shutting down")
			return nil
		case <-hangups:
			switch err := reload(ctx, l, cert, load, log); {
			case err == nil:
				log.Info("reloaded the config")
			case api.CodeOf(err) == api.CodeStorageFailed:
				log.Error("the new config may or may not take effect; reload it again when storage works", "error", err)
			default:
				log.Error("the config was not reloaded, and the old one still serves", "error", err)
			}
		}
	}
}

func reload(ctx context.Context, l *localHost, cert *certificate, load func() (config.Config, error), log *slog.Logger) error {
	cfg, err := load()
	if err != nil {
		// A certificate runs out, so its renewal must not depend on the rest of the config.
		cert.reload(cert.files, log)
		return err
	}
	cert.reload(cfg.TLS, log)
	// With the tokens taken out of the config, the server needs its own.
	if cfg.DataDir == l.cfg.DataDir {
		if err := provideToken(cfg, log); err != nil {
			return err
		}
	}
	return l.ceremony.Reload(ctx, l.withToken(cfg))
}

// claimAlone takes the data directory, waiting only for a holder that is starting, stopping or brief.
func claimAlone(ctx context.Context, cfg config.Config) (*localHost, error) {
	for deadline := time.Now().Add(time.Duration(cfg.Limits.ShutdownGrace)); ctx.Err() == nil; time.Sleep(retryPause) {
		if l, err := claimDataDir(cfg); l != nil || err != nil {
			return l, err
		}
		if addr, serving := readServerFile(cfg.DataDir); serving {
			return nil, fmt.Errorf("%s: %w (pid %d); stop that one, or set another data_dir", cfg.DataDir, host.ErrLocked, addr.PID)
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s: %w; stop that one, or set another data_dir", cfg.DataDir, host.ErrLocked)
		}
	}
	return nil, ctx.Err()
}
