package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/config"
)

const (
	defaultConfigFile = "holdfast.toml"
	defaultTenant     = "default"
	// defaultToken names the token of a config that has none.
	defaultToken = "default"
	// tokenEnv is where commands, and the clients that sync sets up, find the token for --url.
	tokenEnv = "HOLDFAST_TOKEN"
)

// settings are the flags that commands share.
type settings struct {
	configFile string
	url        string
	tenant     string
	json       bool
}

// addHostFlags is for commands that act on a host.
func (s *settings) addHostFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&s.url, "url", "", "use the server at `URL`, with the token in HOLDFAST_TOKEN")
	cmd.PersistentFlags().StringVar(&s.tenant, "tenant", "", "act as admin of this `TENANT`, unless --url is given (default \"default\")")
}

// addJSONFlag is for commands that print data.
func (s *settings) addJSONFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().BoolVar(&s.json, "json", false, "print JSON")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command spells out another command, for the same host as this one, as a shell takes it.
func (s *settings) command(args ...string) string {
	words := append([]string{"holdfast"}, args...)
	for _, flag := range [][]string{{"--config", s.configFile}, {"--url", s.url}, {"--tenant", s.tenant}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return printable(strings.Join(words, " "))
}

// source returns the path of the config file, or "" for the built-in config.
func (s *settings) source() string {
	if s.configFile != "" {
		return s.configFile
	}
	if _, err := os.Lstat(defaultConfigFile); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return defaultConfigFile
}

func (s *settings) load() (config.Config, error) {
	source := s.source()
	if source == "" {
		return withDefaultToken(config.Default()), nil
	}
	cfg, err := config.Load(source)
	return withDefaultToken(cfg), err
}

// withMasked makes a value one of a config's secrets, so that it is masked like them.
func withMasked(cfg config.Config, name string, value config.Secret) config.Config {
	secrets := map[string]config.Secret{name: value}
	maps.Copy(secrets, cfg.Secrets)
	cfg.Secrets = secrets
	return cfg
}

func newLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// quietLogger is for the host of any command but serve.
func quietLogger() *slog.Logger { return newLogger(slog.LevelWarn) }
