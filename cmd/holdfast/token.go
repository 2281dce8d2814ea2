package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/private"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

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

// provideToken makes the default token, if the config needs that and it is not there.
func provideToken(cfg config.Config, log *slog.Logger) error {
	if !usesDefaultToken(cfg) {
		return nil
	}
	if text, err := os.ReadFile(defaultTokenFile(cfg)); errors.Is(err, os.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		if err := private.Keep(defaultTokenFile(cfg), []byte(rand.Text()+"\n")); err != nil {
			return fmt.Errorf("cannot save the access token: %w", err)
		}
	} else if _, err := cfg.Tokens[defaultToken].Read(); err != nil {
		// To replace it would lock out all who have it.
		return fmt.Errorf("cannot read the access token: %w; or delete the file, and a new token is made", err)
	}
	log.Info("the config has no tokens, so one is kept in a file", "file", defaultTokenFile(cfg))
	return nil
}

// carryToken lets the clients of a config with no tokens keep the one that serve made.
func carryToken(from, to config.Config) error {
	if _, err := os.Lstat(defaultTokenFile(to)); err == nil || !usesDefaultToken(from) || !usesDefaultToken(to) {
		return nil
	}
	token, err := os.ReadFile(defaultTokenFile(from))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return private.Keep(defaultTokenFile(to), token)
}

// checkTokens is for a server, which would lock out the owner of a token that it cannot read.
func checkTokens(cfg config.Config) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(cfg.Tokens)) {
		value, err := cfg.Tokens[name].Read()
		if strings.ContainsAny(value, "\r\n") {
			errs = append(errs, fmt.Errorf("tokens.%s has several lines, which no header can carry: leave only the token", name))
		} else if err != nil && (name != defaultToken || !usesDefaultToken(cfg)) {
			errs = append(errs, fmt.Errorf("tokens.%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}
