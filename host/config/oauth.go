package config

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/internal/netaddr"
)

// OAuth lets in, as clients, the holders of an OpenID Connect issuer's access tokens.
type OAuth struct {
	// Issuer is the issuer's URL, exactly as its tokens give it.
	Issuer string `toml:"issuer"`
	// Audience is what a token must be for. The default is PublicURL, or the endpoint that the token is sent to.
	Audience string `toml:"audience"`
	// Scopes are those that a token must have, all of them.
	Scopes []string `toml:"scopes"`
	// TenantClaim names the claim that has the caller's tenant. Without it, that is Tenant, or "default".
	TenantClaim string `toml:"tenant_claim"`
	Tenant      string `toml:"tenant"`
}

// maxIssuer leaves room in a subject, which begins with the issuer's URL, for a digest of the rest.
const maxIssuer = 180

func (o *OAuth) withDefaults() *OAuth {
	if o == nil {
		return nil
	}
	filled := *o
	if filled.Scopes = slices.Clone(o.Scopes); o.TenantClaim == "" {
		filled.Tenant = cmp.Or(o.Tenant, "default")
	}
	return &filled
}

var (
	// printableWord is RFC 6749's rule for a scope. It can stand between quotes in a header.
	printableWord = regexp.MustCompile(`^[!#-\[\]-~]+$`)
	hostName      = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

func (v *validator) allowedHosts(k key) {
	if slices.ContainsFunc(v.AllowedHosts, func(host string) bool { return !hostName.MatchString(host) }) {
		v.add(k, `must list names alone, such as "agents.internal", with no scheme, port or wildcard`)
	}
}

func (v *validator) oauth(k key, o *OAuth) {
	if o == nil {
		return
	}
	if v.PublicURL == "" {
		v.add(k, "needs public_url, since a token is for an address: set it above the first table")
	} else if err := netaddr.CheckPublicURL(v.PublicURL); err != nil {
		v.add(key{"public_url"}, "with [oauth], %v", err)
	}
	if err := netaddr.CheckPublicURL(o.Issuer); err != nil {
		v.add(k.with("issuer"), "%v", err)
	} else if len(o.Issuer) > maxIssuer {
		v.add(k.with("issuer"), "must be at most %d characters", maxIssuer)
	}
	for _, scope := range o.Scopes {
		if !printableWord.MatchString(scope) {
			v.add(k.with("scopes"), "%q is not a scope: list each by itself, with no space, quote or backslash", scope)
		}
	}
	if o.TenantClaim != "" && o.Tenant != "" {
		v.add(k, "has both tenant and tenant_claim: keep only one")
	} else if err := name.Check("tenant", o.Tenant); o.TenantClaim == "" && err != nil {
		v.add(k.with("tenant"), "%v", err)
	}
}
