package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// A Binding picks one of a module's plugins and says what it is given.
type Binding struct {
	Kind abi.Kind
	// Name may be empty if the module has only one plugin of the kind.
	Name string
	// Config is a JSON object, or empty.
	Config string
	// Grant is for ledgers. It is ignored if the plugin does not ask for its capability.
	Grant *Grant
}

// Bind checks a binding and returns the plugin, ready for calls. No two
// bindings share an instance. One that is dropped needs no closing: its
// instances age out of the pool, or go with the module.
func (m *Module) Bind(b Binding) (*Plugin, error) {
	s := m.sandbox
	info, err := m.find(b.Kind, b.Name)
	if err != nil {
		return nil, s.errorf("plugin module %s %w", m.label, err)
	}
	p := &Plugin{module: m, info: info, config: b.Config, name: fmt.Sprintf("%s %s (%s)", info.Kind, info.Name, m.label)}
	p.family = fmt.Sprint(m.Digest(), " ", info.Kind, " ", info.Name)
	p.logger = s.opts.Logger.With("plugin", s.clean(p.name, maxErrorBytes))

	if err := checkConfig(info, b.Config); err != nil {
		return nil, s.errorf("%s: %w", p.name, err)
	}
	if p.grant, err = matchGrant(info, b.Grant); err != nil {
		return nil, s.errorf("%s: %w", p.name, err)
	}

	switch {
	case info.Kind != abi.KindLedger:
		p.pool = s.shared
	case p.grant != nil && p.grant.Capability == abi.CapFiles:
		p.pool = newPool(s.ctx, filesPolicy())
	case p.grant != nil:
		p.pool = newPool(s.ctx, ledgerPolicy())
	default:
		p.pool = newPool(s.ctx, volatilePolicy())
	}
	return p, nil
}

func (m *Module) find(kind abi.Kind, name string) (abi.PluginInfo, error) {
	var found []abi.PluginInfo
	var all []string
	for _, info := range m.program.plugins {
		all = append(all, string(info.Kind)+" "+info.Name)
		if info.Kind == kind && (name == "" || name == info.Name) {
			found = append(found, info)
		}
	}
	holds := strings.Join(all, ", ")
	switch len(found) {
	case 0:
		return abi.PluginInfo{}, fmt.Errorf("has no %s; it holds: %s", strings.TrimSpace(string(kind)+" "+name), holds)
	case 1:
		return found[0], nil
	}
	return abi.PluginInfo{}, fmt.Errorf("has more than one %s, so name one; it holds: %s", kind, holds)
}

func checkConfig(info abi.PluginInfo, config string) error {
	config = cmp.Or(config, "{}")
	var settings map[string]json.RawMessage
	if json.Unmarshal([]byte(config), &settings) != nil || settings == nil {
		return errors.New("its config must be a JSON object")
	}
	if info.ConfigSchema == "" {
		if len(settings) > 0 {
			return errors.New("it takes no config; remove the settings")
		}
		return nil
	}
	compiled, err := schema.Compile(info.ConfigSchema)
	if err != nil {
		return fmt.Errorf("its config schema is broken: %w", err)
	}
	if err := compiled.Check(config); err != nil {
		return fmt.Errorf("config: %w", err)
	}
	return nil
}

// matchGrant returns the grant that the plugin will use, if any.
func matchGrant(info abi.PluginInfo, grant *Grant) (*Grant, error) {
	if grant != nil && (info.Kind != abi.KindLedger || !slices.Contains(info.Capabilities, grant.Capability)) {
		grant = nil
	}
	for _, c := range info.Capabilities {
		if c != abi.CapLog && (grant == nil || grant.Capability != c) {
			return nil, refusal(c)
		}
	}
	return grant, nil
}
