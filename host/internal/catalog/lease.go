package catalog

import (
	"fmt"
	"maps"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/effect"
)

// Resources lists all that a call of a tool, or of a plan's model if tool is empty, may lease.
func (c *Catalog) Resources(plan *Plan, tool string) (all []api.Resource) {
	secret := c.Tools[tool].Secret
	if tool == "" {
		secret = c.Providers[plan.Policy.Provider].Endpoint.Secret
	}
	if secret != "" {
		all = append(all, api.SecretResource(secret))
	}
	for _, r := range c.Tools[tool].Leases {
		if all = append(all, r); c.SecretBehind(r) != "" {
			all = append(all, c.SecretBehind(r))
		}
	}
	return all
}

// SecretBehind is empty unless the resource is a service that has a secret.
func (c *Catalog) SecretBehind(r api.Resource) api.Resource {
	if name, isService := serviceOf(r); isService && c.Config.Services[name].Secret != "" {
		return api.SecretResource(c.Config.Services[name].Secret)
	}
	return ""
}

// Reach returns what a resource gives a caller at this moment.
func (c *Catalog) Reach(by api.Caller, r api.Resource) (effect.Reach, error) {
	if err := CheckResource(&c.Config, r); err != nil {
		return effect.Reach{}, err
	}
	if name, isService := serviceOf(r); isService {
		credential, err := c.Credential(by, c.Config.Services[name].Secret)
		return effect.Reach{Service: c.Services[name].With(credential)}, err
	}
	name, _ := secretOf(r)
	fields, err := c.Secret(by, name)
	return effect.Reach{Fields: maps.Clone(fields)}, err
}

// CheckResource returns an error unless the config has a resource.
func CheckResource(cfg *config.Config, r api.Resource) error {
	var found bool
	if name, isService := serviceOf(r); isService {
		_, found = cfg.Services[name]
	} else if name, isSecret := secretOf(r); isSecret {
		_, found = cfg.Secrets[name]
	}
	if !found {
		return fmt.Errorf("%q is not in the config, where [secrets.NAME] gives secret:NAME, and [services.NAME] service:NAME", r)
	}
	return nil
}

func serviceOf(r api.Resource) (name string, ok bool) {
	return strings.CutPrefix(string(r), string(api.ServiceResource("")))
}

func secretOf(r api.Resource) (name string, ok bool) {
	return strings.CutPrefix(string(r), string(api.SecretResource("")))
}
