package oauth

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/oauth/oauthtest"
)

const base, path = "https://agents.example.com", "/chatgpt/clerk"

type claims = oauthtest.Claims

var good = claims{"aud": base + path, "scope": "openid agents", "org": "acme"}

// A checker is an [Issuer] whose clock moves only when it is told to.
type checker struct {
	*Issuer
	t       *testing.T
	elapsed atomic.Int64
}

func newChecker(t *testing.T, settings config.OAuth) *checker {
	client := egress.NewClient()
	t.Cleanup(client.Close)
	cfg := config.Config{PublicURL: base + "/", OAuth: &settings}.WithDefaults()
	c, start := &checker{t: t, Issuer: New(cfg, nil, client, slog.New(slog.DiscardHandler))}, time.Now()
	c.keys.now = func() time.Time { return start.Add(time.Duration(c.elapsed.Load())) }
	return c
}

func (c *checker) pass(d time.Duration) { c.elapsed.Add(int64(d)) }

func (c *checker) expect(what, token string, want api.Code) Grant {
	c.t.Helper()
	grant, err := c.Verify(c.t.Context(), token, path)
	if api.CodeOf(err) != want || (err == nil) != (want == "") {
		c.t.Errorf("%s: got %v, want the code %q", what, err, want)
	}
	return grant
}

func TestEachClaimIsChecked(t *testing.T) {
	issuer := oauthtest.New(t)
	c := newChecker(t, config.OAuth{Issuer: issuer.URL, Scopes: []string{"agents"}, TenantClaim: "org"})
	const bad, forbidden = api.CodeUnauthenticated, api.CodeForbidden
	for _, tc := range []struct {
		change claims
		want   api.Code
	}{
		{claims{"aud": []string{"other", base}}, ""},
		{claims{"scope": nil, "scp": []string{"agents"}}, ""},
		{claims{"scope": nil, "scp": "agents"}, ""},
		{claims{"aud": nil}, bad},
		{claims{"aud": base + "/chatgpt/other"}, bad},
		{claims{"aud": base + ".example.org"}, bad},
		{claims{"iss": issuer.URL + "/"}, bad},
		{claims{"exp": nil}, bad},
		{claims{"exp": time.Now().Add(-time.Minute).Unix()}, bad},
		{claims{"nbf": time.Now().Add(time.Hour).Unix()}, bad},
		{claims{"sub": nil}, bad},
		{claims{"cnf": claims{"jkt": "a key"}}, bad},
		{claims{"padding": strings.Repeat("x", maxToken)}, bad},
		{claims{"scope": nil}, forbidden},
		{claims{"scope": "agents:read"}, forbidden},
		{claims{"org": nil}, forbidden},
		{claims{"org": "a/b"}, forbidden},
		{claims{"org": []string{"acme"}}, forbidden},
	} {
		c.expect(fmt.Sprintf("%.80v", tc.change), issuer.Token(good, tc.change), tc.want)
	}
	want := api.Caller{Tenant: "acme", Subject: issuer.URL + "#ann", Role: api.RoleClient, ByToken: true}
	if got := c.expect("a good token", issuer.Token(good, claims{"role": "admin"}), "").Caller; got != want {
		t.Errorf("the caller is %+v", got)
	}
	if _, err := c.Verify(t.Context(), issuer.Token(good, claims{"scope": nil}), path); !errors.Is(err, ErrScope) {
		t.Errorf("a lack of scope gave %v", err)
	}

	fixed := newChecker(t, config.OAuth{Issuer: issuer.URL, Audience: "api://agents"})
	fixed.expect("the default audience", issuer.Token(good), bad)
	if got := fixed.expect("the config's audience", issuer.Token(good, claims{"aud": "api://agents"}), "").Caller.Tenant; got != "default" {
		t.Errorf("the tenant is %q", got)
	}
}

func TestOnlyTheIssuersSignatureCounts(t *testing.T) {
	issuer, other := oauthtest.New(t), oauthtest.New(t)
	c := newChecker(t, config.OAuth{Issuer: issuer.URL})
	key, payload, encode := issuer.Key(), issuer.Payload(good), base64.RawURLEncoding.EncodeToString
	published, _ := x509.MarshalPKIXPublicKey(key.Public().Key)
	parts := strings.Split(issuer.Token(good), ".")
	for what, token := range map[string]string{
		"no JWT":           "opaque",
		"no algorithm":     encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"HMAC":             oidctest.SignIDToken(published, key.KeyID, "HS256", payload),
		"another's issuer": other.Token(good),
	} {
		if c.expect(what, token, api.CodeUnauthenticated); issuer.Requests.Load()+other.Requests.Load() > 0 {
			t.Fatalf("%s made the host ask an issuer", what)
		}
	}
	c.expect("another's key", oidctest.SignIDToken(other.Key().Key, key.KeyID, "ES256", payload), api.CodeUnauthenticated)
	c.expect("other claims", parts[0]+"."+encode([]byte(issuer.Payload(good, claims{"sub": "bob"})))+"."+parts[2], api.CodeUnauthenticated)
	c.expect("no key id", oidctest.SignIDToken(key.Key, "", "ES256", payload), "")
}

func TestAnRSAKeyServesOnlyItsAlgorithm(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	issuer := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: "RS256"}}}
	server := httptest.NewServer(issuer)
	defer server.Close()
	issuer.SetIssuer(server.URL)
	c, payload := newChecker(t, config.OAuth{Issuer: server.URL}), (&oauthtest.Issuer{URL: server.URL}).Payload(good)
	c.expect("RS256", oidctest.SignIDToken(key, "k", "RS256", payload), "")
	c.expect("PS256", oidctest.SignIDToken(key, "k", "PS256", payload), api.CodeUnauthenticated)
}

func TestSubjectsAreDistinctAndNoNames(t *testing.T) {
	i := &Issuer{OAuth: config.OAuth{Issuer: "https://" + strings.Repeat("i", 172)}}
	long, seen := strings.Repeat("x", 255), map[string]bool{}
	for _, sub := range []string{"ops", "@local", "a#b", long, long + "y", strings.TrimPrefix(i.subject(long), i.Issuer+"#")} {
		subject := i.subject(sub)
		if from, _ := IssuerOf(subject); seen[subject] || len(subject) > maxSubject || name.Check("token", subject) == nil || from != i.Issuer {
			t.Errorf("%q gave %q", sub, subject)
		}
		seen[subject] = true
	}
}

func TestKeysAreReadSparingly(t *testing.T) {
	issuer, other := oauthtest.New(t), oauthtest.New(t)
	c := newChecker(t, config.OAuth{Issuer: issuer.URL})
	readings := func(want int64) {
		t.Helper()
		if got := issuer.Requests.Load(); got != 2*want {
			t.Fatalf("the issuer has had %d requests, want %d", got, 2*want)
		}
	}
	first := issuer.Token(good)
	for round := range int64(2) {
		var wg sync.WaitGroup
		for n := range 20 {
			wg.Go(func() { c.expect("a good token", first, "") })
			wg.Go(func() {
				c.expect("an unknown key", oidctest.SignIDToken(other.Key().Key, fmt.Sprint(n), "ES256", issuer.Payload(good)), api.CodeUnauthenticated)
			})
		}
		wg.Wait()
		c.expect("one more", other.Token(good, claims{"iss": issuer.URL}), api.CodeUnauthenticated)
		readings(round + 1)
		c.pass(fetchPause)
	}

	issuer.Rotate()
	second := issuer.Token(good)
	c.expect("a new key", second, "")
	issuer.Rotate()
	c.pass(freshFor - time.Second)
	c.expect("a key that was read lately", second, "")
	readings(3)
	c.pass(time.Second)
	c.expect("a key that was dropped", second, api.CodeUnauthenticated)
}

func TestAnIssuerThatIsDownMakesNoTokenBad(t *testing.T) {
	issuer := oauthtest.New(t)
	c, token := newChecker(t, config.OAuth{Issuer: issuer.URL}), issuer.Token(good)
	issuer.Down.Store(true)
	for range 5 {
		c.expect("with no keys", token, api.CodeIssuerUnavailable)
	}
	if got := issuer.Requests.Load(); got != 1 {
		t.Errorf("the issuer has had %d requests", got)
	}
	issuer.Down.Store(false)
	c.pass(fetchPause)
	c.expect("once it is back", token, "")

	issuer.Down.Store(true)
	issuer.Rotate()
	c.pass(freshFor)
	c.expect("with old keys", token, "")
	c.expect("with a key that may be new", issuer.Token(good), api.CodeIssuerUnavailable)
	c.pass(usableFor)
	c.expect("with keys that are too old", token, api.CodeIssuerUnavailable)
}

func TestABadDiscoveryDocumentGivesNoKeys(t *testing.T) {
	elsewhere := oauthtest.New(t)
	for mention, document := range map[string]string{
		"calls itself":     `{"issuer":"SELF/other","jwks_uri":"` + elsewhere.URL + `/keys"}`,
		"not an https URL": `{"issuer":"SELF"}`,
		"status is 302":    `{"issuer":"SELF","jwks_uri":"SELF/moved"}`,
		"no list of keys":  `{"issuer":"SELF","jwks_uri":"SELF/anything"}`,
		"too large":        strings.Repeat(" ", maxDocument+1),
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				http.Redirect(w, r, elsewhere.URL+"/keys", http.StatusFound)
			} else {
				fmt.Fprint(w, strings.ReplaceAll(document, "SELF", "http://"+r.Host))
			}
		}))
		_, err := newChecker(t, config.OAuth{Issuer: server.URL}).keys.fetch(t.Context())
		if server.Close(); err == nil || !strings.Contains(err.Error(), mention) || elsewhere.Requests.Load() > 0 {
			t.Errorf("got %v, want %q", err, mention)
		}
	}
}

func TestAGrantEndsWithItsTokenOrItsSettings(t *testing.T) {
	issuer := oauthtest.New(t)
	c := newChecker(t, config.OAuth{Issuer: issuer.URL})
	grant := c.expect("a good token", issuer.Token(good, claims{"exp": time.Now().Add(time.Hour).Unix()}), "")
	reloaded := func(scopes ...string) *Issuer {
		return New(config.Config{PublicURL: base, OAuth: &config.OAuth{Issuer: issuer.URL, Scopes: scopes}}.WithDefaults(), c.Issuer, nil, nil)
	}
	if !grant.Holds(reloaded()) || grant.Holds(reloaded("more")) || grant.Holds(nil) {
		t.Error("a grant should hold just while the settings are the same")
	}
	if reloaded("more").keys != c.keys {
		t.Error("a reload lost the keys")
	}
	if c.pass(2 * time.Hour); grant.Holds(c.Issuer) {
		t.Error("a grant outlived its token")
	}
}
