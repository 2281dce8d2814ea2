package main

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
)

type logFlags struct{ format, level string }

func (f *logFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "log-format", "text", "log in this `FORMAT`: text or json")
	cmd.Flags().StringVar(&f.level, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
}

func (f *logFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, errors.New("--log-level must be debug, info, warn or error")
	}
	switch f.format {
	case "text":
		return newLogger(level), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})), nil
	}
	return nil, errors.New("--log-format must be text or json")
}

// A loggedError is in the log already, so that standard error stays all JSON.
type loggedError struct{ error }

func (e loggedError) Unwrap() error { return e.error }

// An httpErrors takes net/http's own log, which may quote a client. It drops
// lines until it has the host's logger, since nothing could mask them before.
type httpErrors struct{ log atomic.Pointer[slog.Logger] }

func (e *httpErrors) Write(line []byte) (int, error) {
	if log := e.log.Load(); log != nil {
		log.Warn("the HTTP server met an error", "error", strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
