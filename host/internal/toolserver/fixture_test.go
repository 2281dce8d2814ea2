package toolserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/redact"
)

const (
	secret    = "correct-horse-battery-staple"
	anyObject = `{"type":"object"}`
	legacy    = "2025-11-25"
	patience  = 30 * time.Second
)

// The test binary is also the tool server, its children, and a host to be killed.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "play" {
		goleak.VerifyTestMain(m)
	}
	dir := desk(os.Args[2])
	switch role := os.Args[3]; role {
	case "sleeper":
		ossignal.Ignore(syscall.SIGTERM)
		dir.add("pids", os.Getpid())
		time.Sleep(2 * patience)
	case "host":
		Start(context.Background(), Options{Command: dir.command("stubborn")})
		dir.add("hosting", "")
		time.Sleep(2 * patience)
	default:
		serveStdio(dir, role)
	}
	syscall.Exit(0) // os.Exit lingers under the race detector
}

func serveStdio(dir desk, role string) {
	dir.add("pids", os.Getpid())
	if dir.has("broken") {
		fmt.Fprint(os.Stderr, "cannot start")
		syscall.Exit(3)
	}
	for dir.has("held") {
		time.Sleep(5 * time.Millisecond)
	}
	if role == "stubborn" {
		ossignal.Ignore(syscall.SIGTERM)
		dir.spawn()
		defer time.Sleep(2 * patience)
	}
	fmt.Println("a banner that is not JSON")
	_ = dir.server(role).Run(context.Background(), &mcp.StdioTransport{})
}

// A desk is a directory through which a test steers its server and watches it.
type desk string

func (d desk) command(role string) []string {
	self, _ := os.Executable()
	return []string{self, "play", string(d), role}
}

func (d desk) add(name string, line any) {
	f, err := os.OpenFile(filepath.Join(string(d), name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err == nil {
		fmt.Fprintln(f, line)
		f.Close()
	}
}

func (d desk) has(name string) bool {
	_, err := os.Stat(filepath.Join(string(d), name))
	return err == nil
}

func (d desk) remove(name string) { os.Remove(filepath.Join(string(d), name)) }

func (d desk) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(string(d), name))
	return strings.Fields(string(text))
}

// spawn starts a grandchild that holds the server's pipes.
func (d desk) spawn(wrapper ...string) {
	argv, before := slices.Concat(wrapper, d.command("sleeper")), len(d.lines("pids"))
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	for err := cmd.Start(); err == nil && len(d.lines("pids")) == before; {
		time.Sleep(5 * time.Millisecond)
	}
}

type arguments struct {
	Text   string
	Size   int
	Code   int64
	Result json.RawMessage
}

type rawResult struct {
	mcp.ResultBase
	raw json.RawMessage
}

func (r *rawResult) MarshalJSON() ([]byte, error) { return r.raw, nil }

func (d desk) server(version string) *mcp.Server {
	opts := &mcp.ServerOptions{PageSize: 4}
	if version == legacy {
		opts.SupportedProtocolVersions = []string{legacy}
	}
	if d.has("silent") {
		opts.Capabilities = &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: false}}
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "fixture", Version: "1"}, opts)
	add := func(name, schema string, run func(context.Context, *mcp.CallToolRequest, arguments) string) {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				var args arguments
				_ = json.Unmarshal(req.Params.Arguments, &args)
				if args.Code != 0 {
					return nil, &jsonrpc.Error{Code: args.Code, Message: "no, " + secret}
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, req, args)}}}, nil
			})
	}
	echo := func(_ context.Context, req *mcp.CallToolRequest, _ arguments) string {
		return string(req.Params.Arguments)
	}
	add("echo", anyObject, echo)
	add("routed", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`, echo)
	if !d.has("reshaped") {
		add("shifty", anyObject, echo)
		add("fleeting", anyObject, echo)
	} else {
		add("shifty", `{"type":"object","required":["x"]}`, echo)
	}
	add("key", anyObject, func(_ context.Context, req *mcp.CallToolRequest, _ arguments) string {
		return fmt.Sprint(req.Params.Meta["holdfast/idempotency-key"])
	})
	add("wait", anyObject, func(ctx context.Context, _ *mcp.CallToolRequest, _ arguments) string {
		for !d.has("go") && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		return "waited"
	})
	for name, run := range map[string]func(arguments) string{
		"big":  func(a arguments) string { return strings.Repeat("x", a.Size) },
		"env":  func(arguments) string { wd, _ := os.Getwd(); return fmt.Sprint(os.Environ(), " ", filepath.Base(wd)) },
		"die":  func(arguments) string { syscall.Exit(7); return "" },
		"grow": func(a arguments) string { add(a.Text, anyObject, echo); return "" },
		"log":  func(a arguments) string { os.Stderr.WriteString(strings.Repeat(a.Text, max(a.Size, 1))); return "" },
		"fork": func(a arguments) string { d.spawn(strings.Fields(a.Text)...); return "" },
		"print": func(a arguments) string {
			os.Stdout.WriteString(strings.Replace(a.Text, "PAD", strings.Repeat("x", a.Size), 1))
			return ""
		},
		"babble": func(arguments) string {
			for piece := bytes.Repeat([]byte("x"), 1<<20); ; {
				os.Stdout.Write(piece)
			}
		},
	} {
		add(name, anyObject, func(_ context.Context, _ *mcp.CallToolRequest, a arguments) string { return run(a) })
	}
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if call, ok := req.(*mcp.CallToolRequest); ok {
				d.add("calls", call.Params.Name)
				_ = os.Rename(filepath.Join(string(d), "list after a call"), filepath.Join(string(d), "list"))
				var args arguments
				if _ = json.Unmarshal(call.Params.Arguments, &args); args.Result != nil {
					return &rawResult{raw: args.Result}, nil
				}
			}
			if list, err := os.ReadFile(filepath.Join(string(d), "list")); err == nil && method == "tools/list" {
				return &rawResult{raw: list}, nil
			}
			return next(ctx, method, req)
		}
	})
	return s
}

// A rig is a Server and the tool server behind it.
type rig struct {
	*Server
	desk
	t       *testing.T
	opts    Options
	changes atomic.Int64

	web       *httptest.Server
	handler   atomic.Pointer[mcp.StreamableHTTPHandler]
	kind      string
	intercept atomic.Pointer[http.HandlerFunc] // takes the place of the server for calls

	mu       sync.Mutex
	log      bytes.Buffer
	requests []request
}

type request struct {
	header http.Header
	body   string
	from   string
}

var (
	stdioKinds = []string{"stdio", "stdio-legacy"}
	httpKinds  = []string{"http", "http-json", "http-legacy"}
	allKinds   = append(stdioKinds[:2:2], httpKinds...)
)

func each(t *testing.T, kinds []string, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, kind))
		})
	}
}

func newRig(t *testing.T, kind string) *rig {
	r := &rig{t: t, desk: desk(t.TempDir()), kind: kind}
	r.opts = Options{
		Name: "fixture", Timeout: patience, MaxResult: 1000, Secrets: redact.NewSource(secret),
		Logger: slog.New(slog.NewTextHandler(r, nil)), Changed: func() { r.changes.Add(1) },
	}
	switch kind {
	case "stdio", "stubborn":
		r.opts.Command = r.command(kind)
	case "stdio-legacy":
		r.opts.Command = r.command(legacy)
	default:
		r.redeploy()
		r.web = httptest.NewServer(r)
		r.opts.URL = r.web.URL + "/mcp"
		t.Cleanup(r.web.Close)
	}
	return r
}

// redeploy puts a new server, which knows no session, behind the URL.
func (r *rig) redeploy() {
	version := ""
	if r.kind == "http-legacy" {
		version = legacy
	}
	s := r.server(version)
	r.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s },
		&mcp.StreamableHTTPOptions{Stateless: version != legacy, JSONResponse: r.kind == "http-json"}))
	r.t.Cleanup(func() {
		r.add("go", "")
		for session := range s.Sessions() {
			session.Close()
		}
	})
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var body bytes.Buffer
	_, _ = body.ReadFrom(req.Body)
	r.mu.Lock()
	r.requests = append(r.requests, request{req.Header, body.String(), req.RemoteAddr})
	r.mu.Unlock()
	if intercept := r.intercept.Load(); intercept != nil && strings.Contains(body.String(), `"tools/call"`) {
		(*intercept)(w, req)
		return
	}
	req.Body = io.NopCloser(&body)
	r.handler.Load().ServeHTTP(w, req)
}

// answer has calls answered by handle from now on, or by the server again for nil.
func (r *rig) answer(handle http.HandlerFunc) {
	if r.intercept.Store(nil); handle != nil {
		r.intercept.Store(&handle)
	}
}

// received returns the HTTP requests whose body holds text.
func (r *rig) received(text string) (found []request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, req := range r.requests {
		if strings.Contains(req.body, text) {
			found = append(found, req)
		}
	}
	return found
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) start() {
	r.Server = Start(r.t.Context(), r.opts)
	r.t.Cleanup(func() {
		r.add("go", "")
		r.Close(context.Background())
	})
}

// startQuick starts with a short timeout, which a busy machine may miss at first.
func (r *rig) startQuick() {
	r.opts.Timeout = time.Second
	r.start()
	r.until("the server starts", func() bool { return r.offers("echo") })
}

func (r *rig) offers(name string) bool {
	tools, _ := r.Tools()
	return find(tools, name).Name == name
}

func toolCall(args string) effect.ToolCall {
	return effect.ToolCall{Key: "key-1", Arguments: args, Redactor: redact.New([]string{secret})}
}

func (r *rig) call(tool, args string) effect.ToolOutcome {
	return r.Call(r.t.Context(), tool, toolCall(args))
}

// launch starts a call, and returns once the Server counts it as in flight.
func (r *rig) launch(tool string) <-chan effect.ToolOutcome {
	inFlight := func() int {
		r.Server.mu.Lock()
		defer r.Server.mu.Unlock()
		return r.calls
	}
	before, outcome := inFlight(), make(chan effect.ToolOutcome, 1)
	go func() { outcome <- r.call(tool, "{}") }()
	r.until("the call begins", func() bool { return inFlight() > before })
	return outcome
}

// waiting starts a call that the server holds until the desk has "go".
func (r *rig) waiting() <-chan effect.ToolOutcome {
	outcome := r.launch("wait")
	r.until("the call arrives", func() bool { return r.count("wait") > 0 })
	return outcome
}

// count says how often the server has seen a call of the tool.
func (r *rig) count(tool string) int {
	return strings.Count(" "+strings.Join(r.lines("calls"), "  ")+" ", " "+tool+" ")
}

func (r *rig) pids() (pids []int) {
	for _, line := range r.lines("pids") {
		pid, _ := strconv.Atoi(line)
		pids = append(pids, pid)
	}
	return pids
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s; the log:\n%.4000s", what, r.logged())
		}
	}
}

// The ends that a call can come to.
var (
	result  = effect.ToolOutcome{}
	refused = effect.ToolOutcome{IsError: true}
	lost    = effect.ToolOutcome{Fate: effect.Lost}
	notSent = effect.ToolOutcome{Fate: effect.NotSent}
)

func (r *rig) expect(got, want effect.ToolOutcome, text string) {
	r.t.Helper()
	if got.Fate != want.Fate || got.IsError != want.IsError || !strings.Contains(got.Text, text) || strings.Contains(got.Text, secret) {
		r.t.Errorf("got fate %d, error %t, %.300q; want fate %d, error %t, with %q and no secret",
			got.Fate, got.IsError, got.Text, want.Fate, want.IsError, text)
	}
}
