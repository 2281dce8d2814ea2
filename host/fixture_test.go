package host_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestMain(m *testing.M) {
	// The tests' PostgreSQL server lasts as long as the process.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(module+"host/testdata/pgtest.(*Server).start.func2"))
}

const (
	secret = "open-sesame-4711"
	token  = "token-of-the-operator"
)

var (
	operator = api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleOperator}
	client   = api.Caller{Tenant: "acme", Subject: "app", Role: api.RoleClient}
)

// A fixture is a data directory and an upstream, which hosts come and go on.
// Its agent "echo" echoes; "helper" asks the upstream's model, and has the tool "charge".
type fixture struct {
	t    *testing.T
	cfg  config.Config
	opts host.Options
	host *host.Host
	*upstream
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	u := newUpstream(t)
	return &fixture{t: t, upstream: u, cfg: config.Config{
		DataDir: t.TempDir(), CacheDir: wasmtest.CacheDir(t),
		Secrets: map[string]config.Secret{"key": {Value: secret}},
		Tokens:  map[string]config.Token{"ops": {Secret: config.Secret{Value: token}, Tenant: "acme", Role: "operator"}},
		Providers: map[string]config.Provider{
			"echo": {Plugin: config.Plugin{Source: "echo"}},
			"model": {
				Plugin:   config.Plugin{Source: "openai", Config: map[string]any{"model": "scripted"}},
				Endpoint: config.Endpoint{URL: u.url, Secret: "key"},
			},
		},
		Tools: map[string]config.Tool{"charge": {Endpoint: config.Endpoint{URL: u.url + "/charge"}}},
		Agents: map[string]config.Agent{
			"echo":   {Provider: "echo", Sealable: true},
			"helper": {Provider: "model", Instructions: "first instructions", Tools: []string{"charge"}, Sealable: true},
		},
	}}
}

// open starts a host, after stopping the one before.
func (f *fixture) open() *host.Client {
	f.t.Helper()
	if err := f.tryOpen(); err != nil {
		f.t.Fatal(err)
	}
	return f.host.As(operator)
}

func (f *fixture) tryOpen() error {
	f.close()
	h, err := host.Open(f.t.Context(), f.cfg, f.opts)
	if err == nil {
		f.host = h
		f.t.Cleanup(f.close)
	}
	return err
}

func (f *fixture) close() {
	if f.host != nil {
		if err := f.host.Close(context.Background()); err != nil {
			f.t.Error(err)
		}
		f.host = nil
	}
}

func (f *fixture) agent(name string, change func(*config.Agent)) {
	agent := f.cfg.Agents[name]
	change(&agent)
	f.cfg.Agents[name] = agent
}

// submit uses the task as its own key.
func (f *fixture) submit(c *host.Client, agent, task string) api.Run {
	f.t.Helper()
	run, err := c.Submit(f.t.Context(), api.Submission{Key: task, Agent: agent, Task: task, ConfirmWrites: true})
	if err != nil {
		f.t.Fatal(err)
	}
	return run
}

func (f *fixture) wait(c *host.Client, id string, want api.State) api.Run {
	f.t.Helper()
	run, err := c.Wait(f.t.Context(), id)
	if err != nil || run.State != want {
		f.t.Fatalf("got %+v (run error %v, error %v), want the state %s", run, run.Error, err, want)
	}
	return run
}

func (f *fixture) eventTypes(c *host.Client, id string) string {
	f.t.Helper()
	var types []string
	for e, err := range c.Events(f.t.Context(), id, 0) {
		if err != nil {
			f.t.Fatal(err)
		}
		types = append(types, string(e.Type))
	}
	return strings.Join(types, " ")
}

// refused checks an error's code, and that its text has each of the words.
func refused(t *testing.T, err error, code api.Code, words ...string) {
	t.Helper()
	if err == nil || api.CodeOf(err) != code {
		t.Fatalf("got the error %v, want the code %q", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not mention %q", err, word)
		}
	}
}

// An upstream is a model and a tool. The model calls the tool if the task has
// "charge" in it, or "loop" to do so for ever, and otherwise answers with the
// last message that it got. A task that has a script follows that instead.
type upstream struct {
	url string
	// arrived gets the path of each request that is being held.
	arrived chan string

	mu       sync.Mutex
	held     map[string]chan struct{}
	requests map[string][]string
	scripts  map[string][][]call
}

const modelPath, toolPath, toolResult = "/chat/completions", "/charge", "charged in full"

func newUpstream(t *testing.T) *upstream {
	u := &upstream{arrived: make(chan string, 100), held: map[string]chan struct{}{}, requests: map[string][]string{}, scripts: map[string][][]call{}}
	server := httptest.NewServer(u)
	t.Cleanup(server.Close)
	u.url = server.URL
	return u
}

// hold keeps requests for a path waiting, until release is called or their sender gives up.
func (u *upstream) hold(path string) (release func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	gate := make(chan struct{})
	u.held[path] = gate
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.held, path)
		close(gate)
	}
}

func (u *upstream) got(path string) []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.requests[path]
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	u.mu.Lock()
	u.requests[r.URL.Path] = append(u.requests[r.URL.Path], string(body))
	gate := u.held[r.URL.Path]
	u.mu.Unlock()
	if gate != nil {
		u.arrived <- r.URL.Path
		select {
		case <-gate:
		case <-r.Context().Done():
			return
		}
	}
	if r.URL.Path == toolPath {
		fmt.Fprint(w, toolResult)
		return
	}

	var request chat
	if err := json.Unmarshal(body, &request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	last := request.Messages[len(request.Messages)-1]
	text, _ := json.Marshal(last.Content)
	delta := `{"content":` + string(text) + `}`
	if last.Role == "user" && strings.Contains(last.Content, "charge") || strings.Contains(string(body), "loop") {
		delta = `{"tool_calls":[{"index":0,"id":"c","function":{"name":"charge","arguments":"{}"}}]}`
	}
	if calls, scripted := u.scriptedReply(request); scripted {
		delta = cmp.Or(calls, `{"content":`+string(text)+`}`)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":3}}\n\ndata: [DONE]\n\n", delta)
}
