//go:build linux

package clustertest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

const (
	hostCount = 3
	tenant    = "acme"
	// mainAgent is never sealed.
	mainAgent = "clerk"
)

// A fleet is the hosts, and all that they talk to.
type fleet struct {
	t        testing.TB
	database *pgtest.Server
	ledger   ledger
	upstream *upstream
	hosts    []*host
	client   *http.Client

	dir, logDir, config, rootKey, token string
}

// newFleet starts the hosts all at once, on an empty database. limits is the body of the config's [limits].
func newFleet(t testing.TB, limits string, sealable ...string) *fleet {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	f := &fleet{
		t: t, database: pgtest.New(t), upstream: newUpstream(t),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 512}, Timeout: patience},
		dir:    t.TempDir(), logDir: t.ArtifactDir(),
		rootKey: base64.StdEncoding.EncodeToString(key), token: rand.Text(),
	}
	t.Cleanup(f.client.CloseIdleConnections)
	check(t, build())
	f.ledger = ledger{t: t, url: f.database.Database(t)}
	f.config = fmt.Sprintf(configFormat, f.upstream.url, tenant, limits)
	for _, agent := range append([]string{mainAgent}, sealable...) {
		f.config += fmt.Sprintf(agentFormat, agent, agent != mainAgent)
	}
	for i := range hostCount {
		h := &host{fleet: f, name: fmt.Sprint("host", i), proxy: pgtest.NewProxy(t, f.ledger.url)}
		h.replaceDisk()
		f.hosts = append(f.hosts, h)
	}
	t.Cleanup(func() {
		for _, h := range f.hosts {
			h.kill()
		}
	})
	for _, h := range f.hosts {
		h.launch()
	}
	for _, h := range f.hosts {
		h.awaitServing()
	}
	return f
}

const configFormat = `
listen = "127.0.0.1:0"

[ledger]
plugin = "postgres"
url_env = "DATABASE_URL"

[tokens.test]
env = "TEST_TOKEN"
tenant = %[2]q
role = "operator"

[providers.model]
plugin = "openai"
url = "%[1]s/v1"
config = { model = "scripted" }

[tools.once]
url = "%[1]s/tools/once"
effect = "once"

[tools.keyed]
url = "%[1]s/tools/keyed"
effect = "keyed"

[limits]
%[3]s
`

const agentFormat = `
[agents.%s]
provider = "model"
tools = ["once", "keyed"]
sealable = %t
`

// A host is one machine of the fleet, on which one process after another serves.
type host struct {
	fleet *fleet
	name  string
	// proxy is its way to the database.
	proxy *pgtest.Proxy
	// url is nil while it is down, since its port may then be anyone's.
	url atomic.Pointer[string]
	// unavailable counts its 503s.
	unavailable atomic.Int64

	dir, log string
	starts   int
	process  *exec.Cmd
	exited   chan struct{}
}

// replaceDisk gives the next process an empty data directory.
func (h *host) replaceDisk() {
	t := h.fleet.t
	h.dir = filepath.Join(h.fleet.dir, fmt.Sprint(h.name, "-", h.starts))
	check(t, os.Mkdir(h.dir, 0o700))
	check(t, os.WriteFile(filepath.Join(h.dir, "holdfast.toml"), []byte(h.fleet.config), 0o600))
}

func (h *host) start() {
	h.launch()
	h.awaitServing()
}

func (h *host) launch() {
	f := h.fleet
	h.starts++
	h.log = filepath.Join(f.logDir, fmt.Sprintf("%s-%03d.log", h.name, h.starts))
	log, err := os.Create(h.log)
	check(f.t, err)
	defer log.Close()

	cmd := holdfast(h.dir, "serve")
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(cmd.Env, "HOLDFAST_KEY="+f.rootKey, "TEST_TOKEN="+f.token, "DATABASE_URL="+h.proxy.URL)
	check(f.t, cmd.Start())
	exited, path := make(chan struct{}), h.log
	h.process, h.exited = cmd, exited
	go func() {
		defer close(exited)
		if err := cmd.Wait(); h.url.Swap(nil) != nil {
			f.t.Errorf("%s exited by itself: %v\n%s", h.name, err, tail(path))
		}
	}()
}

var servingLine = regexp.MustCompile(`serving.*(http://127\.0\.0\.1:\d+)\D`)

func (h *host) awaitServing() {
	t := h.fleet.t
	await(t, h.name+" to serve", func() bool {
		if closed(h.exited) {
			t.Fatalf("%s did not start:\n%s", h.name, tail(h.log))
		}
		text, err := os.ReadFile(h.log)
		check(t, err)
		match := servingLine.FindSubmatch(text)
		if match != nil {
			h.url.Store(new(string(match[1])))
		}
		return match != nil
	})
}

func (h *host) signal(s syscall.Signal) { check(h.fleet.t, h.process.Process.Signal(s)) }

func (h *host) kill() {
	if h.url.Store(nil); h.process != nil {
		_ = h.process.Process.Kill() // fails only if it has ended
		<-h.exited
	}
}

func (h *host) stop() {
	h.beginStop()
	h.awaitStopped()
}

func (h *host) beginStop() {
	h.url.Store(nil)
	h.signal(syscall.SIGTERM)
}

func (h *host) awaitStopped() {
	t := h.fleet.t
	await(t, h.name+" to stop", func() bool { return closed(h.exited) })
	if state := h.process.ProcessState; !state.Success() {
		t.Fatalf("%s was asked to stop, and ended with %v:\n%s", h.name, state, tail(h.log))
	}
}

func tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-4096):])
}
