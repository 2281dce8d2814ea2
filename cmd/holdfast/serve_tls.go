package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/host/config"
)

// A certificate is the pair that new connections get. It has none if the server speaks plain HTTP.
type certificate struct {
	files config.TLS
	pair  atomic.Pointer[tls.Certificate]
}

// load keeps the pair that it has, unless the files hold a good one.
func (c *certificate) load(files config.TLS, log *slog.Logger) error {
	chain, err := config.Secret{File: files.CertFile}.Read()
	if err != nil {
		return fmt.Errorf("cannot read tls.cert_file: %w", err)
	}
	key, err := config.Secret{File: files.KeyFile}.Read()
	if err != nil {
		return fmt.Errorf("cannot read tls.key_file: %w", err)
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return fmt.Errorf("tls.cert_file %s and tls.key_file %s must be a certificate and its unencrypted private key, both in PEM: %w", files.CertFile, files.KeyFile, err)
	}
	// The clock that counts is the client's, so this is no error.
	if now, leaf := time.Now(), pair.Leaf; leaf != nil && (now.Before(leaf.NotBefore) || now.After(leaf.NotAfter)) {
		log.Warn("the certificate is not valid now, so clients will refuse it", "file", files.CertFile, "from", leaf.NotBefore, "until", leaf.NotAfter)
	}
	c.files = files
	c.pair.Store(&pair)
	return nil
}

// reload reads the files again, for a server that is running.
func (c *certificate) reload(files config.TLS, log *slog.Logger) {
	var err error
	switch wanted := files != (config.TLS{}); {
	case wanted != c.inUse():
		err = errors.New("[tls] cannot be added or removed while the host runs; put it back, or restart the host")
	case !wanted:
		return
	default:
		err = c.load(files, log)
	}
	if err != nil {
		log.Error("the certificate was not reloaded, and connections are served as before", "error", err)
		return
	}
	log.Info("reloaded the certificate", "file", files.CertFile)
}

func (c *certificate) inUse() bool { return c.pair.Load() != nil }

// secure returns the listener to serve on, and its URL.
func (c *certificate) secure(listener net.Listener, log *slog.Logger) (net.Listener, string) {
	addr := listener.Addr()
	if c.inUse() {
		// HTTP/2 is not offered. Its streams share one window, which bodies that wait for room would fill.
		return tls.NewListener(listener, &tls.Config{
			MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.pair.Load(), nil },
		}), "https://" + addr.String()
	}
	if tcp, ok := addr.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
		log.Warn("serving plain HTTP beyond loopback, so tokens cross the network in the clear; set [tls], or let only a TLS proxy reach the port", "listen", addr.String())
	}
	return listener, "http://" + addr.String()
}
