package sdkcheck

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

const (
	annsToken = "the-token-of-ann"
	bobsToken = "the-token-of-bob"

	// awkward is text that breaks JSON or a stream which is put together without care.
	awkward = "\"quoted\" \\ <é😀>\r\n\ndata: [DONE]\n\n\x00\u2028 "
)

// A site is a host with the stock module and a ledger on disk, at an address that outlasts a restart.
//
// Its agents "plain" and "asker" use the scripted model, the second with the tool ask_user;
// "payer" has a tool whose calls are lost. "echo" and "writer" echo. The mount "hasty" never waits.
type site struct {
	t      *testing.T
	cfg    config.Config
	server *httptest.Server
	host   atomic.Pointer[host.Host]
	// requests counts those that reached the server. If loses is set, the next one's answer is lost.
	requests atomic.Int64
	loses    atomic.Bool
	model
}

func newSite(t *testing.T, replies ...reply) *site {
	t.Parallel()
	s := &site{t: t, model: model{replies: replies, held: make(chan struct{}, 8), gate: make(chan struct{})}}
	upstream := httptest.NewServer(&s.model)
	t.Cleanup(upstream.Close)
	cache, err := os.UserCacheDir()
	check(t, err)
	s.cfg = config.Config{
		DataDir: t.TempDir(), CacheDir: filepath.Join(cache, "holdfast-test"),
		Tokens: map[string]config.Token{"ann": {Secret: config.Secret{Value: annsToken}}, "bob": {Secret: config.Secret{Value: bobsToken}}},
		Providers: map[string]config.Provider{
			"echo":  {Plugin: config.Plugin{Source: "echo"}},
			"model": {Plugin: config.Plugin{Source: "openai", Config: map[string]any{"model": "m"}}, Endpoint: config.Endpoint{URL: upstream.URL}},
		},
		Tools: map[string]config.Tool{"pay": {Endpoint: config.Endpoint{URL: upstream.URL + "/pay"}}},
		Agents: map[string]config.Agent{
			"plain": {Provider: "model", Description: "Says " + awkward, Capabilities: []string{"saying"}},
			"asker": {Provider: "model", Tools: []string{"ask_user"}},
			"payer": {Provider: "model", Tools: []string{"pay"}},
			"echo":  {Provider: "echo", Sealable: true}, "writer": {Provider: "echo", Writes: true, RequiredContext: []string{"order"}},
		},
		Adapters: map[string]config.Adapter{"hasty": {Plugin: config.Plugin{Source: "openai", Config: map[string]any{"wait_seconds": 0}}}},
	}
	s.start()
	s.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := s.host.Load().Handler()
		if s.requests.Add(1); s.loses.Swap(false) {
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(s.server.Close)
	t.Cleanup(s.stop)
	return s
}

func (s *site) start() {
	h, err := host.Open(s.t.Context(), s.cfg, host.Options{})
	check(s.t, err)
	s.host.Store(h)
}

func (s *site) stop() { check(s.t, s.host.Load().Close(context.Background())) }

func (s *site) restart() {
	s.stop()
	s.start()
}

func (s *site) operator() *host.Client {
	return s.host.Load().As(api.Caller{Tenant: "default", Subject: "ops", Role: api.RoleOperator})
}

// ran checks how many runs there are, and how many calls the model has had.
func (s *site) ran(runs, calls int) {
	s.t.Helper()
	page, err := s.operator().List(s.t.Context(), api.Filter{})
	check(s.t, err)
	if len(page.Runs) != runs || len(s.calls()) != calls {
		s.t.Fatalf("got %d runs and %d model calls, want %d and %d", len(page.Runs), len(s.calls()), runs, calls)
	}
}

// A reply is the deltas of one model call, among which may be these steps.
type reply []string

const (
	hold   = "hold"   // until a release
	cut    = "cut"    // end with no finish reason
	refuse = "refuse" // with a status that is not retried
)

func says(text string) string { return `{"content":` + quote(text) + `}` }

func calls(tool, arguments string) string {
	return `{"tool_calls":[{"index":0,"id":"c","function":{"name":"` + tool + `","arguments":` + quote(arguments) + `}}]}`
}

func asks(question string) string { return calls("ask_user", `{"question":`+quote(question)+`}`) }

// A model gives its replies in order, and refuses any call beyond them.
type model struct {
	replies    []reply
	held, gate chan struct{}

	mu     sync.Mutex
	bodies []string
}

func (m *model) release() { m.gate <- struct{}{} }

func (m *model) calls() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.bodies)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/pay" {
		panic(http.ErrAbortHandler)
	}
	m.mu.Lock()
	steps := reply{refuse}
	if m.bodies = append(m.bodies, string(body)); len(m.bodies) <= len(m.replies) {
		steps = m.replies[len(m.bodies)-1]
	}
	m.mu.Unlock()

	w.Header().Set("Content-Type", "text/event-stream")
	for _, step := range steps {
		switch step {
		case refuse:
			http.Error(w, "no more", http.StatusBadRequest)
			return
		case cut:
			return
		case hold:
			m.held <- struct{}{}
			select {
			case <-m.gate:
			case <-r.Context().Done():
				return
			}
		default:
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", step)
			_ = http.NewResponseController(w).Flush()
		}
	}
	fmt.Fprint(w, openAIScript(`{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`))
}

func has(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is not in %q", word, text)
		}
	}
}
