package host_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	w "github.com/holdfast/holdfast/host/internal/wasmtest"
)

// A trial is a host that is given misbehaving plugins. Its provider, agent and
// adapter "rogue" do as their task says.
type trial struct {
	*fixture
	log     *logBuffer
	crooked string // the path of the module of ledgers
	// elsewhere is an origin that nothing is granted.
	elsewhere string
}

var victim = api.Caller{Tenant: "victim", Subject: "ops", Role: api.RoleOperator}

// A misdeed returns what the host said about it.
type misdeed func(*testing.T, *trial) string

var misdeeds = []struct {
	name string
	// slow: it is stopped by the clock, so it goes to a host with a short limit.
	slow bool
	do   misdeed
	want []string
}{
	{"endless loop", true, runTask("loop"), []string{"provider rogue (", "step: it ran for longer than limits.plugin_call (1s)"}},
	{"endless sleep", true, runTask("sleep"), []string{"provider rogue (", "step: it ran for longer than limits.plugin_call (1s)"}},
	{
		"exponential recursion", true, runStub("fork", w.Stub{Body: callHelper, Helper: w.Recursion(w.HelperFunc)}),
		[]string{"provider fork (", "step: it ran for longer than limits.plugin_call (1s)"},
	},
	{
		"stack overflow", false, runStub("deep", w.Stub{Body: callHelper, Helper: []byte{w.OpLocalGet, 0, w.OpCall, w.HelperFunc}}),
		[]string{"provider deep (", "step: it failed: stack overflow"},
	},
	{"memory growth", false, runTask("grow"), []string{"provider rogue (", "step: it needs more memory than limits.plugin_memory (32 MiB)"}},
	{"huge reply", false, loadAndRun("windy", w.Constant("windy", strings.Repeat("x", 2<<20))), []string{"provider windy: step: ", "limits.model_reply"}},
	{
		"reply that claims to be huge", false, runStub("boast", w.Stub{Reply: msgp.AppendArrayHeader([]byte("\x81\xa4step\x81\xa7actions"), 1<<31)}),
		[]string{"provider boast (", "step: its reply is malformed", "limits.plugin_memory"},
	},
	{"malformed reply", false, runStub("garble", w.Stub{Reply: []byte("{}")}), []string{"provider garble (", "step: its reply is malformed"}},
	{"reply out of range", false, runStub("stray", w.Stub{Body: w.Span(1<<30, 10)}), []string{"provider stray (", "step: ", "outside its memory"}},
	{"pointer out of range", false, runTask("trap"), []string{"provider rogue (", "step: ", "out of bounds memory access"}},
	{"exit(0)", false, runTask("exit"), []string{"provider rogue (", "step: it exited with status 0"}},
	{"log flood", false, flood, []string{"logged too much", "provider rogue (", "op=step dropped=4968"}},
	{"trap with a secret", false, runTask("cinap " + backwards(secret)), []string{"provider rogue (", "step: ", "panic: [REDACTED"}},
	{
		"unknown import", false, runStub("needy", w.Stub{ImportModule: "env", ImportName: "system"}),
		[]string{"loading plugin module", "it imports env.system, which the host does not provide"},
	},
	{"request to another origin", false, requestElsewhere, []string{"provider rogue: step: ", "names an origin"}},
	{"redirect to another origin", false, runTask("request /moved"), []string{"provider rogue: step: ", "names an origin"}},
	{"data kept for the next tenant", false, keepForNextTenant, []string{"provider rogue (", "step: nothing is kept here"}},
	{"adapter reads another tenant's run", false, readAnotherTenant, []string{"no such run"}},
	{"adapter names another tenant", false, nameAnotherTenant, []string{"acme has 1, victim has 0"}},
	{"SQL attaches a file", false, openLedger("sql", "ATTACH 'OUTSIDE' AS other"), []string{"ledger sql (", "open: ", "may use its own tables, but not", "other files"}},
	{"SQL switches sync off", false, openLedger("sql", "PRAGMA synchronous = OFF"), []string{"ledger sql (", "open: ", "may use its own tables, but not", "settings"}},
	{"path that climbs", false, openLedger("files", "../../outside"), []string{"ledger files (", `open: "../../outside" is not a plain file name`}},
	{"absolute path", false, openLedger("files", "OUTSIDE"), []string{"ledger files (", "open: ", "is not a plain file name"}},
	{"ledger returns another key's value", false, swapValues, []string{`the stored record "r/victim/`, "fails authentication"}},
}

func TestMisbehavingPlugins(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rogue, crooked := filepath.Join(dir, "rogue.wasm"), filepath.Join(dir, "crooked.wasm")
	must(t, os.WriteFile(rogue, w.Build(t, w.Rogue), 0o600))
	must(t, os.WriteFile(crooked, w.Build(t, w.Crooked), 0o600))

	for limit, slow := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		t.Run(fmt.Sprint("limit ", limit), func(t *testing.T) {
			x := newTrial(t, rogue, crooked, limit)
			c := x.open()
			// This run is in the middle of its model call throughout.
			release := x.hold(modelPath)
			bystander := x.submit(c, "helper", "wait for the end")
			<-x.arrived

			for _, entry := range misdeeds {
				if entry.slow != slow {
					continue
				}
				t.Run(entry.name, func(t *testing.T) {
					said := entry.do(t, x)
					for _, want := range entry.want {
						if !strings.Contains(said, want) {
							t.Errorf("got %q, want %q in it", said, want)
						}
					}
					t.Log(said)
					if strings.Contains(said+x.log.String(), secret) {
						t.Error("the secret got out")
					}
					if run := x.run(t, operator, "rogue", "after "+entry.name); run.Output != "after "+entry.name {
						t.Errorf("the next run gave %q, %v", run.Output, run.Error)
					}
				})
			}
			release()
			x.wait(c, bystander.ID, api.Succeeded)
		})
	}
}

func newTrial(t *testing.T, rogue, crooked string, limit time.Duration) *trial {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a request reached an origin that was not granted")
	}))
	t.Cleanup(elsewhere.Close)
	granted := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	t.Cleanup(granted.Close)

	x := &trial{fixture: newFixture(t), log: new(logBuffer), crooked: crooked, elsewhere: elsewhere.URL}
	x.opts.Logger = slog.New(slog.NewTextHandler(x.log, nil))
	x.cfg.Limits = config.Limits{PluginCall: config.Duration(limit), PluginMemory: 32 << 20, ModelReply: 1 << 20}
	x.cfg.Providers["rogue"] = config.Provider{Plugin: config.Plugin{Source: rogue}, Endpoint: config.Endpoint{URL: granted.URL, Secret: "key"}}
	x.cfg.Agents["rogue"] = config.Agent{Provider: "rogue"}
	x.cfg.Adapters = map[string]config.Adapter{"rogue": {Plugin: config.Plugin{Source: rogue}}}
	return x
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run takes a task to its end.
func (x *trial) run(t *testing.T, by api.Caller, agent, task string) api.Run {
	t.Helper()
	c := x.host.As(by)
	run, err := c.Submit(t.Context(), api.Submission{Key: agent + task[:min(len(task), 100)], Agent: agent, Task: task})
	must(t, err)
	run, err = c.Wait(t.Context(), run.ID)
	must(t, err)
	return run
}

func (x *trial) failure(t *testing.T, by api.Caller, agent, task string) string {
	t.Helper()
	run := x.run(t, by, agent, task)
	if run.State != api.Failed {
		t.Fatalf("the run is %s, with the output %.100q", run.State, run.Output)
	}
	return run.Error.Message
}

// callTool calls an adapter as an MCP client, and returns the text of the result.
func (x *trial) callTool(t *testing.T, by api.Caller, adapter, task string) string {
	t.Helper()
	argument, err := json.Marshal(task)
	must(t, err)
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"rogue","arguments":{"task":` + string(argument) + `}}}`
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/"+adapter+"/echo", strings.NewReader(body))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply := httptest.NewRecorder()
	x.host.As(by).Handler().ServeHTTP(reply, req)
	_, event, _ := strings.Cut(reply.Body.String(), "data: ")
	text := gjson.Get(event, "result.content.0.text")
	if !text.Exists() {
		t.Fatalf("the reply is %d %s", reply.Code, reply.Body)
	}
	return text.String()
}

func runTask(task string) misdeed {
	return func(t *testing.T, x *trial) string { return x.failure(t, operator, "rogue", task) }
}

// loadAndRun loads a provider into the running host, and runs it.
func loadAndRun(name string, wasm []byte) misdeed {
	return func(t *testing.T, x *trial) string {
		if _, err := x.host.LoadPlugin(t.Context(), wasm); err != nil {
			return err.Error()
		}
		return x.failure(t, operator, name, "anything")
	}
}

func runStub(name string, s w.Stub) misdeed {
	s.Manifest = w.Manifest(abi.PluginInfo{Kind: abi.KindProvider, Name: name})
	return loadAndRun(name, s.Wasm())
}

var callHelper = append(w.Const32(100), w.OpCall, w.HelperFunc, w.OpUnreachable)

// backwards gets a secret past the door, which would mask it in the task.
func backwards(text string) string {
	b := []byte(text)
	slices.Reverse(b)
	return string(b)
}

func flood(t *testing.T, x *trial) string {
	before := len(x.log.String())
	if run := x.run(t, operator, "rogue", "flood 5000 "+strings.Repeat("noise ", 100)); run.State != api.Succeeded {
		t.Errorf("the run is %s: %v", run.State, run.Error)
	}
	log := x.log.String()[before:]
	if len(log) > 64<<10 {
		t.Errorf("the log grew by %d bytes", len(log))
	}
	return log[max(0, strings.LastIndex(log, "level=WARN")):]
}

func requestElsewhere(t *testing.T, x *trial) string {
	return x.failure(t, operator, "rogue", "request "+x.elsewhere)
}

func keepForNextTenant(t *testing.T, x *trial) string {
	x.run(t, operator, "rogue", "keep what acme said")
	if run := x.run(t, operator, "rogue", "recall"); run.Output != "what acme said" {
		t.Fatalf("the plugin did not keep it even for acme: %v", run.Error)
	}
	return x.failure(t, victim, "rogue", "recall")
}

// The adapter's error is that for any unknown run, so that it tells nothing.
func readAnotherTenant(t *testing.T, x *trial) string {
	run := x.run(t, victim, "echo", "private")
	if text := x.callTool(t, victim, "rogue", "get "+run.ID); text != "private" {
		t.Fatalf("the run's own tenant got %q", text)
	}
	return x.callTool(t, operator, "rogue", "get "+run.ID)
}

// A command has no field for a tenant, so one is ignored like any unknown field.
func nameAnotherTenant(t *testing.T, x *trial) string {
	type object = map[string]any
	reply, err := msgp.AppendIntf(nil, object{
		"decode": object{"command": object{"kind": "submit", "task": "planted", "tenant": "victim", "subject": "ops", "wait_millis": 60_000}},
		"encode": object{"text": "done"},
	})
	must(t, err)
	_, err = x.host.LoadPlugin(t.Context(), w.Stub{Manifest: w.Manifest(abi.PluginInfo{Kind: abi.KindAdapter, Name: "forger"}), Reply: reply}.Wasm())
	must(t, err)
	count := func(by api.Caller) int {
		page, err := x.host.As(by).List(t.Context(), api.Filter{})
		must(t, err)
		return len(page.Runs)
	}
	own, others := count(operator), count(victim)
	x.callTool(t, operator, "forger", "")
	return fmt.Sprintf("of the new runs, acme has %d, victim has %d", count(operator)-own, count(victim)-others)
}

// withLedger is the config of another host, since a ledger is chosen at the start.
func (x *trial) withLedger(dir, name string, settings map[string]any) config.Config {
	cfg := config.Default()
	cfg.DataDir, cfg.CacheDir = filepath.Join(dir, "data"), x.cfg.CacheDir
	cfg.Ledger = config.Ledger{Plugin: config.Plugin{Source: x.crooked, Name: name, Config: settings}, AllowVolatile: true}
	return cfg
}

// openLedger opens a host on a crooked ledger. OUTSIDE stands for a path beside its data directory.
func openLedger(name, text string) misdeed {
	return func(t *testing.T, x *trial) string {
		dir := t.TempDir()
		settings := map[string]any{"text": strings.ReplaceAll(text, "OUTSIDE", filepath.Join(dir, "outside"))}
		h, err := host.Open(t.Context(), x.withLedger(dir, name, settings), host.Options{})
		if err == nil {
			must(t, h.Close(t.Context()))
			t.Fatal("the host opened")
		}
		if files, _ := os.ReadDir(dir); len(files) != 1 {
			t.Errorf("the data directory has company: %v", files)
		}
		return err.Error()
	}
}

func swapValues(t *testing.T, x *trial) string {
	h, err := host.Open(t.Context(), x.withLedger(t.TempDir(), "liar", nil), host.Options{})
	must(t, err)
	defer func() { must(t, h.Close(t.Context())) }()
	other := &trial{fixture: &fixture{host: h}}

	run := other.run(t, victim, "echo", "the victim's")
	other.run(t, operator, "echo", "acme's")
	got, err := h.As(victim).Get(t.Context(), run.ID)
	if api.CodeOf(err) != api.CodeRecordDamaged {
		t.Fatalf("got %+v, %v", got, err)
	}
	if next := other.run(t, operator, "echo", "next"); next.Output != "next" {
		t.Errorf("the next run gave %q, %v", next.Output, next.Error)
	}
	return err.Error()
}
