package httpdoor_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

const (
	secret = "correct-horse-battery"
	// tokenPrefix and a subject make a token. As with an issuer's, the host knows none as a secret.
	tokenPrefix = "issued-for-"
)

// A site is a host with the puppet at "puppet", at "bound" for the agent "echo"
// alone, and at "signed". The model of its agent "stuck" never answers, and
// "plain" has no masking by shape. The subject "ops" is an operator, and "blind" may read no run.
type site struct {
	host *host.Host
	url  string
}

func open(t *testing.T) *site {
	puppet := config.Plugin{Source: filepath.Join(t.TempDir(), "puppet.wasm")}
	check(t, os.WriteFile(puppet.Source, wasmtest.Build(t, "./testdata/puppet"), 0o600))
	model := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(model.Close)

	h, err := host.Open(t.Context(), config.Config{
		DataDir: t.TempDir(), CacheDir: wasmtest.CacheDir(t),
		Ledger:  config.Ledger{Plugin: config.Plugin{Source: "memory"}, AllowVolatile: true},
		Secrets: map[string]config.Secret{"password": {Value: secret}},
		Providers: map[string]config.Provider{
			"echo":  {Plugin: config.Plugin{Source: "echo"}},
			"model": {Plugin: config.Plugin{Source: "openai", Config: map[string]any{"model": "m"}}, Endpoint: config.Endpoint{URL: model.URL}},
		},
		Agents: map[string]config.Agent{"stuck": {Provider: "model"}, "echo": {Provider: "echo"}, "plain": {Provider: "echo", MaskShapes: new(false)}},
		Adapters: map[string]config.Adapter{
			"puppet": {Plugin: puppet}, "bound": {Plugin: puppet, Agent: "echo"},
			"signed": {Plugin: puppet, Agent: "echo", Signature: &config.Signature{Secret: "password", Header: "X-Proof"}},
		},
	}, host.Options{
		Authenticate: func(r *http.Request) (api.Caller, error) {
			if subject, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "+tokenPrefix); ok {
				return caller(subject), nil
			}
			return api.Caller{}, errors.New("no token of ours")
		},
		Authorize: func(_ context.Context, a api.Access) error {
			if a.Caller.Subject == "blind" && a.Action == api.ActionRead {
				return errors.New("not for your eyes")
			}
			return nil
		},
	})
	check(t, err)
	server := httptest.NewServer(h.Handler())
	t.Cleanup(server.Close)
	t.Cleanup(func() { check(t, h.Close(context.Background())) })
	return &site{h, server.URL}
}

func caller(subject string) api.Caller {
	if subject == "ops" {
		return api.Caller{Tenant: "acme", Subject: subject, Role: api.RoleOperator}
	}
	return api.Caller{Tenant: "acme", Subject: subject, Role: api.RoleClient}
}

// submit uses the task as its own key.
func (s *site) submit(t *testing.T, agent, task, thread string) api.Run {
	t.Helper()
	run, err := s.host.As(caller("ann")).Submit(t.Context(), api.Submission{Key: task, Agent: agent, Task: task, Thread: thread})
	check(t, err)
	return run
}

// direct is the script for a reply with no command.
func direct(r abi.ClientResponse) []byte {
	return pack(&abi.Decoded{Reply: &abi.ClientReply{HTTP: &r}})
}

func script(c abi.Command, replies ...abi.ClientReply) []byte {
	decoded := &abi.Decoded{Command: &c}
	for _, reply := range replies {
		decoded.State = append(decoded.State, pack(&reply)...)
	}
	return pack(decoded)
}

func pack(m msgp.Marshaler) []byte {
	data, _ := m.MarshalMsg(nil) // no message has a field that can fail to encode
	return data
}

func unsmuggle(t *testing.T, text string, into msgp.Unmarshaler) {
	t.Helper()
	data, err := hex.DecodeString(text)
	if slices.Reverse(data); err == nil {
		_, err = into.UnmarshalMsg(data)
	}
	if err != nil {
		t.Fatalf("%v in %q", err, text)
	}
}

// request is anonymous if it has no subject.
func (s *site) request(t *testing.T, subject, method, path string, body []byte) *http.Request {
	r, err := http.NewRequestWithContext(t.Context(), method, s.url+path, bytes.NewReader(body))
	check(t, err)
	if subject != "" {
		r.Header.Set("Authorization", "Bearer "+tokenPrefix+subject)
	}
	return r
}

type answer struct {
	status int
	header http.Header
	body   string
	// broke is the error that the body ended with.
	broke error
}

func send(t *testing.T, r *http.Request) answer {
	t.Helper()
	resp, err := http.DefaultClient.Do(r)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(body), err}
}

func (s *site) post(t *testing.T, script []byte) answer {
	t.Helper()
	return send(t, s.request(t, "ann", http.MethodPost, "/puppet", script))
}

func (a answer) events(t *testing.T) (events []sse.Event) {
	t.Helper()
	for e, err := range sse.Read(strings.NewReader(a.body), nil) {
		check(t, err)
		events = append(events, e)
	}
	return events
}

// outcomes returns what the puppet was given to encode.
func (a answer) outcomes(t *testing.T) (all []abi.Encode) {
	t.Helper()
	for _, e := range a.events(t) {
		var outcome abi.Encode
		unsmuggle(t, e.Data, &outcome)
		all = append(all, outcome)
	}
	if len(all) == 0 {
		t.Fatalf("got %+v, want the puppet's outcomes", a)
	}
	return all
}

// refusal returns the code that the puppet was refused with, if it was.
func (a answer) refusal(t *testing.T) string {
	t.Helper()
	if p := a.outcomes(t)[0].Problem; p != nil {
		return p.Code
	}
	return ""
}

func (a answer) blames(t *testing.T, words string) {
	t.Helper()
	if a.status != http.StatusInternalServerError || !strings.Contains(a.body, "plugin_failed") || !strings.Contains(a.body, words) {
		t.Errorf("got %d %s, want plugin_failed with %q", a.status, a.body, words)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
