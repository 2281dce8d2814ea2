package config

import (
	"strings"

	"github.com/holdfast/holdfast/internal/pluginentry"
)

// DatabaseURL returns the source of the ledger's URL, and whether it has one.
func (l Ledger) DatabaseURL() (source Secret, ok bool) {
	source = Secret{Env: l.URLEnv, File: l.URLFile, Value: l.URL}
	return source, source != Secret{}
}

func (v *validator) ledger(k key, l Ledger) {
	v.plugin(k, l.Plugin)
	_, hasURL := l.DatabaseURL()
	switch {
	case l.URLEnv != "" && l.URLFile != "", l.URL != "" && l.URLEnv+l.URLFile != "":
		v.add(k, "has more than one source for its URL: keep only one")
	case l.URLEnv != "" && !variableName.MatchString(l.URLEnv):
		v.add(k.with("url_env"), `must be the name of an environment variable, such as "DATABASE_URL": no $, and not its value`)
	case strings.Contains(l.URLFile, "postgres:") || strings.Contains(l.URLFile, "postgresql:"):
		v.add(k.with("url_file"), "must be the path of a file that holds the URL, and not the URL")
	case !hasURL && l.Source == "postgres":
		v.add(k, `needs the URL of a database: set url_env = "DATABASE_URL", or url_file`)
	case hasURL && l.Source != "postgres" && !pluginentry.IsModule(l.Source):
		v.add(k, `has a URL, which the ledger %q does not use: set plugin = "postgres", or remove url_env and url_file`, l.Source)
	}
}
