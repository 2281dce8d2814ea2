package plugintest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/schema"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

// choosePlugins returns the plugins that cases may be for, and those to test.
func (r *runner) choosePlugins() (candidates, chosen []abi.PluginInfo, err error) {
	all := r.module.Plugins()
	candidates = slices.DeleteFunc(slices.Clone(all), func(p abi.PluginInfo) bool { return worlds[p.Kind] == nil })
	if r.file == "" {
		if candidates = pick(all, r.Module); candidates == nil {
			return nil, nil, fmt.Errorf("%q is neither a .wasm file nor a stock plugin; those are %s", r.Module, list(all))
		}
	}
	switch chosen = pick(candidates, r.Plugin); {
	case len(candidates) == 0:
		return nil, nil, fmt.Errorf("the module holds no adapter, provider or ledger, only %s", list(all))
	case len(chosen) == 0:
		return nil, nil, fmt.Errorf("there is no plugin %q to test; choose from %s", r.Plugin, list(candidates))
	case len(chosen) > 1 && r.Config != "":
		return nil, nil, fmt.Errorf("a config is for one plugin; choose from %s", list(chosen))
	}
	return candidates, chosen, nil
}

// pick returns the plugins that NAME or KIND/NAME stands for, or all for "".
func pick(plugins []abi.PluginInfo, name string) (picked []abi.PluginInfo) {
	for _, p := range plugins {
		if name == "" || name == p.Name || name == nameOf(p) {
			picked = append(picked, p)
		}
	}
	return picked
}

func nameOf(p abi.PluginInfo) string { return string(p.Kind) + "/" + p.Name }

func list(plugins []abi.PluginInfo) string {
	names := make([]string, len(plugins))
	for i, p := range plugins {
		names[i] = nameOf(p)
	}
	return strings.Join(names, ", ")
}

func (r *runner) databaseOf(s *subject.Subject) (*postgres.Target, error) {
	switch {
	case s.Info.Kind != abi.KindLedger || !s.Has(abi.FeaturePostgres):
		return nil, nil
	case r.DatabaseURL == "":
		return nil, errors.New("it needs a PostgreSQL database to make scratch schemas in; put the URL in a variable, and name that with --postgres-env")
	}
	return postgres.Parse(r.DatabaseURL)
}

func (r *runner) configOf(info abi.PluginInfo) (string, error) {
	config := r.Config
	if config == "" {
		config = subject.Example(info.ConfigSchema)
	} else if err := jsonin.Check("the config", []byte(config), r.Limits.JSONDepth); err != nil {
		return "", err
	}
	empty := strings.Join(strings.Fields(config), "") == "{}"
	if info.ConfigSchema == "" && !empty {
		return "", errors.New("it takes no config")
	}
	// A broken schema is for the contract to report.
	if compiled, err := schema.Compile(info.ConfigSchema); err == nil {
		if err := compiled.Check(config); err != nil && r.Config != "" {
			return "", fmt.Errorf("the config does not fit its schema: %w", err)
		} else if err != nil {
			return "", fmt.Errorf("the config %s, made from its schema, does not fit (%w); "+
				`give one with --plugin-config, or put one in the schema's "examples"`, config, err)
		}
	}
	if empty {
		return "", nil // as from a host
	}
	return config, nil
}
