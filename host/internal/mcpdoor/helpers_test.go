package mcpdoor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

const (
	withHandshake    = "2025-11-25"
	withoutHandshake = "2026-07-28"

	secret     = "correct-horse-battery"
	slowAnswer = "Worth the wait."
)

var generations = []string{withHandshake, withoutHandshake}

// A site is a host behind a server, with a model that answers once it is released.
//
// Its adapters are "mcp", "hasty" (which never waits) and "trusting" (which
// confirms writes). Its agents are "slow" (the model), "echo", "plain" (no masking
// by shape) and "writer". Its subjects are the clients "ann" and "bob", the operator
// "ops", and "eve" of another tenant.
type site struct {
	t    *testing.T
	cfg  config.Config
	host *host.Host
	url  string
	// wrap, if set, stands in front of the host's handler.
	wrap       atomic.Pointer[func(http.ResponseWriter, *http.Request, http.Handler)]
	modelCalls atomic.Int64
	called     chan struct{}
	release    func()
}

func open(t *testing.T, changes ...func(*config.Config)) *site {
	t.Helper()
	released := make(chan struct{})
	s := &site{t: t, called: make(chan struct{}, 16), release: sync.OnceFunc(func() { close(released) })}
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.modelCalls.Add(1)
		s.called <- struct{}{}
		select {
		case <-released:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n", slowAnswer)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(model.Close)

	token := func(subject, tenant, role string) config.Token {
		return config.Token{Secret: config.Secret{Value: tokenOf(subject)}, Tenant: tenant, Role: role}
	}
	cfg := config.Config{
		DataDir: t.TempDir(), CacheDir: wasmtest.CacheDir(t),
		Ledger:  config.Ledger{Plugin: config.Plugin{Source: "memory"}, AllowVolatile: true},
		Secrets: map[string]config.Secret{"password": {Value: secret}},
		Tokens: map[string]config.Token{
			"ann": token("ann", "acme", "client"), "bob": token("bob", "acme", "client"),
			"ops": token("ops", "acme", "operator"), "eve": token("eve", "other", "admin"),
		},
		Providers: map[string]config.Provider{
			"echo":  {Plugin: config.Plugin{Source: "echo"}},
			"model": {Plugin: config.Plugin{Source: "openai", Config: map[string]any{"model": "m"}}, Endpoint: config.Endpoint{URL: model.URL}},
		},
		Agents: map[string]config.Agent{
			"slow": {Provider: "model", Sealable: true}, "echo": {Provider: "echo"},
			"plain": {Provider: "echo", MaskShapes: new(false)}, "writer": {Provider: "echo", Writes: true},
		},
		Adapters: map[string]config.Adapter{
			"hasty":    {Plugin: config.Plugin{Source: "mcp", Config: map[string]any{"wait_seconds": 0}}},
			"trusting": {Plugin: config.Plugin{Source: "mcp"}, ConfirmWrites: true},
		},
	}
	for _, change := range changes {
		change(&cfg)
	}
	s.cfg = cfg
	var err error
	if s.host, err = host.Open(t.Context(), cfg, host.Options{}); err != nil {
		t.Fatal(err)
	}
	handler := s.host.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if wrap := s.wrap.Load(); wrap != nil {
			(*wrap)(w, r, handler)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	s.url = server.URL
	t.Cleanup(func() {
		if err := s.host.Close(context.Background()); err != nil {
			t.Error(err)
		}
		server.Close()
	})
	return s
}

func tokenOf(subject string) string { return "the-token-of-" + subject }

// A client is the official SDK's.
type client struct {
	*mcp.ClientSession
	t *testing.T
	// header is added to each request.
	header http.Header
}

func (c *client) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name := range c.header {
		r.Header.Set(name, c.header.Get(name))
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (s *site) connect(subject, path string) *client {
	s.t.Helper()
	return s.connectWith(withoutHandshake, subject, path, http.Header{})
}

func (s *site) connectWith(version, subject, path string, header http.Header) *client {
	s.t.Helper()
	c := &client{t: s.t, header: header}
	header.Set("Authorization", "Bearer "+tokenOf(subject))
	transport := &mcp.StreamableClientTransport{Endpoint: s.url + path, HTTPClient: &http.Client{Transport: c}}
	var err error
	c.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
		Connect(s.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	equal(s.t, "the protocol version", c.InitializeResult().ProtocolVersion, version)
	return c
}

// A reply is a tool's result: its text, and its structured content.
type reply struct {
	text    string
	isError bool

	Handle, State, Output string
	Error                 struct{ Code string }
	Runs                  []struct{ Task string }
}

func (c *client) try(ctx context.Context, tool, arguments string, meta mcp.Meta) (reply, error) {
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: meta})
	if err != nil {
		return reply{}, err
	}
	r := reply{text: result.Content[0].(*mcp.TextContent).Text, isError: result.IsError}
	structured, _ := json.Marshal(result.StructuredContent)
	return r, json.Unmarshal(structured, &r)
}

func (c *client) callWith(tool, arguments string, meta mcp.Meta) reply {
	c.t.Helper()
	r, err := c.try(c.t.Context(), tool, arguments, meta)
	if err != nil {
		c.t.Fatal(err)
	}
	return r
}

func (c *client) call(tool, arguments string) reply {
	c.t.Helper()
	return c.callWith(tool, arguments, nil)
}

func (c *client) run(task string) reply {
	c.t.Helper()
	return c.call("run_agent", fmt.Sprintf(`{"task":%q}`, task))
}

func (c *client) resume(handle string) reply {
	c.t.Helper()
	return c.call("resume_run", fmt.Sprintf(`{"handle":%q}`, handle))
}

// pending returns the tasks that recover_runs lists, with spaces between.
func (c *client) pending() string {
	c.t.Helper()
	var tasks []string
	for _, run := range c.call("recover_runs", `{}`).Runs {
		tasks = append(tasks, run.Task)
	}
	return strings.Join(tasks, " ")
}

// request is a message from ann, as a client with no SDK would send it.
func request(t *testing.T, url, body string) *http.Request {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+tokenOf("ann"))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	return r
}

func send(t *testing.T, r *http.Request) (status int, body string) {
	t.Helper()
	resp, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

func toolCall(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
