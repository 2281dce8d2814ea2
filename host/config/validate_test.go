package config_test

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/config"
)

func TestEachRule(t *testing.T) {
	const valid = `
		secrets.key.env = "UNSET_KEY"
		providers.local.plugin = "echo"
		tools.charge.url = "https://[::1]:9000/charge?v=1"
		agents.helper.provider = "local"
	`
	for line, want := range map[string]string{
		`listen = "7420"`:      "listen: must be a host and a port",
		`listen = ":70000"`:    "listen: must be a host and a port",
		`ledger.sha256 = "00"`: "ledger.sha256: pins only a file",
		`ledger = { plugin = "oci://r/x:1", sha256 = "00" }`: "ledger.sha256: must be 64 hex digits",
		`ledger.plugin = "postgres"`:                         "ledger: needs the URL of a database",
		`ledger.url_env = "URL"`:                             `ledger: has a URL, which the ledger "sqlite" does not use`,
		`ledger.url_env = "postgres://db"`:                   "ledger.url_env: must be the name of an environment variable",
		`ledger.url_file = "postgres://db"`:                  "ledger.url_file: must be the path of a file",
		`ledger = {url_env = "URL", url_file = "f"}`:         "ledger: has more than one source",
		`ledger.plugin = "./ledger"`:                         "ledger.plugin: is not a plugin",
		`ledger.config.x = nan`:                              "ledger.config: the plugin's config cannot be written as JSON",

		`tokens."a b".env = "T"`:                `tokens."a b": token name "a b" is not valid`,
		`tokens.t = {env = "T", tenant = "-"}`:  `tokens.t.tenant: tenant name "-" is not valid`,
		`tokens.t = {env = "T", role = "root"}`: `tokens.t.role: "root" is not valid: use one of client, operator, admin`,
		`tokens.t = {}`:                         "tokens.t: has no source",
		`secrets.key.file = "f"`:                "secrets.key: has more than one source",
		`secrets.s.env = "$KEY"`:                "secrets.s.env: must be the name of an environment variable",
		`secrets._s.env = "KEY"`:                "secret name",

		`providers."é".plugin = "echo"`:  "provider name",
		`providers.p = {}`:               "providers.p.plugin: is missing",
		`providers.local.secret = "key"`: "providers.local.url: is missing",
		`providers.local.url = "h:8080"`: "providers.local.url: must be an http or https URL",

		`tools.t = {}`:                             "tools.t.url: is missing",
		`tools.t.url = "ftp://h"`:                  "must be an http or https URL",
		`tools.t.url = "http://:80/x"`:             "must be an http or https URL",
		`tools.t.url = "http://h:99999"`:           "must be an http or https URL",
		`tools.t.url = "http://u@h"`:               "must not hold a user",
		`tools.t.url = "http://h/v1 "`:             "has white space",
		`tools.t.url = "http://h/#"`:               "must not have a fragment",
		`tools.auto_t.url = "http://h"`:            "tools.auto_t: names that start with auto_ are reserved",
		`tools.charge.secret = "kye"`:              `the nearest valid name is "key"`,
		`tools.charge.secret_header = "X-Key:"`:    "must be a header's name alone",
		`tools.charge.secret_header = "HOST"`:      "names a header that the request itself needs",
		`tools.charge.secret_header = "X-Key"`:     "has no secret to carry",
		`tools.charge.timeout = "-1s"`:             "tools.charge.timeout: must be positive",
		`tools.charge.effect = "twice"`:            "use one of repeatable, keyed, once",
		`tools.charge.schema = '{'`:                "tools.charge.schema: the schema is not JSON",
		`tools.charge.schema = '{"type": 1}'`:      "the schema is not valid",
		`tools.charge.schema = '{"type":"array"}'`: `must have "type": "object"`,
		`tools.charge.schema = 'true'`:             `must have "type": "object"`,

		`agents.auto_a.provider = "local"`:                          "reserved",
		`agents.a = {}`:                                             "agents.a.provider: is missing",
		`agents.a.provider = "locl"`:                                `there is no provider "locl"; the nearest valid name is "local"`,
		`agents.helper.tools = ["Charge"]`:                          `there is no tool "Charge"; the nearest valid name is "charge"`,
		`agents.helper.tools = ["charge", "charge"]`:                `lists "charge" more than once`,
		`agents.helper.budget.model_calls = -1`:                     "budget.model_calls: must be positive",
		`agents.helper.budget.tool_calls = -1`:                      "budget.tool_calls: must be positive",
		`agents.helper.budget.tokens = -1`:                          "budget.tokens: must be positive, or 0",
		"agents." + strings.Repeat("a", 65) + ".provider = 'local'": "use 1 to 64",

		`adapters.v1 = {}`:      "adapters.v1: /v1 is one of the host's own routes",
		`adapters.healthz = {}`: "own routes",
		`adapters.metrics = {}`: "own routes",
		`adapters.livez = {}`:   "own routes",

		`tls.cert_file = "a.pem"`: "tls.key_file: is missing",
		`tls.key_file = "a.pem"`:  "tls.cert_file: is missing",

		`limits.running_runs = -1`:      "limits.running_runs: must be positive",
		`limits.crashes = 4`:            "limits.crashes: must be at least 5",
		`limits.key_length = 256`:       "limits.key_length: must be at most 255",
		`limits.plugin_memory = "5GiB"`: "limits.plugin_memory: must be at most 4 GiB",
	} {
		if got := loadError(t, valid+line); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant only %s", line, got, want)
		}
	}
	if _, err := config.Load(writeFile(t, t.TempDir(), valid+"limits = {crashes = 5, key_length = 255, plugin_memory = '4GiB'}")); err != nil {
		t.Error(err)
	}
}

func TestValidateReportsAllInOrder(t *testing.T) {
	c := config.Config{
		Agents: map[string]config.Agent{"c": {Provider: "p"}, "a": {Provider: "p"}, "b": {Provider: "p"}},
		Limits: config.Limits{Crashes: 1},
	}.WithDefaults()
	const want = `agents.a.provider: there is no provider "p": add one as [providers.NAME]
agents.b.provider: there is no provider "p": add one as [providers.NAME]
agents.c.provider: there is no provider "p": add one as [providers.NAME]
limits.crashes: must be at least 5`
	for range 20 {
		if err := c.Validate(); err == nil || err.Error() != want {
			t.Fatalf("got:\n%v", err)
		}
	}
}
