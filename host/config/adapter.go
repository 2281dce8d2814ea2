package config

import (
	"cmp"
	"strings"
	"time"
	"unicode"

	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/signature"
)

// An Adapter is an adapter plugin, mounted under its name in Adapters.
type Adapter struct {
	Plugin
	// ConfirmWrites confirms, in advance, every run that comes through this adapter.
	ConfirmWrites bool `toml:"confirm_writes"`
	// Agent, if set, is the only one that the mount serves.
	Agent string `toml:"agent"`
	// Signature lets requests in, in place of tokens, as the client Subject (the
	// mount's name by default) of Tenant ("default" by default).
	Signature *Signature `toml:"signature"`
	Tenant    string     `toml:"tenant"`
	Subject   string     `toml:"subject"`
	// Deliver is where the adapter sends results. Its Timeout is 1 minute by default.
	Deliver Endpoint `toml:"deliver"`
}

// A Signature says how a sender signs its requests with HMAC-SHA256.
type Signature struct {
	// Secret names an entry of Secrets.
	Secret string `toml:"secret"`
	// Scheme is "github", "slack" or "standard-webhooks", and fills in the rest. It may be empty.
	Scheme string `toml:"scheme"`
	// Header holds one signature or several, each after Prefix, in the Encoding "hex" (the default) or "base64".
	Header   string `toml:"header"`
	Prefix   string `toml:"prefix"`
	Encoding string `toml:"encoding"`
	// Template is what is signed: text with {body}, and any {header:NAME}. The default is the body alone.
	Template string `toml:"template"`
	// TimestampHeader has the time of signing, in seconds since 1970, which must
	// be within Tolerance (5 minutes by default) of the host's clock.
	TimestampHeader string   `toml:"timestamp_header"`
	Tolerance       Duration `toml:"tolerance"`
	// SecretEncoding is "text" (the default), or "base64" for a key that may begin with "whsec_".
	SecretEncoding string `toml:"secret_encoding"`
}

func (a Adapter) withDefaults(mount string) Adapter {
	a.Plugin = a.withSource(mount)
	if a.Deliver.URL != "" {
		a.Deliver.Timeout = cmp.Or(a.Deliver.Timeout, Duration(time.Minute))
	}
	if a.Signature != nil {
		a.Signature, a.Tenant, a.Subject = new(a.Signature.withDefaults()), cmp.Or(a.Tenant, "default"), cmp.Or(a.Subject, mount)
	}
	return a
}

func (s Signature) withDefaults() Signature {
	var known Signature
	switch s.Scheme {
	case "github":
		known = Signature{Header: "X-Hub-Signature-256", Prefix: "sha256="}
	case "slack":
		known = Signature{
			Header: "X-Slack-Signature", Prefix: "v0=",
			Template: "v0:{header:X-Slack-Request-Timestamp}:{body}", TimestampHeader: "X-Slack-Request-Timestamp",
		}
	case "standard-webhooks":
		known = Signature{
			Header: "Webhook-Signature", Prefix: "v1,", Encoding: "base64", SecretEncoding: "base64",
			Template: "{header:Webhook-Id}.{header:Webhook-Timestamp}.{body}", TimestampHeader: "Webhook-Timestamp",
		}
	}
	s.Header, s.Prefix, s.Encoding = cmp.Or(s.Header, known.Header), cmp.Or(s.Prefix, known.Prefix), cmp.Or(s.Encoding, known.Encoding, "hex")
	s.Template, s.SecretEncoding = cmp.Or(s.Template, known.Template, "{body}"), cmp.Or(s.SecretEncoding, known.SecretEncoding, "text")
	if s.TimestampHeader = cmp.Or(s.TimestampHeader, known.TimestampHeader); s.TimestampHeader != "" {
		s.Tolerance = cmp.Or(s.Tolerance, Duration(5*time.Minute))
	}
	return s
}

func (v *validator) adapter(k key, a Adapter) {
	if n := k[1]; n == "v1" || n == "healthz" || n == "livez" || n == "metrics" {
		v.add(k, "/%s is one of the host's own routes: choose another name", n)
	}
	v.plugin(k, a.Plugin)
	// The agent may be a fork, or one that is added to the tenant, so only its name can be checked.
	for _, named := range [][2]string{{"agent", a.Agent}, {"tenant", a.Tenant}, {"subject", a.Subject}} {
		if err := name.Check(named[0], named[1]); named[1] != "" && err != nil {
			v.add(k.with(named[0]), "%v", err)
		}
	}
	if a.Deliver.URL != "" {
		v.endpoint(k.with("deliver"), a.Deliver)
	} else if a.Deliver != (Endpoint{}) {
		v.add(k.with("deliver").with("url"), "is missing: give the URL that results go to")
	}
	if a.Signature == nil {
		if a.Tenant != "" || a.Subject != "" {
			v.add(k, "tenant and subject go with a signature, since a token has its own: remove them, or add [%s]", k.with("signature"))
		}
		return
	}
	if a.Agent == "" {
		v.add(k.with("agent"), "is missing: a signature does not cover the URL, so a mount that has one serves a single agent")
	}
	v.signature(k.with("signature"), *a.Signature)
}

func (v *validator) signature(k key, s Signature) {
	if s.Secret == "" {
		v.add(k.with("secret"), "is missing: give the name of a [secrets.NAME] table")
	} else {
		v.secretName(k.with("secret"), s.Secret)
	}
	if s.Scheme != "" {
		v.oneOf(k.with("scheme"), s.Scheme, "github", "slack", "standard-webhooks")
	} else if s.Header == "" {
		v.add(k, "needs a scheme, or the header that holds the signature")
	}
	if s.Header != "" && !headerName.MatchString(s.Header) {
		v.add(k.with("header"), `must be a header's name alone, such as "X-Signature"`)
	}
	if strings.ContainsFunc(s.Prefix, unicode.IsSpace) {
		v.add(k.with("prefix"), "cannot have a space, since that parts one signature from the next: give only what follows the last space")
	}
	v.oneOf(k.with("encoding"), s.Encoding, "hex", "base64")
	v.oneOf(k.with("secret_encoding"), s.SecretEncoding, "text", "base64")
	switch template, err := signature.ParseTemplate(s.Template); {
	case err != nil:
		v.add(k.with("template"), "%v", err)
	case s.TimestampHeader == "" && s.Tolerance != 0:
		v.add(k.with("tolerance"), "needs a timestamp_header to apply to: set that, or remove this")
	case s.TimestampHeader == "":
	case !template.Covers(s.TimestampHeader):
		v.add(k.with("template"), "must have {header:NAME} for the timestamp_header, or anyone could change the time")
	default:
		v.positive(k.with("tolerance"), int64(s.Tolerance))
	}
}
