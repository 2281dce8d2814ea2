package server

import (
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// Tokens returns an authenticator for bearer tokens, given each one's caller.
func Tokens(callers map[string]api.Caller) func(*http.Request) (api.Caller, error) {
	// Looking up a hash tells nothing, by its timing, about the tokens themselves.
	byHash := map[[sha256.Size]byte]api.Caller{}
	for token, caller := range callers {
		byHash[sha256.Sum256([]byte(token))] = caller
	}
	return func(r *http.Request) (api.Caller, error) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the request needs the header Authorization: Bearer TOKEN")
		}
		caller, ok := byHash[sha256.Sum256([]byte(strings.TrimSpace(token)))]
		if !ok {
			return api.Caller{}, api.Errorf(api.CodeUnauthenticated, "the token is not one of this host's; ask its operator for one")
		}
		return caller, nil
	}
}
