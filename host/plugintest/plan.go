package plugintest

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/internal/schema"
	"github.com/holdfast/holdfast/host/plugintest/internal/adapter"
	"github.com/holdfast/holdfast/host/plugintest/internal/kv"
	"github.com/holdfast/holdfast/host/plugintest/internal/provider"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

//go:embed contracts
var contracts embed.FS

var worlds = map[abi.Kind]func(subject.Subject) script.World{
	abi.KindAdapter: adapter.New, abi.KindProvider: provider.New, abi.KindLedger: kv.New,
}

// A plan is one plugin and the scenarios that it is to go through.
type plan struct {
	subject subject.Subject
	parts   []part
}

type part struct {
	feature *script.Feature
	chosen  []*script.Scenario
}

func (p *plan) newWorld() script.World { return worlds[p.subject.Info.Kind](p.subject) }

// plan finds every mistake in the options and the cases before anything runs.
func (r *runner) plan() (plans []*plan, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrOptions, err)
		}
	}()
	filter, err := regexp.Compile(r.Filter)
	if err != nil {
		return nil, fmt.Errorf("the filter: %w", err)
	}
	candidates, chosen, err := r.choosePlugins()
	if err != nil {
		return nil, err
	}
	cases, err := r.readCases()
	if err != nil {
		return nil, err
	}
	for _, info := range chosen {
		p := &plan{subject: subject.Subject{Module: r.module, Info: info, Limits: r.Limits, Newer: &r.newer}}
		if p.subject.Config, err = r.configOf(info); err == nil {
			p.subject.Database, err = r.databaseOf(&p.subject)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", info.Kind, info.Name, err)
		}
		for _, name := range contractsOf(&p.subject) {
			contract, err := parse(contracts.ReadFile, "contracts/"+name+".feature")
			if err == nil {
				err = p.add(contract, filter, []abi.PluginInfo{info})
			}
			if err != nil {
				return nil, err
			}
		}
		for _, feature := range cases {
			if err := p.add(feature, filter, candidates); err != nil {
				return nil, err
			}
		}
		plans = append(plans, p)
	}
	return plans, nil
}

// contractsOf names the contracts that a plugin is held to. With http or lookup
// it speaks another protocol than the rest of its kind.
func contractsOf(s *subject.Subject) []string {
	names := []string{"plugin", string(s.Info.Kind)}
	switch s.Info.Kind {
	case abi.KindProvider:
		if s.Has(abi.FeatureLookup) {
			names[1] = string(abi.FeatureLookup)
		}
	case abi.KindAdapter:
		if s.Has(abi.FeatureHTTP) {
			names[1] = string(abi.FeatureHTTP)
		}
		for _, feature := range []abi.Feature{abi.FeatureDeliver, abi.FeatureRender} {
			if s.Has(feature) {
				names = append(names, string(feature))
			}
		}
	}
	return names
}

// add takes those of a feature's scenarios that are for the plan's plugin, of
// all the candidates.
func (p *plan) add(feature *script.Feature, filter *regexp.Regexp, candidates []abi.PluginInfo) error {
	steps, info := p.newWorld().Steps(), p.subject.Info
	added := part{feature: feature}
	for _, s := range feature.Scenarios {
		owners, err := ownersOf(s, candidates)
		if err != nil {
			return err
		}
		if len(pick(owners, nameOf(info))) == 0 {
			continue
		}
		if err := s.Check(steps); err != nil {
			return err
		}
		if filter.MatchString(s.Name) {
			added.chosen = append(added.chosen, s)
		}
	}
	if len(added.chosen) > 0 {
		p.parts = append(p.parts, added)
	}
	return nil
}

func ownersOf(s *script.Scenario, candidates []abi.PluginInfo) (owners []abi.PluginInfo, err error) {
	for _, tag := range s.Tags {
		if name, ok := strings.CutPrefix(tag, "@plugin:"); ok {
			picked := pick(candidates, name)
			if len(picked) != 1 {
				return nil, fmt.Errorf("%s: the tag %s must name one of %s", s.Source, tag, list(candidates))
			}
			owners = append(owners, picked...)
		}
	}
	switch {
	case owners != nil:
		return owners, nil
	case len(candidates) > 1:
		return nil, fmt.Errorf("%s: the module holds several plugins, so tag the scenario or its feature, as in @plugin:%s", s.Source, candidates[0].Name)
	}
	return candidates, nil
}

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

func (r *runner) readCases() (features []*script.Feature, err error) {
	paths := r.Cases
	if len(paths) == 0 && r.file != "" {
		paths = []string{filepath.Dir(r.file)}
	}
	for _, path := range paths {
		files, err := featureFiles(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the cases: %w", err)
		}
		if len(files) == 0 && len(r.Cases) > 0 {
			return nil, fmt.Errorf("there is no .feature file in %s", path)
		}
		for _, file := range files {
			feature, err := parse(os.ReadFile, file)
			if err != nil {
				return nil, err
			}
			features = append(features, feature)
		}
	}
	return features, nil
}

func featureFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		// Editors and archivers leave hidden files with the same ending.
		if name := entry.Name(); !entry.IsDir() && strings.EqualFold(filepath.Ext(name), ".feature") && name[0] != '.' {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, err
}

func parse(read func(string) ([]byte, error), name string) (*script.Feature, error) {
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	return script.Parse(name, text)
}
