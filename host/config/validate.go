package config

import (
	"maps"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/internal/netaddr"
	"github.com/holdfast/holdfast/internal/pluginentry"
)

// Validate checks a config that has its defaults. The error has a line for each
// problem, in a stable order. It reads no secret and opens no plugin.
// The goTools are as for [Load].
func (c Config) Validate(goTools ...string) error {
	return c.problems(goTools).join(func(key) string { return "" })
}

type validator struct {
	Config
	problems
	goTools []string
}

func (c Config) problems(goTools []string) problems {
	v := &validator{Config: c, goTools: goTools}
	if c.DataDir == "" {
		v.add(key{"data_dir"}, "is empty: name a directory")
	}
	if _, port, err := net.SplitHostPort(c.Listen); err != nil || !netaddr.IsPort(port) {
		v.add(key{"listen"}, `must be a host and a port, such as "127.0.0.1:7420"`)
	}
	if v.url(key{"public_url"}, c.PublicURL, "remove them"); strings.Contains(c.PublicURL, "?") {
		v.add(key{"public_url"}, "must not have a query: remove the ? and what follows it")
	}
	v.allowedHosts(key{"allowed_hosts"})
	v.tls(key{"tls"}, c.TLS)
	v.ledger(key{"ledger"}, c.Ledger)
	checkEach(v, "token", c.Tokens, v.token)
	checkEach(v, "secret", c.Secrets, v.secret)
	checkEach(v, "provider", c.Providers, v.provider)
	checkEach(v, "tool", c.Tools, v.tool)
	checkEach(v, "tool_server", c.ToolServers, v.toolServer)
	checkEach(v, "service", c.Services, v.service)
	checkEach(v, "agent", c.Agents, v.agent)
	checkEach(v, "adapter", c.Adapters, v.adapter)
	v.oauth(key{"oauth"}, c.OAuth)
	checkEach(v, "app", c.Apps, v.app)
	v.limits(key{"limits"}, c.Limits)
	v.retention(key{"retention"}, c.Retention)
	v.retirement(key{"retirement"}, c.Retirement)
	return v.problems
}

// checkEach checks the name and the settings of each entry of a table.
func checkEach[V any](v *validator, what string, table map[string]V, check func(key, V)) {
	for _, n := range slices.Sorted(maps.Keys(table)) {
		k := key{what + "s", n}
		if err := name.Check(what, n); err != nil {
			v.add(k, "%v", err)
		}
		check(k, table[n])
	}
}

// checkReference checks that a table has the entry that a setting names.
func checkReference[V any](v *validator, k key, what, n string, table map[string]V) {
	if _, ok := table[n]; ok {
		return
	}
	missing := what + " " + strconv.Quote(n)
	if what == "secret" {
		// A common slip is to write the secret itself here.
		missing = "secret of that name (give the name of a table that sets env, file or vault = true, never the value)"
	}
	if len(table) == 0 {
		v.add(k, "there is no %s: add one as [%ss.NAME]", missing, what)
		return
	}
	v.add(k, "there is no %s; the nearest valid name is %q", missing, nearest(n, slices.Sorted(maps.Keys(table))))
}

func (v *validator) token(k key, t Token) {
	v.secret(k, t.Secret)
	if err := name.Check("tenant", t.Tenant); err != nil {
		v.add(k.with("tenant"), "%v", err)
	}
	v.oneOf(k.with("role"), t.Role, string(api.RoleClient), string(api.RoleOperator), string(api.RoleAdmin))
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (v *validator) secret(k key, s Secret) {
	switch sources := slices.DeleteFunc([]string{s.Env, s.File, s.Value}, func(s string) bool { return s == "" }); {
	case s.Vault && k[0] != "secrets":
		v.add(k.with("vault"), "is only for a secret: remove it")
	case len(sources) == 0 && !s.Vault:
		v.add(k, "has no source: set env or file")
	case len(sources) > 1, len(sources) > 0 && s.Vault:
		v.add(k, "has more than one source: keep only one")
	}
	if _, keys := redact.New(nil).Text(s.Env); keys > 0 || s.Env != "" && !variableName.MatchString(s.Env) {
		v.add(k.with("env"), `must be the name of an environment variable, such as "MODEL_KEY": no $, and not its value`)
	}
}

func (v *validator) provider(k key, p Provider) {
	v.plugin(k, p.Plugin)
	if p.URL == "" && p.Secret != "" {
		v.add(k.with("url"), "is missing: a provider that has a secret needs the URL that the secret may go to")
	}
	v.endpoint(k, p.Endpoint)
}

func (v *validator) limits(k key, l Limits) {
	for field, value := range reflect.ValueOf(l).Fields() {
		v.positive(k.with(field.Tag.Get("toml")), value.Int())
	}
	if l.KeyLength > maxKeyLength {
		v.add(k.with("key_length"), "must be at most %d", maxKeyLength)
	}
	if l.PluginMemory > maxPluginMemory {
		v.add(k.with("plugin_memory"), "must be at most %v, which is all that a plugin can address", maxPluginMemory)
	}
	v.leaseLimit(k.with("lease_idle"), l.LeaseIdle)
	v.leaseLimit(k.with("lease_lifetime"), l.LeaseLifetime)
	if 0 < l.HostLease && l.HostLease < minHostLease {
		v.add(k.with("host_lease"), `must be at least "500ms"`)
	}
	if l.HostPoll > l.HostLease && l.HostLease > 0 {
		v.add(k.with("host_poll"), "must be no longer than host_lease")
	}
	if 0 < l.Crashes && l.Crashes < minCrashes {
		v.add(k.with("crashes"), "must be at least %d", minCrashes)
	}
}

func (v *validator) plugin(k key, p Plugin) {
	const remedy = "give a stock plugin's name, the path of a .wasm file or an oci:// reference"
	switch {
	case p.Source == "":
		v.add(k.with("plugin"), "is missing: %s", remedy)
	case !pluginentry.IsModule(p.Source) && name.Check("plugin", p.Source) != nil:
		v.add(k.with("plugin"), "is not a plugin: %s", remedy)
	case !pluginentry.IsModule(p.Source) && p.SHA256 != "":
		v.add(k.with("sha256"), "pins only a file or an oci:// reference: remove it, or give one of those as plugin")
	case p.SHA256 != "" && !sha256Pin.MatchString(p.SHA256):
		v.add(k.with("sha256"), "must be 64 hex digits, as holdfast plugin inspect prints them")
	}
	if _, err := pluginentry.ConfigJSON(p.Config); err != nil {
		v.add(k.with("config"), "%v: remove that value", err)
	}
}

var sha256Pin = regexp.MustCompile(`^(sha256:)?[0-9A-Fa-f]{64}$`)

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// url never quotes the URL, which may hold a credential. The remedy says where one belongs.
func (v *validator) url(k key, text, remedy string) {
	switch u, err := url.Parse(text); {
	case text == "":
	case strings.ContainsFunc(text, unicode.IsSpace):
		v.add(k, "has white space: remove it, or write a space as %%20")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !netaddr.IsPort(u.Port()):
		v.add(k, `must be an http or https URL with a host, such as "http://127.0.0.1:8080/v1"`)
	case u.User != nil:
		v.add(k, "must not hold a user or a password: %s", remedy)
	case strings.Contains(text, "#"):
		v.add(k, "must not have a fragment: remove the # and what follows it")
	}
}

// endpoint never quotes the header, which may hold a credential.
func (v *validator) endpoint(k key, e Endpoint) {
	v.url(k.with("url"), e.URL, "use secret for the credential")
	if e.Secret != "" {
		v.secretName(k.with("secret"), e.Secret)
	}
	taken := []string{"connection", "content-length", "content-type", "host", "idempotency-key", "transfer-encoding"}
	switch header := k.with("secret_header"); {
	case e.SecretHeader == "":
	case !headerName.MatchString(e.SecretHeader):
		v.add(header, `must be a header's name alone, such as "X-Api-Key"`)
	case slices.Contains(taken, strings.ToLower(e.SecretHeader)):
		v.add(header, `names a header that the request itself needs: choose another, such as "X-Api-Key"`)
	case e.Secret == "":
		v.add(header, "has no secret to carry: set secret, or remove this key")
	}
	v.positive(k.with("timeout"), int64(e.Timeout))
}

// secretName lets only a provider, a tool or a service name one that is in the vaults alone: all else serves every tenant.
func (v *validator) secretName(k key, secret string) {
	checkReference(v, k, "secret", secret, v.Secrets)
	if v.Secrets[secret].Vault && k[0] != "providers" && k[0] != "tools" && k[0] != "services" {
		v.add(k, "names a secret that only the tenants' vaults have, and those are for providers, HTTP tools and services: give it env or file")
	}
}

func (v *validator) notReserved(k key) {
	if strings.HasPrefix(k[1], "auto_") {
		v.add(k, "names that start with auto_ are reserved: choose another")
	}
}

func (v *validator) oneOf(k key, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		v.add(k, "%q is not valid: use one of %s", value, strings.Join(choices, ", "))
	}
}

const notPositive = "must be positive: leave it out for the default"

func (v *validator) positive(k key, n int64) {
	if n <= 0 {
		v.add(k, notPositive)
	}
}
