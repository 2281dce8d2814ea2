package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

const tlsConfig = "providers.echo.plugin = 'echo'\nagents.echo.provider = 'echo'\ntls = {cert_file = 'cert.pem', key_file = 'key.pem'}\n"

// selfSigned returns a certificate for loopback, and its key, in PEM.
func selfSigned(t *testing.T, name string, until time.Time) (cert, key string) {
	t.Helper()
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: until}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestServeTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs SIGHUP and SSL_CERT_FILE")
	}
	t.Parallel()
	w, roots := newWorkspace(t, tlsConfig), x509.NewCertPool()
	issue := func(name string) {
		cert, key := selfSigned(t, name, time.Now().Add(time.Hour))
		w.write("cert.pem", cert)
		w.write("key.pem", "\ufeff"+strings.ReplaceAll(key, "\n", "\r\n"))
		roots.AppendCertsFromPEM([]byte(cert))
	}
	w.start("serve", "--listen", "127.0.0.1:0").exits(exitUsage, "cannot read tls.cert_file")
	w.start("doctor").exits(exitUsage, "cannot read tls.cert_file")
	issue("first")
	// The setting would let old versions in, if the server left the minimum to Go.
	w.env = []string{"GODEBUG=tls10server=1"}
	server := w.start("serve", "--listen", "127.0.0.1:0", "--log-format", "json", "--log-level", "debug")
	url := server.prints(&server.stderr, `https://127\.0\.0\.1:\d+`)
	handshake := func(client *tls.Config) string {
		client.RootCAs = roots
		conn, err := tls.Dial("tcp", strings.TrimPrefix(url, "https://"), client)
		if err != nil {
			return err.Error()
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	equal(t, "with TLS 1.2", handshake(&tls.Config{MaxVersion: tls.VersionTLS12}), "first")
	mentions(t, handshake(&tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}), "protocol version not supported")

	equal(t, "by the data directory", w.run("run", "near"), "near\n")
	far := newWorkspace(t, "").withToken(w.token())
	far.start("run", "--url", url, "far").exits(exitFailed, "SSL_CERT_FILE")
	far.env = append(far.env, "SSL_CERT_FILE="+filepath.Join(w.dir, "cert.pem"))
	equal(t, "by the URL", far.run("run", "--url", url, "far"), "far\n")

	// net/http's error quotes what the client offered.
	handshake(&tls.Config{NextProtos: []string{w.token()}})
	server.prints(&server.stderr, `the HTTP server met an error.*\[REDACTED\]`)

	reload := func(logged, serves string) {
		t.Helper()
		if err := server.cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		server.prints(&server.stderr, logged)
		equal(t, "the certificate", handshake(&tls.Config{}), serves)
	}
	_, stranger := selfSigned(t, "stranger", time.Now())
	w.write("key.pem", stranger)
	reload(`certificate was not reloaded.*private key does not match.*\n(?s:.*)reloaded the config`, "first")
	issue("second")
	w.write(defaultConfigFile, "not a config")
	reload(`reloaded the certificate(?s:.*)config was not reloaded`, "second")
	w.write(defaultConfigFile, strings.Split(tlsConfig, "tls")[0])
	reload(`cannot be added or removed`, "second")

	server.terminate().exits(0, `"route":"POST /v1/runs"`)
	for line := range strings.Lines(server.stderr.String()) {
		decode[struct{}](t, line)
	}
}

func TestServeRefusesBadLogFlagsAndLogsItsEndInJSON(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "not a config")
	w.start("serve", "--log-format", "xml").exits(exitUsage, "text or json")
	w.start("serve", "--log-level", "loud").exits(exitUsage, "debug, info, warn or error")
	failed := w.start("serve", "--log-format", "json")
	failed.exits(exitUsage, "")
	mentions(t, decode[struct{ Error string }](t, failed.stderr.String()).Error, "not valid TOML")
}

func TestServeClosesSilentConnections(t *testing.T) {
	t.Parallel()
	for limit, sent := range map[string]string{"client_headers": "GET /livez HTTP/1.1\r\n", "client_idle": "GET /livez HTTP/1.1\r\nHost: h\r\n\r\n"} {
		others := map[string]string{"client_headers": "client_idle", "client_idle": "client_headers"}
		server, url := newWorkspace(t, fmt.Sprintf("limits = {%s = '50ms', %s = '1h'}", limit, others[limit])).serve()
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, sent)
		_, _ = io.Copy(io.Discard, conn)
		// If the connection went only with the server, when the test's patience ended, this fails.
		server.terminate().exits(0, "shutting down")
	}
}

// A wideListener claims an address, and binds nothing.
type wideListener struct {
	net.Listener
	ip net.IP
}

func (l wideListener) Addr() net.Addr { return &net.TCPAddr{IP: l.ip, Port: 7420} }

func TestWarningsAboutTheConnection(t *testing.T) {
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, nil))
	w, expired := newWorkspace(t, ""), new(certificate)
	cert, key := selfSigned(t, "old", time.Now().Add(-time.Hour))
	w.write("both.pem", cert+key)
	both := filepath.Join(w.dir, "both.pem")
	if err := expired.load(config.TLS{CertFile: both, KeyFile: both}, logger); err != nil {
		t.Fatal(err)
	}
	mentions(t, log.String(), "not valid now")

	for ip, warns := range map[string]bool{"127.0.0.1": false, "::1": false, "::": true, "192.0.2.1": true} {
		log.Reset()
		expired.secure(wideListener{ip: net.ParseIP(ip)}, logger)
		equal(t, "the log with TLS", log.String(), "")
		new(certificate).secure(wideListener{ip: net.ParseIP(ip)}, logger)
		equal(t, "a warning for "+ip, strings.Contains(log.String(), "plain HTTP"), warns)
	}
}

func TestProbesAreAnsweredWhileOtherRequestsWaitForTheStart(t *testing.T) {
	for want, host := range map[int]http.Handler{http.StatusNotFound: http.NotFoundHandler(), http.StatusServiceUnavailable: nil} {
		synctest.Test(t, func(t *testing.T) {
			l := newLobby()
			get := func(path string) *httptest.ResponseRecorder {
				w := httptest.NewRecorder()
				l.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
				return w
			}
			early := make(chan int, 1)
			go func() { early <- get("/v1/runs").Code }()
			synctest.Wait()
			ready := get("/healthz")
			equal(t, "/livez", get("/livez").Code, http.StatusOK)
			equal(t, "/healthz", ready.Code, http.StatusServiceUnavailable)
			equal(t, "its code", decode[api.Error](t, ready.Body.String()).Code, api.CodeStarting)
			equal(t, "its Retry-After", ready.Header().Get("Retry-After"), "1")
			equal(t, "answers before the start", len(early), 0)
			l.end(host)
			equal(t, "the request that waited", <-early, want)
			equal(t, "/healthz afterwards", get("/healthz").Code, want)
		})
	}
}
