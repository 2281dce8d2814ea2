package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/setup"
	"github.com/holdfast/holdfast/host/config"
)

// conform runs the core profiles against this binary, with the ledger mounted.
// It leaves p.Conformance nil if the filter picks none of their scenarios.
func (c *pluginCheck) conform(cmd *cobra.Command, file string, p *checkedPlugin) error {
	opts, err := c.conformOptions(cmd, file, p)
	if err != nil {
		return fmt.Errorf("%w: %w", conformance.ErrUnjudged, err)
	}
	report, err := conformance.Run(cmd.Context(), opts)
	if errors.Is(err, conformance.ErrOptions) && c.Filter != "" {
		return nil
	}
	p.Conformance = &report
	if err != nil {
		return fmt.Errorf("%w: %w", conformance.ErrUnjudged, err)
	}
	fmt.Fprint(c.out, "\n", report.Summary())

	inconclusive := report.Count(conformance.Inconclusive)
	switch {
	case p.Volatile:
		fmt.Fprintln(c.out, "The ledger is volatile, so restarts, crashes and the search of its storage for secrets were left out.")
	case p.Postgres:
		fmt.Fprintln(c.out, "The ledger's disk is PostgreSQL's, so power cuts and disk errors were left out.")
		inconclusive -= countDiskless(report)
	case inconclusive > 0:
		fmt.Fprintln(c.out, "The ledger was not fully tested. Power cuts, which alone show a missing sync, need FUSE on Linux; "+
			"and the search for secrets needs files that are neither compressed nor encrypted.")
	}
	switch {
	case report.Count(conformance.Failed) > 0:
		return errors.New("it keeps the key-value contract, but a host that mounts it does not conform; " +
			"if it fails after power cuts or disk errors, check that it syncs each file and its directory before it answers")
	case report.Count(conformance.KitError) > 0:
		return fmt.Errorf("%w, through a fault of the kit", conformance.ErrUnjudged)
	case inconclusive > 0 && !p.Volatile && !c.allowPartial && file != "":
		return fmt.Errorf("%w %d scenarios; --allow-partial accepts that", conformance.ErrUnjudged, inconclusive)
	}
	return nil
}

func (c *pluginCheck) conformOptions(cmd *cobra.Command, file string, p *checkedPlugin) (conformance.Options, error) {
	executable, err := os.Executable()
	if err != nil {
		return conformance.Options{}, err
	}
	var schemas conformSchemas
	opts := conformance.Options{
		Command: []string{executable, "serve"},
		Prepare: func(s setup.Setup, dir string) ([]string, error) {
			args, err := writeConformConfig(s, dir)
			if err != nil {
				return nil, err
			}
			var urlFile string
			if p.Postgres {
				if urlFile, err = schemas.writeURL(s, dir); err != nil {
					return nil, err
				}
			}
			head, tables, err := c.ledgerSettings(file, p, urlFile)
			if err != nil {
				return nil, err
			}
			path := args[len(args)-1]
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			return args, os.WriteFile(path, slices.Concat(head, text, tables), 0o600)
		},
		Product: "Holdfast with the ledger " + p.Name, Claims: conformance.Claims(),
		Filter: c.Filter, Seed: c.seed, NoRestarts: p.Volatile,
		Progress: printScenarios(c.out),
		Repeat: func(seed uint64, filter string) []string {
			words := []string{os.Args[0], "plugin", "test", cmp.Or(file, p.Name), "--plugin", "ledger/" + p.Name}
			for _, flag := range []string{"config", "plugin-config", "postgres-env"} {
				if f := cmd.Flag(flag); f.Changed {
					words = append(words, "--"+flag, f.Value.String())
				}
			}
			return append(words, "--seed", strconv.FormatUint(seed, 10), "--run", filter)
		},
	}
	if p.Postgres {
		if schemas, err = newConformSchemas(c.DatabaseURL); err == nil {
			err = schemas.usePsql(&opts)
		}
	}
	return opts, err
}

// countDiskless counts the scenarios that were not judged for want of the simulated disk.
func countDiskless(report conformance.Report) (n int) {
	for _, s := range report.Scenarios {
		if s.Status == conformance.Inconclusive && strings.HasPrefix(s.Message, "there is no simulated disk") {
			n++
		}
	}
	return n
}

// ledgerSettings returns the TOML that mounts the ledger: what must go before a
// config's tables, and what may go after them.
func (c *pluginCheck) ledgerSettings(file string, p *checkedPlugin, urlFile string) (head, tables []byte, err error) {
	var top struct {
		CacheDir string `toml:"cache_dir,omitempty"`
	}
	var rest struct {
		Ledger config.Ledger `toml:"ledger"`
		Limits struct {
			File   config.Size `toml:"plugin_file"`
			Memory config.Size `toml:"plugin_memory"`
			Call   string      `toml:"plugin_call"`
		} `toml:"limits"`
	}
	rest.Limits.File, rest.Limits.Memory, rest.Limits.Call = c.Limits.PluginFile, c.Limits.PluginMemory, c.Limits.PluginCall.String()
	rest.Ledger.Source, rest.Ledger.AllowVolatile, rest.Ledger.URLFile = p.Name, p.Volatile, urlFile
	// The config is in another directory, which relative paths would start from.
	if file != "" {
		rest.Ledger.Name = p.Name
		if rest.Ledger.Source, err = filepath.Abs(file); err != nil {
			return nil, nil, err
		}
	}
	if c.CacheDir != "" {
		if top.CacheDir, err = filepath.Abs(c.CacheDir); err != nil {
			return nil, nil, err
		}
	}
	if err := json.Unmarshal([]byte(cmp.Or(p.Config, "{}")), &rest.Ledger.Config); err != nil {
		return nil, nil, err
	}
	if head, err = toml.Marshal(top); err != nil {
		return nil, nil, err
	}
	tables, err = toml.Marshal(rest)
	return head, tables, err
}
