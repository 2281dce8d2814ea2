package server

import (
	"net/http"
	"path"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// guardRedirects stands before the mux, which answers a path such as /v1//runs
// with a redirect that repeats the whole URL, and any secret in it.
func (s *server) guardRedirects(mux http.Handler) http.HandlerFunc {
	redirect := s.guard(func(w http.ResponseWriter, r *http.Request, by api.Caller) error {
		if _, masked := s.Catalog.Current().Secrets.For(by.Tenant).Text(r.URL.RequestURI()); masked > 0 {
			return ErrNoRoute()
		}
		mux.ServeHTTP(w, r)
		return nil
	})
	return func(w http.ResponseWriter, r *http.Request) {
		asked := r.URL.EscapedPath()
		if clean := path.Clean(asked); strings.HasPrefix(asked, "/") && (asked == clean || clean != "/" && asked == clean+"/") {
			mux.ServeHTTP(w, r)
		} else {
			redirect(w, r)
		}
	}
}
