package server

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/oauth"
)

// This file tells OAuth clients where to get a token: RFC 9728's metadata, and RFC 6750's challenges.

const metadataPath = "/.well-known/oauth-protected-resource"

type resourceMetadata struct {
	Resource      string      `json:"resource"`
	Issuers       []string    `json:"authorization_servers"`
	Scopes        []string    `json:"scopes_supported,omitempty"`
	BearerMethods []string    `json:"bearer_methods_supported"`
	Name          string      `json:"resource_name,omitempty"`
	App           *config.App `json:"holdfast_app,omitempty"`
}

// resourcePath gives the protected resource that a path belongs to: /MOUNT/NAME,
// or "" for the host as a whole. It says nothing of whether an agent exists.
func resourcePath(c *catalog.Catalog, path string) string {
	mount, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	agent, _, _ := strings.Cut(rest, "/")
	if adapter, mounted := c.Adapters[mount]; !mounted || adapter.Signature != nil || name.Check("agent", agent) != nil {
		return ""
	}
	return "/" + mount + "/" + agent
}

// splitURL parts a valid URL where RFC 9728 puts the metadata's path.
func splitURL(address string) (origin, path string) {
	u, _ := url.Parse(address)
	return u.Scheme + "://" + u.Host, u.EscapedPath()
}

func (s *server) metadata(w http.ResponseWriter, r *http.Request) {
	current := s.Catalog.Current()
	issuer := current.Issuer
	if issuer == nil {
		writeProblem(w, r, api.Errorf(api.CodeNotFound, "this host has no OAuth issuer; its tokens come from its operator"))
		return
	}
	_, prefix := splitURL(issuer.Base)
	path, below := strings.CutPrefix(r.URL.EscapedPath(), metadataPath+prefix)
	if !below || path != resourcePath(current, path) {
		writeProblem(w, r, api.Errorf(api.CodeNotFound, "there is no such resource; the host's own is at %s", metadataPath+prefix))
		return
	}
	document := resourceMetadata{Resource: issuer.Base + path, Issuers: []string{issuer.Issuer}, Scopes: issuer.Scopes, BearerMethods: []string{"header"}}
	for _, app := range current.Config.Apps {
		if app.Path() == path {
			document.App, document.Name = &app, app.DisplayName
		}
	}
	masked, _ := current.Secrets.Redactor().JSON(string(encode(document)))
	w.Header().Set("Access-Control-Allow-Origin", "*")
	writeJSON(w, http.StatusOK, jsontext.Value(masked))
}

// refuse answers a request that a token should have let in, with a challenge if another token would help.
func (s *server) refuse(w http.ResponseWriter, r *http.Request, tenant string, err error) {
	current, public := s.Catalog.Current(), s.Service.Public(tenant, err)
	// As a 401, this has the client renew its token and ask again.
	if grant, issued := catalog.GrantOf(r.Context()); issued && public.Code == api.CodeForbidden && !grant.Holds(current.Issuer) {
		public = api.Errorf(api.CodeUnauthenticated, "the token expired, or its issuer's settings changed, during the request, which may have taken effect; "+
			"repeat it with a new token and the same key")
	}
	if lacksScope := errors.Is(err, oauth.ErrScope); current.Issuer != nil && (lacksScope || public.Code == api.CodeUnauthenticated) {
		origin, path := splitURL(current.Issuer.Base + resourcePath(current, r.URL.EscapedPath()))
		// The config's checks leave nothing in these that needs an escape.
		challenge := `Bearer resource_metadata="` + origin + metadataPath + path + `"`
		if scopes := current.Issuer.Scopes; len(scopes) > 0 {
			challenge += `, scope="` + strings.Join(scopes, " ") + `"`
		}
		if _, given := bearer(r); lacksScope {
			challenge += `, error="insufficient_scope"`
		} else if given {
			challenge += `, error="invalid_token"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
	}
	writeProblem(w, r, public)
}
