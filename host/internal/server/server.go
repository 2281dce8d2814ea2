// Package server is the HTTP door: authentication, limits on requests, the core
// routes, and the way in to each adapter.
package server

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/metrics"
	"github.com/holdfast/holdfast/host/internal/service"
	"github.com/holdfast/holdfast/host/internal/share"
)

// Options are what a handler is made of.
type Options struct {
	Service *service.Service
	Catalog *catalog.Live
	Limits  config.Limits
	// Authenticate is nil for the config's tokens.
	Authenticate func(*http.Request) (api.Caller, error)
	// MCP and HTTP serve the adapters that speak each.
	MCP, HTTP Door

	// The rest are shared by all of a host's handlers. If nil, each has its own.
	Logger  *slog.Logger
	Metrics *metrics.Set
	// Bodies is the room for large bodies, from their reading until their admission or answer.
	Bodies *share.Pool
}

// A Route serves an authenticated request. It returns an error only if it has
// written nothing, and the error is then sent as a problem.
type Route func(http.ResponseWriter, *http.Request, api.Caller) error

// identityHeader carries [service.Service.Identity] in each answer, and in a
// request the one that its sender relies on.
const identityHeader = "Holdfast-Identity"

type server struct {
	Options
	origins *http.CrossOriginProtection
}

// New returns the handler for all routes.
func New(opts Options) http.Handler {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if opts.Metrics == nil {
		opts.Metrics = metrics.New()
	}
	if opts.Bodies == nil {
		opts.Bodies = share.New(int64(opts.Limits.AdmissionMemory))
	}
	s := &server{opts, http.NewCrossOriginProtection()}
	mux := http.NewServeMux()
	for pattern, handler := range s.openRoutes() {
		mux.Handle(pattern, handler)
	}
	for pattern, route := range s.guardedRoutes() {
		mux.Handle(pattern, s.guard(route))
	}
	mux.Handle("/", s.mounts(s.guard(noRoute(mux))))
	return s.observe(s.guardRedirects(mux))
}

// openRoutes need no token.
func (s *server) openRoutes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /healthz":              s.ready,
		"GET /openapi.json":         describe,
		"GET /livez":                alive,
		"GET " + metadataPath:       s.metadata,
		"GET " + metadataPath + "/": s.metadata,
	}
}

func (s *server) guardedRoutes() map[string]Route {
	return map[string]Route{
		"POST /v1/runs":                     s.submit,
		"GET /v1/runs":                      s.list,
		"GET /v1/runs/{id}":                 s.get,
		"DELETE /v1/runs/{id}":              byID(s.Service.Delete),
		"GET /v1/runs/{id}/events":          s.events,
		"POST /v1/runs/{id}/cancel":         byID(s.Service.Cancel),
		"POST /v1/runs/{id}/pause":          byID(s.Service.Pause),
		"POST /v1/runs/{id}/resume":         s.resume,
		"POST /v1/runs/{id}/resolve":        s.resolve,
		"GET /v1/runs/{id}/leases":          byID(s.Service.Leases),
		"POST /v1/runs/{id}/leases/revoke":  s.revoke,
		"POST /v1/threads":                  s.createThread,
		"GET /v1/threads":                   s.listThreads,
		"GET /v1/threads/{id}":              byID(s.Service.Thread),
		"DELETE /v1/threads/{id}":           byID(s.Service.DeleteThread),
		"POST /v1/threads/{id}/interrupt":   s.interruptThread,
		"POST /v1/threads/{id}/stop":        byID(s.Service.StopThread),
		"POST /v1/threads/{id}/clear-queue": byID(s.Service.ClearThreadQueue),
		"POST /v1/threads/{id}/rename":      s.renameThread,
		"POST /v1/threads/{id}/archive":     byID(s.Service.ArchiveThread),
		"POST /v1/threads/{id}/unarchive":   byID(s.Service.UnarchiveThread),
		"GET /v1/agents":                    s.agents,
		"GET /v1/agents/{name}":             s.agent,
		"POST /v1/agents/{name}/seal":       s.seal,
		"POST /v1/agents/{name}/forks":      s.fork,
		"GET /v1/secrets":                   s.listSecrets,
		"GET /v1/secrets/{name}":            onSecret(s.Service.Secret),
		"PUT /v1/secrets/{name}":            s.setSecret,
		"DELETE /v1/secrets/{name}":         onSecret(s.Service.DeleteSecret),
		"POST /v1/secrets/rotate":           s.rotate,
		"POST /v1/secrets/shred":            s.shred,
		"POST /v1/backup":                   s.backup,
		"GET /v1/plugins":                   s.listPlugins,
		"POST /v1/plugins":                  s.loadPlugin,
		"DELETE /v1/plugins/{kind}/{name}":  s.unloadPlugin,
		"GET /metrics":                      s.metrics,
	}
}

// guard authenticates before anything of the request is read.
func (s *server) guard(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkHost(r, false); err != nil {
			s.refuse(w, r, "", err)
			return
		}
		r, caller, err := s.admit(w, r)
		if err == nil {
			err = route(w, r, caller)
		}
		if err != nil {
			s.refuse(w, r, caller.Tenant, err)
		}
	}
}

// admit authenticates a request, and refuses one that was meant for another store or caller.
func (s *server) admit(w http.ResponseWriter, r *http.Request) (*http.Request, api.Caller, error) {
	r, caller, err := s.authenticate(r)
	if err != nil {
		return r, caller, err
	}
	r = forTenant(r, caller.Tenant)
	identity := s.Service.Identity(caller)
	w.Header().Set(identityHeader, identity)
	if pinned := r.Header.Get(identityHeader); pinned != "" && pinned != identity {
		err = api.Errorf(api.CodeEnvironmentChanged, "the request's %s is not this host's for this caller: its data was replaced, "+
			"or the token is another's, so it knows nothing of earlier keys and runs", identityHeader)
	}
	return r, caller, err
}

// noRoute answers in place of the mux, whose own refusals are plain text.
func noRoute(mux *http.ServeMux) Route {
	return func(w http.ResponseWriter, r *http.Request, _ api.Caller) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			return ErrNoRoute()
		}
		return ErrMethod(w, allowed...)
	}
}

// ErrMethod is the answer for a method that a route does not take.
func ErrMethod(w http.ResponseWriter, allowed ...string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return api.Errorf(api.CodeMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
}

// ErrNoRoute is the answer for a path that nothing is mounted at.
func ErrNoRoute() error {
	return api.Errorf(api.CodeNotFound, "there is no such route; runs are at /v1/runs")
}
