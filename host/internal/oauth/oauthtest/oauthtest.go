// Package oauthtest is an OpenID Connect issuer on loopback, for tests.
package oauthtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"
)

// Claims are a token's. A nil value takes a claim out.
type Claims map[string]any

// An Issuer signs in the user "ann" for any client that asks.
type Issuer struct {
	URL string
	// Requests counts all that it has had. While Down, it fails them.
	Requests atomic.Int64
	Down     atomic.Bool

	t   *testing.T
	mu  sync.Mutex
	key jose.JSONWebKey
}

// New starts an issuer, which stops with the test.
func New(t *testing.T) *Issuer {
	i := &Issuer{t: t}
	i.Rotate()
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Rotate replaces its only key.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: "ES256", Use: "sig"}
}

// Key returns its private key.
func (i *Issuer) Key() *jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return new(i.key)
}

// Payload returns the claims of a token for ann that lasts a week, with changes.
func (i *Issuer) Payload(changes ...Claims) string {
	claims := Claims{"iss": i.URL, "sub": "ann", "exp": time.Now().Add(7 * 24 * time.Hour).Unix()}
	for _, change := range changes {
		maps.Copy(claims, change)
	}
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	text, _ := json.Marshal(claims)
	return string(text)
}

// Token signs [Issuer.Payload].
func (i *Issuer) Token(changes ...Claims) string {
	key := i.Key()
	return oidctest.SignIDToken(key.Key, key.KeyID, key.Algorithm, i.Payload(changes...))
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.Requests.Add(1)
	var reply any
	switch path := r.URL.Path; {
	case i.Down.Load():
		w.WriteHeader(http.StatusBadGateway)
	case path == "/.well-known/openid-configuration":
		reply = Claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		}
	case path == "/keys":
		reply = Claims{"keys": []any{Claims{"kty": "of the future"}, i.Key().Public()}}
	case path == "/token":
		// The code is the query of the authorization request.
		asked, _ := url.ParseQuery(r.FormValue("code"))
		reply = Claims{"token_type": "Bearer", "access_token": i.Token(Claims{"aud": asked.Get("resource"), "scope": asked.Get("scope")})}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	if reply != nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // the test fails on what its client gets
	}
}
