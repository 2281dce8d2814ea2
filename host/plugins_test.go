package host_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/plugins"
)

// load loads a provider that always answers with text.
func (f *fixture) load(name, text string) []api.Plugin {
	f.t.Helper()
	loaded, err := f.host.LoadPlugin(f.t.Context(), wasmtest.Constant(name, text))
	if err != nil {
		f.t.Fatal(err)
	}
	return loaded
}

// useFile makes the agent "echo" use a file with a provider that always answers with text.
func (f *fixture) useFile(text string) (path, sum string) {
	wasm := wasmtest.Constant("mine", text)
	f.write("mine.wasm", string(wasm))
	path = filepath.Join(f.cfg.DataDir, "mine.wasm")
	f.cfg.Providers["echo"] = config.Provider{Plugin: config.Plugin{Source: path}}
	return path, fmt.Sprintf("%x", sha256.Sum256(wasm))
}

var taskCount atomic.Int64

func (f *fixture) answers(agent, want string) {
	f.t.Helper()
	c := f.host.As(operator)
	if got := f.wait(c, f.submit(c, agent, fmt.Sprint("task ", taskCount.Add(1))).ID, api.Succeeded).Output; !strings.HasPrefix(got, want) {
		f.t.Errorf("%s answered %q, want %q", agent, got, want)
	}
}

func TestLoadReplaceAndUnload(t *testing.T) {
	f := newFixture(t)
	f.open()
	if loaded := f.load("echo", "first"); len(loaded) != 1 || !slices.Equal(loaded[0].Serves, []string{"providers.echo"}) {
		t.Errorf("loaded %+v", loaded)
	}
	f.answers("echo", "first")
	f.load("echo", "second")
	f.load("fresh", "from fresh")
	f.open()
	f.answers("echo", "second")
	f.answers("fresh", "from fresh")

	for _, name := range []string{"echo", "fresh"} {
		if err := f.host.UnloadPlugin(t.Context(), "provider", name); err != nil {
			t.Fatal(err)
		}
		refused(t, f.host.UnloadPlugin(t.Context(), "provider", name), api.CodePluginNotFound)
	}
	c := f.open()
	f.answers("echo", "task")
	_, err := c.Agent(t.Context(), "fresh")
	refused(t, err, api.CodeAgentUnknown)
}

func TestFailedChangeLeavesTheOldVersionServing(t *testing.T) {
	f := newFixture(t)
	f.open()
	f.load("named", "good")
	f.cfg.Providers["echo"] = config.Provider{Plugin: config.Plugin{Source: "named"}}
	if err := f.host.Reload(t.Context(), f.cfg); err != nil {
		t.Fatal(err)
	}
	before := f.host.Plugins()

	good := wasmtest.Constant("named", "bad")
	for word, wasm := range map[string][]byte{
		"not WebAssembly":    []byte("text"),
		"ABI version":        bytes.Replace(good, []byte("\xa3abi\x01"), []byte("\xa3abi\x02"), 1),
		"providers.model":    wasmtest.Constant("openai", "it takes no config, and the entry has some"),
		"not valid":          wasmtest.Constant("a/b", "bad"),
		"a ledger is chosen": bytes.Replace(good, []byte("\xa8provider"), []byte("\xa8somewhat"), 1),
	} {
		_, err := f.host.LoadPlugin(t.Context(), wasm)
		refused(t, err, api.CodePluginRejected, word)
	}
	refused(t, f.host.UnloadPlugin(t.Context(), "provider", "named"), api.CodeWrongState, "providers.echo")
	for word, change := range map[string]func(*config.Config){
		"restart":  func(c *config.Config) { c.Ledger.Source = "memory" },
		"limits":   func(c *config.Config) { c.Limits.Task = 5 },
		"agents.x": func(c *config.Config) { c.Agents["x"] = config.Agent{Provider: "absent"} },
		"absent.wasm": func(c *config.Config) {
			c.Providers["echo"] = config.Provider{Plugin: config.Plugin{Source: "absent.wasm"}}
		},
		"secrets.gone": func(c *config.Config) { c.Secrets["gone"] = config.Secret{Env: "HOLDFAST_TEST_UNSET"} },
	} {
		cfg := f.cfg.WithDefaults()
		change(&cfg)
		refused(t, f.host.Reload(t.Context(), cfg), "", word)
	}

	for range 2 {
		f.answers("echo", "good")
		if after := f.host.Plugins(); fmt.Sprint(after) != fmt.Sprint(before) {
			t.Errorf("the plugins went from %v to %v", before, after)
		}
		f.open()
	}
}

func TestRunsFinishOnTheVersionThatAdmittedThem(t *testing.T) {
	f := newFixture(t)
	f.opts.Standby = true
	path, _ := f.useFile("file 1")
	c := f.open()
	want := map[string]string{}
	admit := func(agent, version string) { want[f.submit(c, agent, version).ID] = version }

	admit("echo", "file 1")
	f.useFile("file 2")
	if err := f.host.Reload(t.Context(), f.cfg); err != nil {
		t.Fatal(err)
	}
	admit("echo", "file 2")
	f.load("mine", "loaded")
	admit("echo", "loaded")
	f.load("brief", "unloaded")
	admit("brief", "unloaded")
	for _, name := range []string{"mine", "brief"} {
		if err := f.host.UnloadPlugin(t.Context(), "provider", name); err != nil {
			t.Fatal(err)
		}
	}

	// A start between has the chance to tidy the old versions away.
	f.useFile("file 3")
	f.open()
	f.opts.Standby = false
	c = f.open()
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	for id, version := range want {
		if got := f.wait(c, id, api.Succeeded).Output; got != version {
			t.Errorf("a run that was admitted under %q answered %q", version, got)
		}
	}
	f.answers("echo", "file 3")
}

func TestPinnedFileIsNeitherSwappedNorReplaced(t *testing.T) {
	f := newFixture(t)
	path, sum := f.useFile("pinned")
	pinned := config.Provider{Plugin: config.Plugin{Source: path, SHA256: strings.ToUpper(sum)}}
	f.cfg.Providers["echo"] = pinned
	f.open()
	f.load("mine", "loaded")
	f.answers("echo", "pinned")

	_, other := f.useFile("swapped")
	f.cfg.Providers["echo"] = pinned
	refused(t, f.host.Reload(t.Context(), f.cfg), "", "providers.echo", other, pinned.SHA256)
	refused(t, f.tryOpen(), "", other)
}

func TestLoadedPluginThatNoLongerLoadsCanBeMended(t *testing.T) {
	f := newFixture(t)
	f.opts.Standby = true
	c := f.open()
	f.load("echo", strings.Repeat("x", len(plugins.Stock())))
	id := f.submit(c, "echo", "before").ID

	f.opts.Standby, f.cfg.Limits.PluginFile = false, config.Size(len(plugins.Stock()))
	c = f.open()
	if run := f.wait(c, id, api.Paused); !strings.Contains(run.Note, "limits.plugin_file") || !strings.Contains(f.host.Plugins()[0].Error, "limits.plugin_file") {
		t.Errorf("the note is %q, and the plugins are %+v", run.Note, f.host.Plugins())
	}
	// The key is bound, and can be reclaimed once the provider is mended.
	_, err := c.Submit(t.Context(), api.Submission{Key: "after", Agent: "echo", Task: "after", ConfirmWrites: true})
	refused(t, err, api.CodeAdmissionDeferred, "will not load")
	_, err = c.Submit(t.Context(), api.Submission{Key: "after", Agent: "echo", Task: "other"})
	refused(t, err, api.CodeKeyConflict)
	if err := f.host.UnloadPlugin(t.Context(), "provider", "echo"); err != nil {
		t.Fatal(err)
	}
	f.wait(c, f.submit(c, "echo", "after").ID, api.Succeeded)
}

func TestReloadWithdrawsGrantsAndLearnsSecrets(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	release := f.hold(modelPath)
	id := f.submit(c, "helper", "charge").ID
	<-f.arrived

	f.agent("helper", func(a *config.Agent) { a.Tools = nil })
	f.cfg.Secrets["key"] = config.Secret{Value: "the-key-that-came-next"}
	f.cfg.Tokens["ops"] = config.Token{Secret: config.Secret{Value: "the-token-that-came-next"}, Tenant: "acme"}
	handler := f.host.Handler()
	if err := f.host.Reload(t.Context(), f.cfg); err != nil {
		t.Fatal(err)
	}
	release()
	if f.wait(c, id, api.Paused); len(f.got(toolPath)) != 0 {
		t.Error("a tool was called after it was withdrawn")
	}
	if old, fresh := request(handler, "GET /v1/runs", nil), request(handler, "GET /v1/runs", nil, "Authorization: Bearer the-token-that-came-next"); old.Code != 401 || fresh.Code != 200 {
		t.Errorf("the old token got %d and the new %d", old.Code, fresh.Code)
	}
	if got := f.wait(c, f.submit(c, "echo", secret+" the-key-that-came-next").ID, api.Succeeded).Output; got != "[REDACTED] [REDACTED]" {
		t.Errorf("the old and new secrets came back as %q", got)
	}
}

func TestOnlyAnAdminManagesPluginsOverHTTP(t *testing.T) {
	f := newFixture(t)
	f.open()
	wasm := wasmtest.Constant("fresh", "hello")
	admin := f.host.As(api.Caller{Tenant: "acme", Subject: "root", Role: api.RoleAdmin}).Handler()
	for _, tc := range []struct {
		line   string
		status int
		word   string
	}{
		{"POST /v1/plugins?sha256=00", http.StatusUnprocessableEntity, "the pin is 00"},
		{fmt.Sprintf("POST /v1/plugins?sha256=%x", sha256.Sum256(wasm)), http.StatusOK, `"serves":["agents.fresh"]`},
		{"GET /v1/plugins", http.StatusOK, `"source":"loaded"`},
		{"DELETE /v1/plugins/provider/fresh", http.StatusOK, `"source":"stock"`},
		{"DELETE /v1/plugins/provider/fresh", http.StatusNotFound, "plugin_not_found"},
	} {
		if w := request(f.host.Handler(), tc.line, bytes.NewReader(wasm)); w.Code != http.StatusForbidden {
			t.Errorf("%s: an operator got %d", tc.line, w.Code)
		}
		if w := request(admin, tc.line, bytes.NewReader(wasm)); w.Code != tc.status || !strings.Contains(w.Body.String(), tc.word) {
			t.Errorf("%s: got %d %s", tc.line, w.Code, w.Body)
		}
	}
}

func TestChangedTokenLosesItsOpenRequests(t *testing.T) {
	f := newFixture(t)
	admin := config.Token{Secret: config.Secret{Value: token}, Tenant: "acme", Role: "admin"}
	f.cfg.Tokens["ops"] = admin
	f.open()
	// The upload's first read finds the token rotated.
	upload := readerFunc(func([]byte) (int, error) {
		admin.Value = "the-token-that-came-next"
		f.cfg.Tokens["ops"] = admin
		return 0, cmp.Or(f.host.Reload(t.Context(), f.cfg), io.EOF)
	})
	w := request(f.host.Handler(), "POST /v1/plugins", io.MultiReader(upload, bytes.NewReader(wasmtest.Constant("echo", "late"))))
	if w.Code != http.StatusForbidden {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
	f.answers("echo", "task")
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestToolResultIsMaskedForSecretsLearntInFlight(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	release := f.hold(toolPath)
	id := f.submit(c, "helper", "charge").ID
	<-f.arrived
	f.cfg.Secrets["late"] = config.Secret{Value: toolResult}
	if err := f.host.Reload(t.Context(), f.cfg); err != nil {
		t.Fatal(err)
	}
	release()
	if f.wait(c, id, api.Succeeded); strings.Contains(f.got(modelPath)[1], toolResult) {
		t.Errorf("the model got %s", f.got(modelPath)[1])
	}
}

func TestRetryFollowsAChangeOfServiceAndNoOther(t *testing.T) {
	f := newFixture(t)
	var keys []string
	changes := []func(){
		func() { f.load("unrelated", "") },
		func() {},
		func() {
			f.cfg.Secrets["key"] = config.Secret{Value: "the-key-that-came-next"}
			if err := f.host.Reload(t.Context(), f.cfg); err != nil {
				t.Error(err)
			}
		},
	}
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(keys) < len(changes) {
			changes[len(keys)]()
		}
		keys = append(keys, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer busy.Close()
	f.cfg.Providers["model"] = config.Provider{
		Plugin:   config.Plugin{Source: "openai", Config: map[string]any{"model": "m", "max_retries": 1}},
		Endpoint: config.Endpoint{URL: busy.URL, Secret: "key"},
	}
	c := f.open()
	for _, task := range []string{"first", "second"} {
		f.wait(c, f.submit(c, "helper", task).ID, api.Failed)
	}
	if want := []string{secret, secret, secret, "the-key-that-came-next", "the-key-that-came-next"}; !slices.Equal(keys, want) {
		t.Errorf("the requests had the keys %q, want %q", keys, want)
	}
}

func TestLoadedPluginThatRefusesANewEntryDoesNotStopTheStart(t *testing.T) {
	f := newFixture(t)
	whole := f.cfg.WithDefaults()
	delete(f.cfg.Providers, "model")
	delete(f.cfg.Agents, "helper")
	f.open()
	f.load("openai", "it takes no config")
	f.cfg = whole
	f.open()
	f.load("unrelated", "")
	if err := f.host.UnloadPlugin(t.Context(), "provider", "openai"); err != nil {
		t.Fatal(err)
	}
	f.answers("helper", "task")
}

func TestRemovedAgentDoesNotComeBackAsItsPlugin(t *testing.T) {
	f := newFixture(t)
	f.open()
	f.load("echo", "a replacement")
	delete(f.cfg.Agents, "echo")
	delete(f.cfg.Providers, "echo")
	_, err := f.open().Agent(t.Context(), "echo")
	refused(t, err, api.CodeAgentUnknown)
}

// It counts the process's goroutines and memory, so it does not run in parallel.
func TestThousandReplacementsUnderLoad(t *testing.T) {
	cfg := config.Default()
	cfg.DataDir, cfg.CacheDir = t.TempDir(), filepath.Join(t.TempDir(), "cache")
	// The shared cache is lent for the start, and spared the thousand versions. Without links, the start compiles.
	must(t, os.MkdirAll(wasmtest.CacheDir(t), 0o700))
	lent := os.Symlink(wasmtest.CacheDir(t), cfg.CacheDir) == nil
	f := &fixture{t: t, cfg: cfg}
	c := f.open()
	if lent {
		must(t, os.Remove(cfg.CacheDir))
	}

	// Each version has 64 KiB to say, so one that is kept shows, in memory or in the ledger.
	padding := strings.Repeat(" ", 64<<10)
	var latest, finished atomic.Int64
	replace := func(times int) {
		ctx, stop := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				for ctx.Err() == nil && !t.Failed() {
					earliest := latest.Load()
					run, err := c.Submit(t.Context(), api.Submission{Key: fmt.Sprint(taskCount.Add(1)), Agent: "echo", Task: "0"})
					newest := latest.Load() + 1
					if err == nil {
						run, err = c.Wait(t.Context(), run.ID)
					}
					var version int64
					if _, scanErr := fmt.Sscan(run.Output, &version); err != nil || scanErr != nil || version < earliest || version > newest {
						t.Errorf("between versions %d and %d a run gave %+v (%v), %v", earliest, newest, run, run.Error, err)
					}
					finished.Add(1)
				}
			})
		}
		for range times {
			wasm := wasmtest.Constant("echo", fmt.Sprint(latest.Load()+1))
			// A custom section, with an empty name.
			wasm = append(append(wasm, 0, 0x81, 0x80, 0x04, 0), padding...)
			if _, err := f.host.LoadPlugin(t.Context(), wasm); err != nil {
				t.Error(err)
				break
			}
			latest.Add(1)
		}
		stop()
		callers.Wait()
	}
	measure := func() (goroutines int, heap int64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first only queues finalizers
		runtime.ReadMemStats(&stats)
		return runtime.NumGoroutine(), int64(stats.HeapAlloc)
	}

	replace(100)
	goroutines, heap := measure()
	runs := finished.Load()
	replace(1000)
	goroutinesAfter, heapAfter := measure()
	runs = finished.Load() - runs
	t.Logf("%d runs; goroutines %d to %d; heap %d to %d KiB", runs, goroutines, goroutinesAfter, heap>>10, heapAfter>>10)
	// The ledger's instances and its page cache fill meanwhile, up to their bounds.
	if goroutinesAfter > goroutines+10 || heapAfter > heap+48<<20 {
		t.Error("something is kept for each version")
	}
	f.close()
	if size := int64(len(f.read("ledger.db"))); size > 16<<20+2<<10*finished.Load() {
		t.Errorf("the ledger has %d bytes after %d runs, so old versions are kept", size, finished.Load())
	}
}

func ExampleHost_LoadPlugin() {
	ctx := context.Background()
	h, stop := openScratch(host.Options{})
	defer stop()

	wasm := wasmtest.Constant("greeter", "Good day.") // or os.ReadFile("plugin.wasm")
	loaded, err := h.LoadPlugin(ctx, wasm)
	check(err)
	fmt.Println(loaded[0].Kind, loaded[0].Name, loaded[0].Serves)

	c := h.As(api.Caller{Tenant: "acme", Subject: "billing", Role: api.RoleClient})
	run, err := c.Submit(ctx, api.Submission{Key: "1", Agent: "greeter", Task: "hello"})
	check(err)
	run, err = c.Wait(ctx, run.ID)
	check(err)
	fmt.Println(run.Output)
	// Output:
	// provider greeter [agents.greeter]
	// Good day.
}
