package server

import (
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
)

// authenticate uses the embedder's hook, or else the tokens that the config has now.
func (s *server) authenticate(r *http.Request) (*http.Request, api.Caller, error) {
	if s.Authenticate != nil {
		caller, err := s.Authenticate(r)
		if err != nil && api.CodeOf(err) == "" {
			err = api.Errorf(api.CodeUnauthenticated, "%v", err)
		}
		return r, caller, err
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return r, api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the request needs the header Authorization: Bearer TOKEN")
	}
	caller, ok := s.Catalog.Current().Caller(token)
	if !ok {
		return r, caller, api.Errorf(api.CodeUnauthenticated, "the token is not one of this host's; ask its operator for one")
	}
	return r.WithContext(catalog.WithToken(r.Context(), token)), caller, nil
}
