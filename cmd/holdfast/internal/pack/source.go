// Package pack finds out what a ChatGPT plugin folder is to hold, says how far
// that was checked, and writes the folder.
package pack

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/config"
)

// A Source is an MCP endpoint, and what is known of it.
type Source struct {
	Endpoint string
	Issuers  []string
	Scopes   []string
	// App is nil if a server publishes none.
	App *config.App
}

// FromConfig describes the app of that name, or with none, the config's only one.
func FromConfig(cfg config.Config, name string) (Source, error) {
	names := slices.Sorted(maps.Keys(cfg.Apps))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	app, ok := cfg.Apps[name]
	switch {
	case len(names) == 0:
		return Source{}, errors.New("there is no config with an [apps.NAME] table; add one, or give a server's MCP endpoint with --url")
	case !ok:
		return Source{}, fmt.Errorf("choose one of the config's apps with --app: %s", strings.Join(names, ", "))
	}
	return Source{strings.TrimRight(cfg.PublicURL, "/") + app.Path(), []string{cfg.OAuth.Issuer}, cfg.OAuth.Scopes, &app}, nil
}

// Within returns an error if a config's source claims anything that the server does not publish.
func (s Source) Within(published Source) error {
	const remedy = "reload the server with this config, or use --url to package what it publishes"
	switch {
	case published.App == nil || published.App.Name != s.App.Name:
		return fmt.Errorf("the server does not publish the app %q; %s", s.App.Name, remedy)
	case !slices.Equal(s.Issuers, published.Issuers) || !slices.Equal(slices.Sorted(slices.Values(s.Scopes)), slices.Sorted(slices.Values(published.Scopes))):
		return fmt.Errorf("the server's issuer or scopes are not the config's; %s", remedy)
	}
	for _, action := range s.App.Actions {
		if !slices.Contains(published.App.Actions, action) {
			return fmt.Errorf("the config has the action %q, which the server does not publish; %s", action, remedy)
		}
	}
	return nil
}
