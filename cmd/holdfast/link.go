package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
)

const (
	// patience is how long a command waits for a host that has gone to come back.
	patience   = 30 * time.Second
	retryPause = 50 * time.Millisecond
)

// A link is a command's way to its host: the server at --url, the process that
// has the data directory, or else a host that the link opens itself. When the
// data directory's host goes, the link finds the next one, or becomes it.
type link struct {
	cfg    config.Config
	opts   host.Options
	tenant string
	remote *address
	http   *http.Transport

	mu  sync.Mutex
	own *localHost
	// reached: the remote server has answered, so it is worth waiting for.
	reached bool
}

// connect makes a link. With standby, a host that it opens sends no model or tool call.
func (s *settings) connect(standby bool) (*link, error) {
	l := &link{tenant: cmp.Or(s.tenant, defaultTenant), opts: host.Options{Logger: quietLogger()}, http: &http.Transport{}}
	var err error
	if l.cfg, err = s.load(); err != nil {
		return nil, err
	}
	l.opts.Standby = standby
	if s.url == "" {
		return l, nil
	}

	u, err := url.Parse(s.url)
	token, tokenErr := config.Secret{Env: tokenEnv}.Read()
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "":
		return nil, errors.New("--url must be a server's address, such as http://127.0.0.1:7420")
	case tokenErr != nil:
		return nil, fmt.Errorf("--url needs the server's token: %w", tokenErr)
	case s.tenant != "":
		return nil, errors.New("--tenant does not go with --url: the token decides the tenant")
	}
	l.remote, l.http.Proxy = &address{URL: strings.TrimRight(s.url, "/"), Token: token}, http.ProxyFromEnvironment
	return l, nil
}

// withLink runs f with a link, and closes it afterwards.
func (s *settings) withLink(standby bool, f func(*link) error) error {
	l, err := s.connect(standby)
	if err != nil {
		return err
	}
	err = f(l)
	l.http.CloseIdleConnections()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.own != nil {
		if closeErr := l.own.close(); closeErr != nil {
			l.opts.Logger.Warn("the host did not close cleanly", "error", closeErr)
		}
	}
	return err
}

// A lostError means that the host went away, or has not come yet. The request
// may or may not have reached it.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// locate returns the address of the host as things now stand.
func (l *link) locate(ctx context.Context) (address, error) {
	if l.remote != nil {
		return *l.remote, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.own != nil {
		return l.own.address, nil
	}
	own, err := claimDataDir(l.cfg)
	switch {
	case err != nil:
		return address{}, err
	case own == nil:
		if addr, ok := readServerFile(l.cfg.DataDir); addr.Format > serverFormat {
			return address{}, fmt.Errorf("a newer Holdfast is serving the data directory %s; upgrade Holdfast, or give that server's --url", l.cfg.DataDir)
		} else if ok {
			return addr, nil
		}
		return address{}, lostError{fmt.Errorf("another process has the data directory %s, and does not serve it", l.cfg.DataDir)}
	}
	if err := own.open(ctx, l.opts); err != nil {
		return address{}, errors.Join(err, own.close())
	}
	l.own = own
	return own.address, nil
}

// RoundTrip sends a request, whose URL has only a path and query, to the host.
func (l *link) RoundTrip(req *http.Request) (*http.Response, error) {
	addr, err := l.locate(req.Context())
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	if req.URL, err = url.Parse(addr.URL + req.URL.RequestURI()); err != nil {
		return nil, err
	}
	req.Host = ""
	req.Header.Set("Authorization", "Bearer "+addr.Token)
	if l.remote == nil {
		req.Header.Set(tenantHeader, url.PathEscape(l.tenant)) // changes no valid name
	}

	resp, err := l.http.RoundTrip(req)
	l.mu.Lock()
	defer l.mu.Unlock()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return nil, exitError{exitFailed, fmt.Errorf("cannot trust %s; check --url, and for a private CA put the path of its certificate in SSL_CERT_FILE: %w", addr.URL, err)}
	case err != nil && l.remote != nil && !l.reached:
		return nil, exitError{exitFailed, fmt.Errorf("cannot reach %s; check --url, and that the server is up: %w", addr.URL, err)}
	case err != nil:
		return nil, lostError{fmt.Errorf("lost the host at %s: %w", addr.URL, err)}
	case l.remote == nil && resp.StatusCode == http.StatusUnauthorized:
		return nil, lostError{errors.Join(fmt.Errorf("the host at %s has been replaced", addr.URL), resp.Body.Close())}
	}
	l.reached = true
	return resp, nil
}

// persist calls f, which must be safe to repeat, until it ends with anything
// but the loss of the host, or the host has been gone too long.
func persist(ctx context.Context, f func() error) error {
	var lostAt time.Time
	for {
		began := time.Now()
		err := f()
		if _, lost := errors.AsType[lostError](err); !lost {
			return err
		}
		// An attempt that lasted had a host, so the wait begins afresh.
		if lostAt.IsZero() || time.Since(began) > time.Second {
			lostAt = time.Now()
		}
		if time.Since(lostAt) > patience {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
