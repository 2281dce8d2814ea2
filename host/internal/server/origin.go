package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// A web page can point its own name at this machine, and is then of the same
// origin as far as its browser knows. Only the Host header gives that away.

// checkHost refuses a name that is not this host's. If the config gives no
// name, it does so only for MCP on loopback, as that protocol asks.
func (s *server) checkHost(r *http.Request, mcp bool) error {
	cfg := &s.Catalog.Current().Config
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if cfg.PublicURL == "" && len(cfg.AllowedHosts) == 0 && (!mcp || local == nil || !local.IP.IsLoopback()) {
		return nil
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	is := func(name string) bool { return name != "" && strings.EqualFold(name, host) }
	public, _ := url.Parse(cfg.PublicURL) // the config is valid
	if _, err := netip.ParseAddr(host); err == nil || is("localhost") || is(public.Hostname()) || slices.ContainsFunc(cfg.AllowedHosts, is) {
		return nil
	}
	return api.Errorf(api.CodeForbidden, "the request's Host is not a name of this host; if it should be, set public_url or allowed_hosts in the config")
}

// checkOrigin refuses what a browser sends for another site's page.
func (s *server) checkOrigin(r *http.Request) error {
	// A proxy may have replaced the Host that the origin would match.
	if public := s.Catalog.Current().Config.PublicURL; public != "" {
		if origin, _ := splitURL(public); strings.EqualFold(origin, r.Header.Get("Origin")) {
			return nil
		}
	}
	if err := s.origins.Check(r); err != nil {
		return api.Errorf(api.CodeForbidden, "%v", err)
	}
	return nil
}
