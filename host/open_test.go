package host_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast/holdfast/host"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestOneHostForEachDataDirectory(t *testing.T) {
	f := newFixture(t)
	f.open()
	if _, err := host.Open(t.Context(), f.cfg, f.opts); !errors.Is(err, host.ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
}

func TestLedgerNeedsItsOwnRootKey(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	key := f.read("host.key")
	id := f.submit(c, "echo", "the key is "+strings.TrimSpace(key)).ID
	if output := f.wait(c, id, api.Succeeded).Output; !strings.Contains(output, "[REDACTED]") {
		t.Errorf("the root key was not masked: %q", output)
	}
	f.close()

	f.remove("host.key")
	refused(t, f.tryOpen(), "", "root key is missing")
	if _, err := os.Stat(filepath.Join(f.cfg.DataDir, "host.key")); err == nil {
		t.Error("a key was made for a ledger that holds data")
	}
	f.write("host.key", base64.StdEncoding.EncodeToString(make([]byte, 32)))
	refused(t, f.tryOpen(), "", "another root key")
	f.write("host.key", "short")
	refused(t, f.tryOpen(), "", "host.key", "32 bytes")

	f.write("host.key", key)
	f.wait(f.open(), id, api.Succeeded)
}

func TestRootKeyFromTheEnvironmentIsNotWritten(t *testing.T) {
	t.Setenv("HOLDFAST_KEY", base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{1}, 32)))
	cfg := config.Default()
	cfg.DataDir, cfg.CacheDir = t.TempDir(), wasmtest.CacheDir(t)
	f := &fixture{t: t, cfg: cfg}
	id := f.submit(f.open(), "echo", "hello").ID
	f.wait(f.open(), id, api.Succeeded)

	t.Setenv("HOLDFAST_KEY", "")
	refused(t, f.tryOpen(), "", "root key is missing")
}

func TestRootKeyFileAsWindowsSavesIt(t *testing.T) {
	f := newFixture(t)
	id := f.submit(f.open(), "echo", "hello").ID
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.TrimSpace(f.read("host.key")) + " \r\n\r\n")
	f.write("host.key", wide)
	f.wait(f.open(), id, api.Succeeded)
}

func TestLedgerThatCannotBeTrustedStopsTheStart(t *testing.T) {
	f := newFixture(t)
	rubbish := strings.Repeat("not a database ", 500)
	f.write("ledger.db", rubbish)
	refused(t, f.tryOpen(), "", "ledger")
	if f.read("ledger.db") != rubbish {
		t.Error("the file was changed")
	}

	f.remove("ledger.db")
	f.cfg.Ledger.Source = "memory"
	refused(t, f.tryOpen(), "", "allow_volatile")
	f.cfg.Ledger.AllowVolatile = true
	c := f.open()
	f.wait(c, f.submit(c, "echo", "hello").ID, api.Succeeded)
}

func TestBadSetUpIsNamed(t *testing.T) {
	f := newFixture(t)
	f.write("text.wasm", "this is no module")
	good := f.cfg.WithDefaults()
	provider := func(p config.Plugin) func() { return func() { f.cfg.Providers["echo"] = config.Provider{Plugin: p} } }
	for _, tc := range []struct {
		change func()
		words  []string
	}{
		{provider(config.Plugin{Source: filepath.Join(f.cfg.DataDir, "text.wasm")}), []string{"providers.echo", "text.wasm"}},
		{provider(config.Plugin{Source: "absent.wasm"}), []string{"providers.echo", "absent.wasm"}},
		{provider(config.Plugin{Source: "ecko"}), []string{"providers.echo", "ecko", "openai"}},
		{provider(config.Plugin{Source: "openai"}), []string{"providers.echo", "model"}},
		{provider(config.Plugin{Source: "openai", Config: map[string]any{"model": secret}}), []string{"holds a secret"}},
		{func() { f.cfg.Secrets["key"] = config.Secret{Env: "HOLDFAST_TEST_UNSET"} }, []string{"secrets.key", "HOLDFAST_TEST_UNSET"}},
		{func() {
			f.cfg.Ledger = config.Ledger{Plugin: config.Plugin{Source: "postgres"}, URL: `"postgres://db"`}
		}, []string{"<user>:<password>@", "without quotes"}},
		{func() { f.cfg.Tokens["twin"] = f.cfg.Tokens["ops"] }, []string{"tokens.ops", "tokens.twin"}},
	} {
		f.cfg = good.WithDefaults()
		tc.change()
		refused(t, f.tryOpen(), "", tc.words...)
	}
}

// A logBuffer may be read while it is written.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func TestMisbehavingProviderFailsOnlyItsOwnRun(t *testing.T) {
	f := newFixture(t)
	f.write("rogue.wasm", string(wasmtest.Build(t, wasmtest.Rogue)))
	f.cfg.Providers["rogue"] = config.Provider{Plugin: config.Plugin{Source: filepath.Join(f.cfg.DataDir, "rogue.wasm")}}
	f.cfg.Agents["rogue"] = config.Agent{Provider: "rogue", Sealable: true}
	f.cfg.Secrets["short"] = config.Secret{Value: "tiny"}
	f.cfg.Limits.PluginCall = config.Duration(3 * time.Second)
	var log logBuffer
	f.opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	c := f.open()

	looping := f.submit(c, "rogue", "loop")
	for task, code := range map[string]api.Code{"trap": api.CodePluginFailed, "exit": api.CodePluginFailed, "unknown-action": api.CodeUnsupported} {
		refused(t, f.wait(c, f.submit(c, "rogue", task).ID, api.Failed).Error, code)
		f.wait(c, f.submit(c, "rogue", "after "+task).ID, api.Succeeded)
	}
	refused(t, f.wait(c, looping.ID, api.Failed).Error, api.CodePluginFailed, "rogue", "limits.plugin_call")

	// Neither a seal nor shutdown waits for a provider that hangs.
	hanging := f.submit(c, "rogue", "sleep")
	f.seal(c, "rogue")
	f.wait(c, hanging.ID, api.Cancelled)
	f.close()
	if !strings.Contains(log.String(), "secrets.short is under 8 bytes") {
		t.Errorf("the log has no warning: %s", log.String())
	}
}
