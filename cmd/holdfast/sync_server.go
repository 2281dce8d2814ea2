package main

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/cmd/holdfast/internal/project"
	"github.com/holdfast/holdfast/host/config"
)

// servers returns how a client in dir reaches each binding, on the host that these settings name.
func (s *settings) servers(cfg config.Config, dir string) (func(project.Binding) abi.Server, error) {
	if s.url != "" {
		return func(b project.Binding) abi.Server {
			return abi.Server{URL: strings.TrimRight(s.url, "/") + "/mcp/" + segment(b.Agent.Name) + "?policy=" + url.QueryEscape(b.Policy), TokenEnv: tokenEnv}
		}, nil
	}
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	var flags []string
	// The client may start the command in any directory.
	file, err := filepath.Abs(cmp.Or(s.configFile, defaultConfigFile))
	if err != nil {
		return nil, err
	}
	if theirs := filepath.Join(dir, defaultConfigFile); exists(file) {
		flags = append(flags, "--config", file)
	} else if exists(theirs) {
		return nil, fmt.Errorf("there is no config here, and the project has one; add --config %s", theirs)
	}
	if s.tenant != "" {
		flags = append(flags, "--tenant", s.tenant)
	}
	env := hostVariables(cfg)
	return func(b project.Binding) abi.Server {
		return abi.Server{Command: append([]string{program, "mcp", "--agent", b.Agent.Name, "--policy", b.Policy}, flags...), Env: env}
	}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ownProgram prefers the bare name, which still works when the program has moved.
func ownProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if path, err := exec.LookPath("holdfast"); err == nil {
		found, foundErr := os.Stat(path)
		own, ownErr := os.Stat(self)
		if foundErr == nil && ownErr == nil && os.SameFile(found, own) {
			return "holdfast", nil
		}
	}
	return self, nil
}

// hostVariables names those that a host with this config may read.
func hostVariables(cfg config.Config) []string {
	names := []string{
		"HOLDFAST_KEY", "HOLDFAST_OLD_KEY", "XDG_CACHE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	}
	if source, ok := cfg.Ledger.DatabaseURL(); ok {
		// PostgreSQL's own fill in what the URL leaves out.
		names = append(names, source.Env, "PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE",
			"PGSERVICE", "PGSERVICEFILE", "PGSSLMODE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY")
	}
	for _, secret := range cfg.Secrets {
		names = append(names, secret.Env)
	}
	for _, token := range cfg.Tokens {
		names = append(names, token.Env)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
