package main

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/private"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

const (
	defaultConfigFile = "holdfast.toml"
	defaultTenant     = "default"
	// defaultToken names the token of a config that has none.
	defaultToken = "default"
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

// load reads the config, and says where from.
func (s *settings) load() (cfg config.Config, source string, err error) {
	source = s.configFile
	if source == "" {
		source = defaultConfigFile
		if _, err := os.Lstat(source); errors.Is(err, fs.ErrNotExist) {
			return withDefaultToken(config.Default()), "built in", nil
		}
	}
	cfg, err = config.Load(source)
	return withDefaultToken(cfg), source, err
}

// withDefaultToken is applied for every command, not only serve, so that each
// host masks the token and lets the runs that it started go on.
func withDefaultToken(cfg config.Config) config.Config {
	if len(cfg.Tokens) == 0 {
		cfg.Tokens = map[string]config.Token{defaultToken: {
			Secret: config.Secret{File: defaultTokenFile(cfg)}, Tenant: defaultTenant, Role: string(api.RoleAdmin),
		}}
	}
	return cfg
}

func defaultTokenFile(cfg config.Config) string { return filepath.Join(cfg.DataDir, "token") }

func usesDefaultToken(cfg config.Config) bool {
	return cfg.Tokens[defaultToken].File == defaultTokenFile(cfg)
}

// makeDefaultToken makes the token unless it is there.
func makeDefaultToken(cfg config.Config) error {
	if _, err := cfg.Tokens[defaultToken].Read(); err == nil {
		return nil
	}
	return private.Keep(defaultTokenFile(cfg), []byte(rand.Text()+"\n"))
}

func newLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
