package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/private"
	"github.com/holdfast/holdfast/cmd/holdfast/internal/retire"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// Several commands may use one data directory at once. The one that holds
// server.lock has the host open, and serves the others on a loopback port that
// it writes, with a token, to server.json. The file counts only while the lock is held.
const (
	serverLockFile = "server.lock"
	serverFile     = "server.json"
	serverFormat   = 1
	tenantHeader   = "Holdfast-Tenant"
	// localSubject is the subject of all who come in by the data directory. It is
	// not a valid name, so no token's runs and keys can be taken for theirs.
	localSubject = "@local"
)

// An address is where a host listens, and a token that it takes.
type address struct {
	Format int    `json:"v"`
	URL    string `json:"url"`
	Token  string `json:"token"`
	PID    int    `json:"pid"`
}

// readServerFile reports false while the lock's holder has published nothing.
func readServerFile(dataDir string) (addr address, ok bool) {
	text, err := os.ReadFile(filepath.Join(dataDir, serverFile))
	return addr, err == nil && json.Unmarshal(text, &addr) == nil && addr.Format == serverFormat
}

// A localHost is a host open in this process.
type localHost struct {
	address
	cfg      config.Config
	lock     *flock.Flock
	host     *host.Host
	ceremony *retire.Ceremony
	servers  []*http.Server
	errors   httpErrors
}

// claimDataDir returns nil if another process has the data directory.
func claimDataDir(cfg config.Config) (*localHost, error) {
	if err := makeDataDir(cfg.DataDir); err != nil {
		return nil, fmt.Errorf("cannot create the data directory (data_dir): %w", err)
	}
	l := &localHost{cfg: cfg, lock: flock.New(filepath.Join(cfg.DataDir, serverLockFile))}
	if locked, err := l.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the data directory: %w", err)
	} else if !locked {
		return nil, nil
	}
	if err := l.unpublish(); err != nil {
		return nil, errors.Join(err, l.lock.Close())
	}
	return l, nil
}

// makeDataDir has git ignore a new one, which is often in a checkout and will hold the root key.
func makeDataDir(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(path, ".gitignore"), []byte("*\n"), 0o600)
}

// open starts the host. One on standby is not published, since it could not run
// what others sent it; it is soon gone, and they wait.
func (l *localHost) open(ctx context.Context, opts host.Options) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	l.address = address{Format: serverFormat, URL: "http://" + listener.Addr().String(), Token: rand.Text(), PID: os.Getpid()}

	if l.host, l.ceremony, err = retire.Open(ctx, l.withToken(l.cfg), opts); err != nil {
		return errors.Join(err, listener.Close())
	}
	l.errors.log.Store(l.host.Logger())
	l.serve(listener, http.HandlerFunc(l.serveLocal))
	if opts.Standby {
		return nil
	}
	text, err := json.Marshal(l.address)
	if err != nil {
		return err
	}
	return private.Write(filepath.Join(l.cfg.DataDir, serverFile), text)
}

func (l *localHost) withToken(cfg config.Config) config.Config {
	return withMasked(cfg, "holdfast.local-token", config.Secret{Value: l.Token})
}

func (l *localHost) serveLocal(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+l.Token)) != 1 {
		dropBody(w)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	caller := api.Caller{Tenant: cmp.Or(r.Header.Get(tenantHeader), defaultTenant), Subject: localSubject, Role: api.RoleAdmin}
	l.host.As(caller).Handler().ServeHTTP(w, r)
}

// dropBody ends the connection with the reply. Otherwise net/http would first
// wait, with no deadline, for any body that the request has announced.
func dropBody(w http.ResponseWriter) {
	w.Header().Set("Connection", "close")
	_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // net/http's own writer has deadlines
}

// serve serves until close. The channel gets the error if it stops sooner.
func (l *localHost) serve(listener net.Listener, handler http.Handler) <-chan error {
	server := &http.Server{
		Handler: handler, ErrorLog: log.New(&l.errors, "", 0),
		// The handler sets the deadlines for bodies and replies, since it knows when a request only waits.
		ReadHeaderTimeout: time.Duration(l.cfg.Limits.ClientHeaders), IdleTimeout: time.Duration(l.cfg.Limits.ClientIdle),
		// net/http's own answer to "OPTIONS *" would read a body with no deadline.
		DisableGeneralOptionsHandler: true,
	}
	l.servers = append(l.servers, server)
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	return stopped
}

func (l *localHost) unpublish() error {
	if err := os.Remove(filepath.Join(l.cfg.DataDir, serverFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// close ends within the shutdown grace. The host and its servers stop side by
// side: closing the host is what ends the requests that wait on a run.
func (l *localHost) close() error {
	unpublishErr := l.unpublish()
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	for _, server := range l.servers {
		wg.Go(func() {
			if server.Shutdown(ctx) != nil {
				_ = server.Close() // only connections that would not end are left
			}
		})
	}
	var hostErr error
	if l.host != nil {
		wg.Go(func() { l.ceremony.Close(time.Duration(l.cfg.Limits.ShutdownGrace) * 7 / 10) })
		hostErr = l.host.Close(context.Background())
	}
	// With the host closed, a request has nothing left to do but send its reply.
	lastReplies := time.AfterFunc(time.Duration(l.cfg.Limits.ShutdownGrace)/20, cancel)
	wg.Wait()
	lastReplies.Stop()
	cancel()
	if hostErr != nil {
		// The ledger may still be open, so the next host must wait for this process to exit.
		return errors.Join(unpublishErr, hostErr)
	}
	return errors.Join(unpublishErr, l.lock.Close())
}

// withDataDirs is for work on a stopped host. It keeps other commands waiting, where
// they would fail, and gives f's error its exit status.
func withDataDirs(configs []config.Config, f func() error) (err error) {
	var held os.FileInfo
	for _, cfg := range configs {
		if dir, _ := os.Stat(cfg.DataDir); os.SameFile(dir, held) {
			continue
		}
		own, err := claimDataDir(cfg)
		if err != nil {
			return err
		}
		if own == nil {
			return exitError{exitFailed, fmt.Errorf("%s: %w; stop that one first", cfg.DataDir, host.ErrLocked)}
		}
		defer own.close() // it has only the lock, which ends with the process anyway
		held, _ = os.Stat(cfg.DataDir)
	}
	if err = f(); err != nil && !errors.Is(err, host.ErrCopyRefused) {
		return exitError{exitFailed, err}
	}
	return err
}
