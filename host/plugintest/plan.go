package plugintest

import (
	"embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/holdfast/holdfast/abi"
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
