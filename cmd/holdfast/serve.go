package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
)

func newServeCommand(s *settings) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and MCP",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, _, err := s.load()
			if err != nil {
				return err
			}
			if listen != "" {
				cfg.Listen = listen
			}
			if err := checkTokens(cfg); err != nil {
				return err
			}
			l, err := claimAlone(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			log := newLogger(slog.LevelInfo)
			err = serve(cmd.Context(), l, log)
			if closeErr := l.close(); closeErr != nil {
				log.Warn("the host did not close cleanly", "error", closeErr)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDRESS` to listen on, in place of the config's")
	return cmd
}

func serve(ctx context.Context, l *localHost, log *slog.Logger) error {
	// The port comes first, so that a start which must fail resumes no run.
	listener, err := net.Listen("tcp", l.cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; set another address with listen in the config", err)
	}
	defer listener.Close()
	if usesDefaultToken(l.cfg) {
		if err := makeDefaultToken(l.cfg); err != nil {
			return fmt.Errorf("cannot save the access token: %w", err)
		}
		log.Info("the config has no tokens, so one is kept in a file", "file", defaultTokenFile(l.cfg))
	}
	if err := l.open(ctx, host.Options{Logger: log}); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	stopped := l.serve(listener, l.host.Handler(), log)
	log.Info("serving", "url", "http://"+listener.Addr().String(), "data_dir", l.cfg.DataDir)
	select {
	case err := <-stopped:
		return exitError{exitFailed, err}
	case <-ctx.Done():
		log.Info("shutting down")
		return nil
	}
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

// checkTokens is for a server, which would lock out the owner of a token that it cannot read.
func checkTokens(cfg config.Config) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(cfg.Tokens)) {
		if _, err := cfg.Tokens[name].Read(); err != nil && (name != defaultToken || !usesDefaultToken(cfg)) {
			errs = append(errs, fmt.Errorf("tokens.%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}
