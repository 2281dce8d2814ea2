package loader

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/signature"
)

func schemeOf(name, secret string) (*signature.Scheme, *redact.Source, error) {
	cfg := config.Config{Adapters: map[string]config.Adapter{"hook": {Signature: &config.Signature{Scheme: name, Secret: "s"}}}}.WithDefaults()
	b := &build{Loader: &Loader{secrets: redact.NewSource()}, setup: &setup{secrets: map[string]string{"s": secret}}}
	scheme, err := b.scheme(cfg.Adapters["hook"].Signature)
	return scheme, b.secrets, err
}

var publishedExamples = []struct {
	scheme, secret, body string
	header               http.Header
	signedAt             int64
}{
	{
		// GitHub's "Validating webhook deliveries".
		scheme: "github", secret: "It's a Secret to Everybody", body: "Hello, World!",
		header: http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}},
	},
	{
		// Slack's "Verifying requests from Slack", as the tests of its Java SDK have it.
		scheme: "slack", secret: "8f742231b10e8888abcd99yyyzzz85a5", signedAt: 1531420618,
		body: "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar" +
			"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
			"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
			"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
		header: http.Header{
			"X-Slack-Request-Timestamp": {"1531420618"},
			"X-Slack-Signature":         {"v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"},
		},
	},
	{
		// The vector of the Standard Webhooks reference library for Go.
		scheme: "standard-webhooks", secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", signedAt: 1614265330, body: `{"test": 2432232314}`,
		header: http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
			"Webhook-Signature": {"v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		},
	},
}

func TestSchemesAgreeWithTheirPublishedExamples(t *testing.T) {
	for _, e := range publishedExamples {
		t.Run(e.scheme, func(t *testing.T) {
			scheme, _, err := schemeOf(e.scheme, e.secret)
			if err != nil {
				t.Fatal(err)
			}
			at, body := time.Unix(e.signedAt, 0), []byte(e.body)
			for age, fresh := range map[int64]bool{0: true, 300: true, -300: true, 301: false, -301: false} {
				if err := scheme.Verify(e.header, body, time.Unix(e.signedAt+age, 0)); (err == nil) != (fresh || e.signedAt == 0) {
					t.Errorf("at an age of %d seconds: %v", age, err)
				}
			}
			if scheme.Verify(e.header, append(body, '\n'), at) == nil {
				t.Error("a changed body passed")
			}
			for name, values := range e.header {
				changed := maps.Clone(e.header)
				last := len(values[0]) - 1
				if changed.Set(name, values[0][:last]+"1"); scheme.Verify(changed, body, at) == nil {
					t.Errorf("a changed %s passed", name)
				}
				if changed.Del(name); scheme.Verify(changed, body, at) == nil {
					t.Errorf("it passed with no %s", name)
				}
			}
		})
	}
}

func TestABase64Secret(t *testing.T) {
	for _, secret := range []string{"whsec_c2l4dGVlbiBsZXR0ZXJzLg==", "c2l4dGVlbiBsZXR0ZXJzLg==", "whsec_c2l4dGVlbiBsZXR0ZXJzLg"} {
		scheme, secrets, err := schemeOf("standard-webhooks", secret)
		if err != nil || string(scheme.Key) != "sixteen letters." {
			t.Fatalf("%s: got %+v, %v", secret, scheme, err)
		}
		if bare := strings.TrimPrefix(secret, "whsec_"); secrets.Mask(bare) == bare {
			t.Errorf("%s is not masked without its prefix", secret)
		}
	}
	for _, secret := range []string{"whsec_", "whsec_==", "It's a Secret to Everybody"} {
		if _, _, err := schemeOf("standard-webhooks", secret); err == nil || !strings.Contains(err.Error(), "not base64") {
			t.Errorf("%q: got %v", secret, err)
		}
	}
}
