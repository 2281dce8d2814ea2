// Package oauth checks the access tokens of an OpenID Connect issuer. They are
// JWTs, so the issuer is asked only for its keys, and never sees a request.
package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/name"
)

// ErrScope is in the chain of the error for a good token that lacks a scope.
var ErrScope = errors.New("insufficient scope")

const (
	maxToken   = 16 << 10
	maxSubject = 255
)

// An Issuer is the config's, with its keys. It is safe for concurrent use.
type Issuer struct {
	config.OAuth
	// Base is the host's public URL, with no final slash.
	Base string
	keys *keyring
}

// New returns a valid config's issuer, or nil if it has none, and sends nothing.
// The last config's, which may be nil, is kept as far as it has not changed.
func New(cfg config.Config, last *Issuer, client *egress.Client, log *slog.Logger) *Issuer {
	if cfg.OAuth == nil {
		return nil
	}
	next := &Issuer{*cfg.OAuth, strings.TrimRight(cfg.PublicURL, "/"), &keyring{issuer: cfg.OAuth.Issuer, client: client, log: log, now: time.Now}}
	switch {
	case last == nil || last.Issuer != next.Issuer:
	case last.Base == next.Base && reflect.DeepEqual(last.OAuth, next.OAuth):
		return last
	default:
		next.keys = last.keys
	}
	return next
}

// A Grant is what a good token allows.
type Grant struct {
	Caller api.Caller
	issuer *Issuer
	expiry time.Time
}

// Holds reports whether the token has not expired, and current is still the issuer that let it in.
func (g Grant) Holds(current *Issuer) bool {
	return current == g.issuer && current.keys.now().Before(g.expiry)
}

// Verify checks a token that was sent to the resource at path, below Base. No error quotes any of it.
func (i *Issuer) Verify(ctx context.Context, token, path string) (Grant, error) {
	verified, err := i.verifySigned(ctx, token)
	if err != nil {
		return Grant{}, err
	}
	audiences := []string{i.Base + path, i.Base, i.Base + "/"}
	if i.Audience != "" {
		audiences = []string{i.Audience}
	}
	if !slices.ContainsFunc(verified.Audience, func(a string) bool { return slices.Contains(audiences, a) }) {
		return Grant{}, invalid("its audience must be %s", audiences[0])
	}
	var claims map[string]any
	if verified.Claims(&claims) != nil || verified.Subject == "" {
		return Grant{}, invalid("it has no subject")
	}
	if _, bound := claims["cnf"]; bound {
		return Grant{}, invalid("it is bound to a key, and this host takes only bearer tokens")
	}
	granted := append(scopesIn(claims["scope"]), scopesIn(claims["scp"])...)
	for _, scope := range i.Scopes {
		if !slices.Contains(granted, scope) {
			return Grant{}, errors.Join(ErrScope, api.Errorf(api.CodeForbidden, "the token lacks the scope %s; sign in again, and grant it", scope))
		}
	}
	caller := api.Caller{Tenant: i.Tenant, Subject: i.subject(verified.Subject), Role: api.RoleClient, ByToken: true}
	if i.TenantClaim != "" {
		if caller.Tenant, _ = claims[i.TenantClaim].(string); name.Check("tenant", caller.Tenant) != nil {
			return Grant{}, api.Errorf(api.CodeForbidden, "the token's claim %q must be a tenant's name; ask the issuer's operator to add it", i.TenantClaim)
		}
	}
	return Grant{caller, i, verified.Expiry}, nil
}

// verifySigned checks the signature, the issuer and the times.
func (i *Issuer) verifySigned(ctx context.Context, token string) (*oidc.IDToken, error) {
	if len(token) > maxToken {
		return nil, invalid("it is over %d bytes", maxToken)
	}
	// Neither "none" nor HMAC, whose key could be one that the issuer has published.
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	})
	if err != nil {
		return nil, invalid("it is neither one of this host's nor a JWT signed with a public-key algorithm")
	}
	// Another's token is known to be bad without the keys.
	if gjson.GetBytes(signed.UnsafePayloadWithoutVerification(), "iss").Str != i.Issuer {
		return nil, invalid("its issuer must be %s", i.Issuer)
	}
	header := signed.Signatures[0].Header
	keys, err := i.keys.find(ctx, header)
	if err != nil {
		return nil, err
	}
	// There may be several audiences to accept, so Verify checks that.
	rules := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: []string{header.Algorithm}, Now: i.keys.now}
	verified, err := oidc.NewVerifier(i.Issuer, &oidc.StaticKeySet{PublicKeys: keys}, rules).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, invalid("it has expired, or has no expiry")
	} else if err != nil {
		return nil, invalid("its signature is not the issuer's, a claim is malformed, or its time has not come")
	}
	return verified, nil
}

func invalid(format string, args ...any) error {
	return api.Errorf(api.CodeUnauthenticated, "the token is refused: "+format, args...)
}

// scopesIn reads either form that issuers use: words in a string, or a list.
func scopesIn(claim any) (scopes []string) {
	words, _ := claim.(string)
	list, _ := claim.([]any)
	for _, item := range list {
		if scope, ok := item.(string); ok {
			scopes = append(scopes, scope)
		}
	}
	return append(scopes, strings.Split(words, " ")...)
}

// subject is no valid name, so it cannot be a config token's, and it has the
// issuer's URL, so that the next issuer's users do not inherit this one's runs.
func (i *Issuer) subject(sub string) string {
	const digested = "sha256:"
	if len(i.Issuer)+1+len(sub) > maxSubject || strings.HasPrefix(sub, digested) {
		sub = fmt.Sprintf("%s%x", digested, sha256.Sum256([]byte(sub)))
	}
	return i.Issuer + "#" + sub
}

// IssuerOf returns the URL of the issuer that a subject is from, if it is from one.
func IssuerOf(subject string) (issuer string, ok bool) {
	issuer, _, ok = strings.Cut(subject, "#")
	return issuer, ok
}

// Trusts reports whether the issuer at a URL may let callers in to a tenant. A nil Issuer trusts none.
func (i *Issuer) Trusts(issuer, tenant string) bool {
	return i != nil && i.Issuer == issuer && (i.TenantClaim != "" || i.Tenant == tenant)
}
