package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/holdfast/holdfast/internal/netaddr"
)

// A client reaches one repository, for one push or pull.
type client struct {
	*remote.Repository
	transport *http.Transport
}

func newClient(ref registry.Reference) *client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	local := netaddr.IsLoopback((&url.URL{Host: ref.Registry}).Hostname())
	return &client{transport: transport, Repository: &remote.Repository{
		Reference: ref, PlainHTTP: local,
		Client: &auth.Client{
			Client:     &http.Client{Transport: httpsOnly{next: retry.NewTransport(transport), exceptLoopback: local}},
			Header:     http.Header{"User-Agent": {"holdfast"}},
			Credential: dockerCredential,
			Cache:      auth.NewCache(),
		},
	}}
}

func (c *client) close() { c.transport.CloseIdleConnections() }

// dockerCredential is called only if the registry asks who is there.
func dockerCredential(ctx context.Context, host string) (auth.Credential, error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("reading Docker's credentials, which DOCKER_CONFIG can point to: %w", err)
	}
	return credentials.Credential(store)(ctx, host)
}

// explain adds the remedy to an error from the registry.
func (c *client) explain(err error) error {
	reply, ok := errors.AsType[*errcode.ErrorResponse](err)
	refused := ok && (reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden)
	switch {
	case refused || errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf(`the registry refused access; check the name, and run "docker login %s": %w`, c.Reference.Registry, err)
	case errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("the registry does not have it; check the repository and tag: %w", err)
	}
	return err
}

// httpsOnly sees every request, so it also covers the addresses that a registry
// hands out for redirects, uploads and tokens.
type httpsOnly struct {
	next           http.RoundTripper
	exceptLoopback bool
}

func (t httpsOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "https" || t.exceptLoopback && netaddr.IsLoopback(req.URL.Hostname()) {
		return t.next.RoundTrip(req)
	}
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, fmt.Errorf("the registry pointed to %s by plain HTTP, which is only for loopback", req.URL.Host)
}
