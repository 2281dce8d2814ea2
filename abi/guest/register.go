package guest

import (
	"fmt"
)

// registered is what the module's exports serve. They take no receiver, so
// this has to be a package variable.
var registered []Plugin

// Register adds plugins to the module. Call it from an init function: a host
// never runs main. In a native build it has no effect beyond its checks.
//
// It panics if a plugin has no name, does not set exactly one of Adapter,
// Provider and Ledger, or repeats another's kind and name. The host reports the
// panic when it loads the module.
func Register(plugins ...Plugin) {
	for _, p := range plugins {
		if err := p.check(registered); err != nil {
			panic("guest.Register: " + err.Error())
		}
		registered = append(registered, p)
	}
}

func (p Plugin) check(others []Plugin) error {
	roles := 0
	for _, set := range []bool{p.Adapter != nil, p.Provider != nil, p.Ledger != nil} {
		if set {
			roles++
		}
	}
	if roles != 1 {
		return fmt.Errorf("plugin %q must set exactly one of Adapter, Provider and Ledger", p.Name)
	}
	if p.Name == "" {
		return fmt.Errorf("the %s has no Name", p.kind())
	}
	for _, other := range others {
		if other.Name == p.Name && other.kind() == p.kind() {
			return fmt.Errorf("there is already a plugin of kind %s named %q", p.kind(), p.Name)
		}
	}
	return nil
}
