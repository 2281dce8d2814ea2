package pack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/internal/netaddr"
)

const (
	probeTime   = 10 * time.Second
	maxMetadata = 64 << 10
	maxHeaders  = 16 << 10
)

// ping is a request that would start nothing, were it let in.
const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

// Probe asks an endpoint, which [netaddr.CheckPublicURL] has passed, what a client with no token
// would. It makes two requests, both to that origin, and follows no redirect.
func Probe(ctx context.Context, endpoint string) (Source, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTime, fmt.Errorf("no whole answer within %v", probeTime))
	defer cancel()
	u, err := url.Parse(endpoint)
	if err != nil {
		return Source{}, err
	}
	discovery := u.Scheme + "://" + u.Host + "/.well-known/oauth-protected-resource" + u.EscapedPath()
	if err := expectChallenge(ctx, endpoint, discovery); err != nil {
		return Source{}, fmt.Errorf("%s: %w", endpoint, err)
	}
	source, err := readMetadata(ctx, endpoint, discovery)
	if err != nil {
		return Source{}, fmt.Errorf("%s: %w", discovery, err)
	}
	return source, nil
}

// send goes straight to a transport, since following redirects is the work of http.Client.
func send(ctx context.Context, method, address, body string, want int) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "User-Agent": {"holdfast"}}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaders}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%w; check that the server is running, or use a config and --offline", err)
	}
	if resp.StatusCode == want {
		return resp, nil
	}
	resp.Body.Close()
	if resp.StatusCode/100 == 3 {
		return nil, fmt.Errorf("it redirects (%d), and no redirect is followed; give the final address", resp.StatusCode)
	}
	return nil, fmt.Errorf("a request with no token got the status %d, and should get %d; check the address, and the server's [oauth] and public_url", resp.StatusCode, want)
}

func expectChallenge(ctx context.Context, endpoint, discovery string) error {
	resp, err := send(ctx, http.MethodPost, endpoint, ping, http.StatusUnauthorized)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// Headers that do not parse have no challenge.
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate"))
	i := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" })
	if i < 0 || challenges[i].Params["resource_metadata"] != discovery {
		return fmt.Errorf("its 401 does not give %s as resource_metadata; the address must be the server's public_url, then /ADAPTER/AGENT, and it needs [oauth]", discovery)
	}
	return nil
}

func readMetadata(ctx context.Context, endpoint, discovery string) (Source, error) {
	resp, err := send(ctx, http.MethodGet, discovery, "", http.StatusOK)
	if err != nil {
		return Source{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxMetadata))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return Source{}, fmt.Errorf("the metadata is over %d KiB", maxMetadata>>10)
	} else if err != nil {
		return Source{}, err
	}
	var metadata struct {
		oauthex.ProtectedResourceMetadata
		App *config.App `json:"holdfast_app"`
	}
	if err := json.Unmarshal(body, &metadata, json.RejectUnknownMembers(true)); err != nil {
		return Source{}, fmt.Errorf("the metadata is not as this version of holdfast knows it: %w", err)
	}
	switch {
	case metadata.Resource != endpoint:
		return Source{}, fmt.Errorf("its resource is not %s", endpoint)
	case len(metadata.AuthorizationServers) == 0:
		return Source{}, errors.New("it has no authorization_servers")
	}
	for _, issuer := range metadata.AuthorizationServers {
		if err := netaddr.CheckPublicURL(issuer); err != nil {
			return Source{}, fmt.Errorf("authorization_servers: each %w", err)
		}
	}
	if metadata.App != nil {
		err = metadata.App.Validate()
	}
	return Source{endpoint, metadata.AuthorizationServers, metadata.ScopesSupported, metadata.App}, err
}
