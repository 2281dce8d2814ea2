package effect_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/plugins/provider/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "Zq7-canary-4f9c2e81d05b"

var redactor = redact.New([]string{secret})

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// A provider is a Plugin made of a function.
type provider func(*abi.Request) (*abi.Reply, error)

func (p provider) Call(_ context.Context, _ string, req *abi.Request) (*abi.Reply, error) {
	return p(req)
}

// native runs the openai provider without Wasm.
func native(config string) provider {
	return func(req *abi.Request) (*abi.Reply, error) {
		req.Plugin, req.Config = "openai", config
		return guest.Handle(req, nil, openai.Plugin()), nil
	}
}

func reacting(react func(abi.Event) []abi.Action) provider {
	return func(req *abi.Request) (*abi.Reply, error) {
		return &abi.Reply{Step: &abi.StepResult{Actions: react(req.Step.Event)}}, nil
	}
}

// scripted answers each event with the next of steps, and then with nothing.
func scripted(steps ...[]abi.Action) provider {
	return reacting(func(abi.Event) (actions []abi.Action) {
		if len(steps) > 0 {
			actions, steps = steps[0], steps[1:]
		}
		return actions
	})
}

var (
	finish = abi.Action{Kind: abi.ActionFinish}
	pause  = abi.Action{Kind: abi.ActionSleep}
	get    = abi.Action{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: "GET", Framing: abi.FrameSSE}}
)

func do(actions ...abi.Action) []abi.Action { return actions }

func delta(index int, part abi.Part) abi.Action {
	return abi.Action{Kind: abi.ActionDelta, Delta: &abi.Delta{Index: index, Part: part}}
}

func say(s string) abi.Action { return delta(0, text(s)) }

func text(s string) abi.Part { return abi.Part{Kind: abi.PartText, Text: s} }

func opaque(s string) abi.Part { return abi.Part{Kind: abi.PartOpaque, Opaque: []byte(s)} }

func toolCall(id, name, arguments string) abi.Part {
	return abi.Part{Kind: abi.PartToolCall, CallID: id, Name: name, Text: arguments}
}

// A transport answers every request with 200 and a body in memory.
type transport func(*http.Request) io.Reader

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(f(r))}, nil
}

func inMemory(f transport) *egress.Endpoint {
	e, _ := egress.NewClientOver(f).Endpoint("http://127.0.0.1/v1", "", "", 0)
	return e
}

// reads returns an endpoint whose bodies come in exactly these reads.
func reads(pieces ...string) *egress.Endpoint {
	return inMemory(func(*http.Request) io.Reader {
		readers := make([]io.Reader, len(pieces))
		for i, piece := range pieces {
			readers[i] = strings.NewReader(piece)
		}
		return io.MultiReader(readers...)
	})
}

// piped returns an endpoint whose one body is written by the test.
func piped() (*egress.Endpoint, *io.PipeWriter) {
	r, w := io.Pipe()
	return inMemory(func(req *http.Request) io.Reader {
		context.AfterFunc(req.Context(), func() { r.Close() })
		return r
	}), w
}

func endpointAt(t testing.TB, url string) *egress.Endpoint {
	t.Helper()
	client := egress.NewClient()
	t.Cleanup(client.Close)
	e, err := client.Endpoint(url, secret, "", 0)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func loopback(t testing.TB, handler http.HandlerFunc) *egress.Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return endpointAt(t, server.URL+"/v1")
}

func model(p effect.Plugin, e *egress.Endpoint) *effect.Model {
	return &effect.Model{Plugin: p, Endpoint: e, MaxReply: 1 << 20, MaxDepth: 4}
}

// A record is a Progress that remembers, and then the outcome of its call.
type record struct {
	effect.Reply
	err error

	texts   []string // since the last Resend
	told    int      // masks
	resends int
	hook    func() error // runs in Text and Resend
}

func (r *record) Text(text string, masked int) error {
	if text == "" || !utf8.ValidString(text) {
		return errors.New("empty or invalid text")
	}
	r.texts, r.told = append(r.texts, text), r.told+masked
	return r.runHook()
}

func (r *record) Resend() error {
	r.texts = nil
	r.resends++
	return r.runHook()
}

func (r *record) runHook() error {
	if r.hook == nil {
		return nil
	}
	return r.hook()
}

func (r *record) output() string { return strings.Join(r.texts, "") + r.Tail }

func (r *record) masks() int { return r.told + r.Masked }

func (r *record) modelCall() effect.ModelCall {
	return effect.ModelCall{Tenant: "acme", Redactor: redactor, Progress: r, Turn: abi.Turn{
		Messages: []abi.Message{{Role: abi.RoleUser, Parts: []abi.Part{text("hi")}}},
		Tools:    []abi.Tool{{Name: "add"}, {Name: "now"}},
	}}
}

// call makes a model call, and checks that the reply's text is what was shown.
func call(t fataler, m *effect.Model) *record {
	t.Helper()
	r := new(record)
	r.Reply, r.err = m.Call(context.Background(), r.modelCall())
	var joined strings.Builder
	for _, p := range r.Parts {
		if p.Kind == abi.PartText {
			joined.WriteString(p.Text)
		}
		if !utf8.ValidString(p.Text) || p.Text == "" && len(p.Opaque) == 0 {
			t.Fatalf("bad part %#v", p)
		}
	}
	if r.err == nil && joined.String() != r.output() {
		t.Fatalf("the parts say %q, but the output was %q", joined.String(), r.output())
	}
	return r
}

func wantError(t fataler, err error, code api.Code, words string) {
	t.Helper()
	if api.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %s with %q", err, code, words)
	}
}
