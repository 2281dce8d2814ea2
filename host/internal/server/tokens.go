package server

import (
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// byToken authenticates by the tokens that the config has now.
func (s *server) byToken(r *http.Request) (api.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the request needs the header Authorization: Bearer TOKEN")
	}
	caller, ok := s.Catalog.Current().Caller(token)
	if !ok {
		return api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the token is not one of this host's; ask its operator for one")
	}
	return caller, nil
}
