package server

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
)

// A Visit is a request to a mounted adapter, once it has been let in.
type Visit struct {
	Mount string
	// Adapter is held, so one version decodes the request and encodes its outcome.
	Adapter catalog.Adapter
	// MountURL is where the client found the mount, and Path is the rest, percent-encoded.
	MountURL, Path string
	// Caller is empty if the request is Anonymous, as one for a discovery document may be.
	Caller    api.Caller
	Anonymous bool
	// Key is the request's Idempotency-Key, if it has one.
	Key string
	// Body is as it came, secrets and all.
	Body []byte
}

// A Door serves a visit. Its error is as a [Route]'s.
type Door func(http.ResponseWriter, *http.Request, Visit) error

// mounts serves the adapters, and passes any other path on.
func (s *server) mounts(other http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		mount, _, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
		adapter, mounted := s.hold(mount)
		if !mounted {
			other.ServeHTTP(w, r)
			return
		}
		defer adapter.Plugin.Release()
		exchangeOf(r).mount = mount
		v := Visit{Mount: mount, Adapter: adapter, MountURL: s.baseURL(r) + "/" + mount, Path: strings.TrimPrefix(r.URL.EscapedPath(), "/"+mount)}
		r, err := s.letIn(w, r, &v)
		if err == nil {
			err = s.visit(w, r, v)
		}
		if err != nil && adapter.Signature == nil {
			s.refuse(w, r, v.Caller.Tenant, err)
		} else if err != nil {
			writeProblem(w, r, s.Service.Public(adapter.Signer.Tenant, err))
		}
	}
}

// hold looks again if the adapter was replaced just as it was found.
func (s *server) hold(mount string) (catalog.Adapter, bool) {
	for {
		if adapter, ok := s.Catalog.Current().Adapters[mount]; !ok || adapter.Plugin.Retain() {
			return adapter, ok
		}
	}
}

// letIn checks all that can be checked without the body, which leaves a signature.
func (s *server) letIn(w http.ResponseWriter, r *http.Request, v *Visit) (_ *http.Request, err error) {
	if err := cmp.Or(s.checkHost(r, !v.Adapter.HTTP), s.checkOrigin(r)); err != nil || v.Adapter.Signature != nil {
		return r, err
	}
	r, v.Caller, err = s.admit(w, r)
	// A wrong token is refused even here, or its owner would take a stranger's answer for its own.
	v.Anonymous = api.CodeOf(err) == api.CodeUnauthenticated && r.Header.Get("Authorization") == "" &&
		v.Adapter.HTTP && r.Method == http.MethodGet && strings.Contains(v.Path, "/.well-known/")
	if v.Anonymous {
		v.Caller, err = api.Caller{}, nil
	}
	return r, err
}

func (s *server) visit(w http.ResponseWriter, r *http.Request, v Visit) (err error) {
	if v.Key, err = idempotencyKey(r.Header); err != nil {
		return err
	}
	if v.Body, err = readBody(r); err != nil {
		return err
	}
	if scheme := v.Adapter.Signature; scheme != nil {
		if err := scheme.Verify(r.Header, v.Body, time.Now()); err != nil {
			return api.Errorf(api.CodeUnauthenticated, "%v", err)
		}
		v.Caller, r = v.Adapter.Signer, forTenant(r, v.Adapter.Signer.Tenant)
	}
	if v.Adapter.HTTP {
		return s.HTTP(w, r, v)
	}
	return s.MCP(w, r, v)
}

// baseURL is where clients reach the handler's root, with no final slash.
func (s *server) baseURL(r *http.Request) string {
	if public := s.Catalog.Current().Config.PublicURL; public != "" {
		return strings.TrimRight(public, "/")
	}
	base := "http://" + r.Host
	if r.TLS != nil {
		base = "https://" + r.Host
	}
	// An embedder may have stripped a prefix, which the request line still has.
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil {
		if prefix, ok := strings.CutSuffix(asked.EscapedPath(), r.URL.EscapedPath()); ok {
			base += prefix
		}
	}
	return base
}
