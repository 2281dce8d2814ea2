package config_test

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/config"
)

const mountStart = "secrets.key.env = 'KEY'\n[adapters.hook]\nplugin = 'webhook'\n"

func TestEachRuleOfAMount(t *testing.T) {
	const signed = "agent = 'a'\nsignature.secret = 'key'\n"
	const custom = signed + "signature.header = 'X-Sig'\n"
	for lines, want := range map[string]string{
		"agent = 'a b'":           "agent: agent name",
		"tenant = 't'":            "go with a signature",
		"deliver.secret = 'key'":  "deliver.url: is missing",
		"deliver.url = 'ftp://h'": "must be an http or https URL",

		"signature = {scheme = 'github', secret = 'key'}":              "agent: is missing",
		"agent = 'a'\nsignature.scheme = 'github'":                     "signature.secret: is missing",
		"agent = 'a'\nsignature = {scheme = 'github', secret = 'kye'}": `the nearest valid name is "key"`,

		signed:                                 "needs a scheme, or the header",
		signed + "signature.scheme = 'stripe'": "use one of github, slack, standard-webhooks",
		signed + "signature.header = 'X-Sig:'": "header's name alone",
		signed + "signature.scheme = 'slack'\nsignature.tolerance = '-1s'":   "tolerance: must be positive",
		signed + "signature.scheme = 'slack'\nsignature.template = '{body}'": "anyone could change the time",
		signed + "signature.scheme = 'github'\nsignature.tolerance = '1m'":   "needs a timestamp_header",

		custom + "subject = '-'":                     "subject name",
		custom + "signature.prefix = 'HMAC '":        "prefix: cannot have a space",
		custom + "signature.encoding = 'base32'":     "use one of hex, base64",
		custom + "signature.secret_encoding = 'hex'": "use one of text, base64",
		custom + "signature.template = '{header:A}'": "must have {body}",
		custom + "signature.timestamp_header = 'T'":  "anyone could change the time",
	} {
		if got := loadError(t, mountStart+lines); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant only %s", lines, got, want)
		}
	}
}

func TestASchemeFillsInOnlyWhatIsLeftOut(t *testing.T) {
	cfg, err := config.Load(writeFile(t, t.TempDir(), mountStart+"agent = 'a'\nsignature = {scheme = 'github', secret = 'key', header = 'X-Sig'}"))
	if err != nil {
		t.Fatal(err)
	}
	got := cfg.WithDefaults().Adapters["hook"]
	want := config.Signature{Secret: "key", Scheme: "github", Header: "X-Sig", Prefix: "sha256=", Encoding: "hex", Template: "{body}", SecretEncoding: "text"}
	if *got.Signature != want || got.Tenant != "default" || got.Subject != "hook" {
		t.Errorf("got %+v, with %+v", got, *got.Signature)
	}
}
