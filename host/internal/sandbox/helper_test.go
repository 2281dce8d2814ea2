package sandbox

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	directGuestPath = wasmtest.Rogue
	extismGuestPath = "./testdata/extism"

	secret = "hunter2-0123456789-abcdefghij"
)

var built = map[string][]byte{}

func build(t testing.TB, pkg string) []byte {
	t.Helper()
	if built[pkg] == nil {
		built[pkg] = wasmtest.Build(t, pkg)
	}
	return built[pkg]
}

// eachConvention runs a test on both guests that do what package mischief says.
func eachConvention(t *testing.T, test func(t *testing.T, wasm []byte)) {
	t.Run("direct", func(t *testing.T) { test(t, build(t, directGuestPath)) })
	t.Run("extism", func(t *testing.T) { test(t, build(t, extismGuestPath)) })
}

func open(t testing.TB, opts Options) *Sandbox {
	t.Helper()
	opts.Redact = func(_, text string) string { return strings.ReplaceAll(text, secret, "[masked]") }
	s, err := New(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close(context.Background())) })
	return s
}

// load loads a guest into a sandbox of its own, through the shared cache.
func load(t testing.TB, wasm []byte, opts Options) *Module {
	t.Helper()
	if len(wasm) > 1<<20 {
		opts.CacheDir = wasmtest.CacheDir(t)
	}
	m, err := open(t, opts).Load(t.Context(), "test.wasm", wasm)
	must(t, err)
	return m
}

func bind(t testing.TB, m *Module, b Binding) *Plugin {
	t.Helper()
	p, err := m.Bind(b)
	must(t, err)
	return p
}

func provider(t testing.TB, m *Module) *Plugin {
	t.Helper()
	return bind(t, m, Binding{Kind: abi.KindProvider})
}

func stepRequest(task string) *abi.Request {
	message := abi.Message{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: task}}}
	event := abi.Event{Kind: abi.EventStart, Turn: &abi.Turn{Messages: []abi.Message{message}}}
	return &abi.Request{Op: abi.OpStep, Step: &abi.Step{Event: event}}
}

// do gives a provider a task, and returns its answer.
func do(ctx context.Context, p *Plugin, tenant, task string) (string, error) {
	reply, err := p.Call(ctx, tenant, stepRequest(task))
	if err != nil {
		return "", err
	}
	return reply.Step.Actions[0].Delta.Part.Text, nil
}

func wantAnswer(t testing.TB, p *Plugin, tenant, task, want string) {
	t.Helper()
	if got, err := do(t.Context(), p, tenant, task); err != nil || got != want {
		t.Fatalf("task %.40q for tenant %q: got %.40q, %v; want %.40q", task, tenant, got, err, want)
	}
}

// get gives a ledger tasks, and returns its answer to the last.
func get(ctx context.Context, p *Plugin, tasks ...string) (string, error) {
	var keys [][]byte
	for _, task := range tasks {
		keys = append(keys, []byte(task))
	}
	reply, err := p.Call(ctx, "", &abi.Request{Op: abi.OpGet, Get: &abi.Get{Keys: keys}})
	if err != nil {
		return "", err
	}
	return string(reply.Get.Entries[len(keys)-1].Value), nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// wantCode checks the code that an error unwraps to; "" stands for none.
func wantCode(t testing.TB, err error, want abi.Code) {
	t.Helper()
	var got abi.Code
	if coded, ok := errors.AsType[*abi.Error](err); ok {
		got = coded.Code
	}
	if err == nil || got != want {
		t.Fatalf("got error %v with code %q, want code %q", err, got, want)
	}
}

// A logBook collects a sandbox's log.
type logBook struct {
	mu      sync.Mutex
	text    bytes.Buffer
	written chan struct{}
}

func newLogBook() (*logBook, *slog.Logger) {
	book := &logBook{written: make(chan struct{}, 1000)}
	return book, slog.New(slog.NewTextHandler(book, nil))
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case b.written <- struct{}{}:
	default:
	}
	return b.text.Write(p)
}

// take returns what was logged since the last take.
func (b *logBook) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.text.Reset()
	return b.text.String()
}
