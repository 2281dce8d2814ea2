package server

import (
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// authenticate uses the embedder's hook, or else the tokens and the issuer that the config has now.
func (s *server) authenticate(r *http.Request) (*http.Request, api.Caller, error) {
	if s.Authenticate != nil {
		caller, err := s.Authenticate(r)
		if err != nil && api.CodeOf(err) == "" {
			err = api.Errorf(api.CodeUnauthenticated, "%v", err)
		}
		return r, caller, err
	}
	token, given := bearer(r)
	if !given {
		return r, api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the request needs the header Authorization: Bearer TOKEN")
	}
	current := s.Catalog.Current()
	if caller, ok := current.Caller(token); ok {
		return r.WithContext(catalog.WithToken(r.Context(), token)), caller, nil
	}
	if current.Issuer == nil {
		return r, api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the token is not one of this host's; ask its operator for one")
	}
	grant, err := current.Issuer.Verify(r.Context(), token, resourcePath(current, r.URL.EscapedPath()))
	if err != nil {
		return r, api.Caller{}, err
	}
	r = r.WithContext(catalog.WithGrant(r.Context(), grant))
	return r, grant.Caller, refuseOwnToken(r, []byte(r.URL.RequestURI()+"\n"+r.Header.Get("Idempotency-Key")))
}

func bearer(r *http.Request) (token string, given bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// refuseOwnToken keeps an issuer's token from plugins and the ledger. It is not
// among the known secrets, so nothing further in could be relied on to mask it.
func refuseOwnToken(r *http.Request, part []byte) error {
	if _, issued := catalog.GrantOf(r.Context()); issued {
		// The end of the signature will do, and a finder of all of it would be slow to build.
		const tail = 64
		if token, _ := bearer(r); redact.New([]string{token[max(0, len(token)-tail):]}).Contains(part) {
			return api.Errorf(api.CodeInvalidRequest, "the request holds its own access token; send that only in the Authorization header")
		}
	}
	return nil
}
