package outbound

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/httpdoor"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
	"github.com/holdfast/holdfast/host/internal/store"
)

const token = "token-of-the-caller"

var caller = api.Caller{Tenant: "acme", Subject: "caller", Role: api.RoleOperator, ByToken: true}

// A native is a plugin that runs outside Wasm. Its messages are still copied, as they would be.
type native struct {
	plugin guest.Plugin
	config string
}

func (n native) Name() string              { return n.plugin.Name }
func (native) Digest() string              { return "sha256:0" }
func (native) Ready(context.Context) error { return nil }
func (native) Retain() bool                { return true }
func (native) Release()                    {}

func (n native) Call(_ context.Context, _ string, req *abi.Request) (*abi.Reply, error) {
	req.Plugin, req.Config = n.plugin.Name, n.config
	packed, err := req.MarshalMsg(nil)
	if req = new(abi.Request); err == nil {
		_, err = req.UnmarshalMsg(packed)
	}
	reply := guest.Handle(req, nil, n.plugin)
	if reply.Error != nil {
		return nil, reply.Error
	}
	return reply, err
}

type dir string

func (d dir) Path(name string) string { return filepath.Join(string(d), name) }

func (d dir) Replace(name string, contents []byte) error {
	return os.WriteFile(d.Path(name), contents, 0o600)
}

// A node is a disk, and the hosts that come and go on it.
type node struct {
	t    *testing.T
	disk *ledgertest.Disk
	dir  dir
	// furnish fills in the catalog of each host, whose requests go to peer.
	furnish   func(*catalog.Parts, *egress.Client)
	peer      http.RoundTripper
	limits    config.Limits
	authorize func(context.Context, api.Access) error
	meter     func(*host) api.Meter

	mu   sync.Mutex
	host *host
}

// A host is one life of a node.
type host struct {
	*service.Service
	ledger  *ledgertest.Ledger
	store   *store.Store
	egress  *egress.Client
	live    *catalog.Live
	handler http.Handler
}

func newNode(t *testing.T, peer http.RoundTripper, furnish func(*catalog.Parts, *egress.Client)) *node {
	n := &node{t: t, disk: ledgertest.New(), dir: dir(t.TempDir()), furnish: furnish, peer: peer}
	t.Cleanup(n.kill)
	n.start()
	return n
}

func (n *node) start() {
	h := &host{ledger: n.disk.Connect()}
	log, key := slog.New(slog.DiscardHandler), func(bool) (store.Root, error) { return keyring.Of(bytes.Repeat([]byte{7}, 32)), nil }
	h.store = must(store.Open(context.Background(), h.ledger, key, log))
	h.egress = egress.NewClientOver(transport(func(r *http.Request) (*http.Response, error) {
		if h.ledger.Dead() {
			return nil, errors.New("a dead host sends nothing")
		}
		return n.peer.RoundTrip(r)
	}))
	h.live = &catalog.Live{Pin: func(_ *run.Origin, p *run.Policy) catalog.Plugin {
		return h.live.Current().Providers[p.Provider].Plugin
	}}
	c := n.catalog(h)
	h.live.Swap(c)
	limits := c.Config.Limits
	var meter api.Meter
	if n.meter != nil {
		meter = n.meter(h)
	}
	h.Service = must(service.Start(context.Background(), service.Options{
		Store: h.store, Catalog: h.live, Dir: n.dir, Limits: limits, Secrets: c.Secrets, Logger: log, Authorize: n.authorize, Meter: meter,
		// A workspace that never holds still must not disturb a remote run's answers.
		Workspace: func(_ context.Context, o api.Origin) (string, error) {
			if o.Agent == "far" {
				return time.Now().String(), nil
			}
			return "", nil
		},
	}))
	door := httpdoor.New(adapt.Options{Service: h.Service, Catalog: h.live, Limits: limits, Secrets: c.Secrets, Logger: log})
	h.handler = server.New(server.Options{Service: h.Service, Catalog: h.live, Limits: limits, HTTP: door})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.host = h
}

func (n *node) catalog(h *host) *catalog.Catalog {
	parts := catalog.Parts{
		Config: config.Config{Limits: n.limits, Tokens: map[string]config.Token{caller.Subject: {Tenant: caller.Tenant}}},
		Tokens: map[string]api.Caller{token: caller}, Secrets: redact.NewSource(token), Added: new(catalog.Added),
	}
	n.furnish(&parts, h.egress)
	parts.Config = parts.Config.WithDefaults()
	return catalog.New(parts)
}

func (n *node) reload() { n.host.live.Swap(n.catalog(n.host)) }

// kill leaves the host no chance to write anything more.
func (n *node) kill() {
	if n.host != nil {
		n.host.ledger.Kill()
		n.stop(0)
	}
}

func (n *node) stop(grace time.Duration) {
	n.mu.Lock()
	h := n.host
	n.host = nil
	n.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	h.Close(ctx)
	h.egress.Close()
	h.store.Close(context.Background())
	h.ledger.Kill()
	synctest.Wait()
}

func (n *node) restart() {
	n.kill()
	n.start()
}

// revive restarts a host that its ledger has cut off, and reports whether it had to.
func (n *node) revive() bool {
	synctest.Wait()
	dead := n.host.ledger.Dead()
	if dead {
		n.restart()
	}
	return dead
}

// RoundTrip serves a request. A host that dies over it gives no answer.
func (n *node) RoundTrip(r *http.Request) (*http.Response, error) {
	n.mu.Lock()
	h := n.host
	n.mu.Unlock()
	if h == nil || h.ledger.Dead() {
		return nil, errors.New("connection refused")
	}
	resp, err := serve(h.handler, r)
	if h.ledger.Dead() {
		return nil, errors.New("connection reset")
	}
	return resp, err
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func serve(handler http.Handler, r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host, r.Body = r.URL.Host, cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w.Result(), r.Context().Err()
}

func (n *node) submit(sub api.Submission) (api.Run, error) {
	sub.Key = cmp.Or(sub.Key, sub.Task)
	return n.host.Submit(context.Background(), caller, sub, service.SubmitOptions{})
}

func (n *node) get(id string) api.Run { return must(n.host.Get(context.Background(), caller, id, 0)) }

func (n *node) runs() []api.Run {
	return must(n.host.List(context.Background(), caller, api.Filter{})).Runs
}

// after lets time pass, and returns the run as it then is.
func (n *node) after(pause time.Duration, id string) api.Run {
	time.Sleep(pause)
	synctest.Wait()
	return n.get(id)
}

func (n *node) events(id string) (types []api.EventType) {
	for _, e := range must(n.host.Events(context.Background(), caller, id, 0)).Events {
		types = append(types, e.Type)
	}
	return types
}

// model is one that does as its task says. It asks each question, which ends
// with a question mark, in turn; it calls "delegate to NAME: TASK"; it never
// ends "hang"; and it takes a second to answer anything with its last message.
func model(ctx context.Context, _ effect.Plugin, call effect.ModelCall) (effect.Reply, error) {
	messages := call.Turn.Messages
	task, turn, last := messages[0].Parts[0].Text, len(messages)/2, messages[len(messages)-1].Parts[0].Text
	pause := time.Second
	if task == "hang" {
		pause = 1000 * time.Hour
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
		return effect.Reply{}, ctx.Err()
	}
	tool := func(name, arguments string) (effect.Reply, error) {
		return effect.Reply{Parts: []abi.Part{{Kind: abi.PartToolCall, CallID: "c", Name: name, Text: arguments}}}, nil
	}
	if questions := slices.DeleteFunc(strings.Fields(task), func(w string) bool { return !strings.HasSuffix(w, "?") }); strings.HasPrefix(task, "delegate to ") && turn == 0 {
		agent, brief, _ := strings.Cut(strings.TrimPrefix(task, "delegate to "), ": ")
		return tool("delegate", `{"agent":"`+agent+`","task":"`+brief+`"}`)
	} else if !strings.HasPrefix(task, "delegate to ") && turn < len(questions) {
		return tool("ask_user", `{"question":"`+questions[turn]+`"}`)
	}
	if task == "fail" {
		return effect.Reply{Tail: "so far"}, api.Errorf(api.CodeUpstreamFailed, "no luck")
	}
	text := "done: " + last + call.Turn.Context
	return effect.Reply{Tail: text, Parts: []abi.Part{{Kind: abi.PartText, Text: text}}, InputTokens: 7}, nil
}

func local() catalog.Provider { return catalog.Provider{Plugin: native{}, Call: model} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func mentions(t *testing.T, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Errorf("%q does not mention %q", text, words)
	}
}

// sweep runs a story with no fault, and then with a kill just before and just after each of
// a node's commits. The story calls arm once it has set up, and reports whether the node died.
func sweep(t *testing.T, atLeast int, story func(t *testing.T, arm func(*node)) (killed bool)) {
	var commits int
	synctest.Test(t, func(t *testing.T) {
		var victim *node
		story(t, func(n *node) { victim, commits = n, -n.disk.Commits() })
		commits += victim.disk.Commits()
	})
	if commits < atLeast {
		t.Fatalf("the story has only %d commits", commits)
	}
	for n := range commits {
		for _, fault := range []ledgertest.Fault{ledgertest.DieBefore, ledgertest.DieAfter} {
			synctest.Test(t, func(t *testing.T) {
				if killed := story(t, func(victim *node) { victim.disk.InjectAfter(n, fault) }); !killed || t.Failed() {
					t.Fatalf("%s commit %d; killed: %v", fault, n+1, killed)
				}
			})
		}
	}
	t.Logf("%d commits", commits)
}

// bodyOf leaves the body to be read again.
func bodyOf(r *http.Request) string {
	body := must(io.ReadAll(cmp.Or[io.ReadCloser](r.Body, http.NoBody)))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

func respond(r *http.Request, status int, body string) (*http.Response, error) {
	return serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}), r)
}

// failure is empty for a run that has none.
func failure(run api.Run) api.Error { return *cmp.Or(run.Error, new(api.Error)) }
