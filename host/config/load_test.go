package config_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast/holdfast/host/config"
)

func writeFile(t *testing.T, dir, text string) string {
	t.Helper()
	path := filepath.Join(dir, "holdfast.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// savedForms returns text as editors and shells save it.
func savedForms(t *testing.T, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	forms := map[string]string{"plain": text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"), "BOM": "\ufeff" + text}
	for name, order := range map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian} {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		forms[name] = encoded
	}
	return forms
}

// loadError returns the error for a config, with the file's path left out.
func loadError(t *testing.T, text string) string {
	t.Helper()
	path := writeFile(t, t.TempDir(), text)
	_, err := config.Load(path)
	if err == nil {
		t.Fatalf("this loaded:\n%s", text)
	}
	if strings.Count(err.Error(), path+":") != strings.Count(err.Error(), "\n")+1 {
		t.Errorf("not every line names the file:\n%v", err)
	}
	return strings.ReplaceAll(err.Error(), path+":", "")
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	want := config.Config{
		DataDir: filepath.Join(dir, "data"),
		Tokens:  map[string]config.Token{"ci": {Secret: config.Secret{Env: "CI_TOKEN"}, Tenant: "acme", Role: "operator"}},
		Secrets: map[string]config.Secret{"model_key": {Env: "MODEL_KEY"}},
		Providers: map[string]config.Provider{"local": {
			Plugin:   config.Plugin{Source: "openai", Config: map[string]any{"model": "qwen3"}},
			Endpoint: config.Endpoint{URL: "http://127.0.0.1:8080/v1", Secret: "model_key"},
		}},
		Tools: map[string]config.Tool{"charge": {
			Endpoint:    config.Endpoint{URL: "http://127.0.0.1:9000/charge", Timeout: config.Duration(30 * time.Second)},
			Description: "Charge a card.",
			Schema:      `{"type": "object"}`,
		}},
		Agents: map[string]config.Agent{"helper": {
			Provider:     "local",
			Instructions: "Be brief.\nGive prices in €.",
			Tools:        []string{"charge"},
			Sealable:     true,
			Budget:       config.Budget{ModelCalls: 10},
		}},
		Limits: config.Limits{RequestBody: 8 << 20, Task: 2048},
	}.WithDefaults()
	for name, text := range savedForms(t, readFile(t, "testdata/example.toml")) {
		got, err := config.Load(writeFile(t, dir, text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "key")
	writeFile(t, dir, `
		cache_dir = "cache"
		ledger.plugin = "l.wasm"
		tokens.t.file = "t"
		secrets.s.file = "keys/s"
		secrets.absolute.file = '`+elsewhere+`'
		providers.p.plugin = "./p.WASM"
		adapters.a.plugin = "a.wasm"`)
	t.Chdir(filepath.Dir(dir))
	c, err := config.Load(filepath.Join(filepath.Base(dir), "holdfast.toml"))
	if err != nil {
		t.Fatal(err)
	}
	for want, got := range map[string]string{
		".holdfast": c.DataDir, "cache": c.CacheDir, "l.wasm": c.Ledger.Source, "t": c.Tokens["t"].File,
		"keys/s": c.Secrets["s"].File, "p.WASM": c.Providers["p"].Source, "a.wasm": c.Adapters["a"].Source,
	} {
		if want = filepath.Join(dir, want); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if c.Secrets["absolute"].File != elsewhere || c.Adapters["mcp"].Source != "mcp" {
		t.Errorf("an absolute path or a stock name changed: %+v", c)
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := config.Load(filepath.Join(t.TempDir(), "none.toml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestFileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"\ndatadir = 'x'":                         `2: datadir: unknown key; the nearest valid key is "data_dir"`,
		"LISTEN = ':1'":                           `1: LISTEN: unknown key; the nearest valid key is "listen"`,
		"[agent.a]\nprovider = 'p'":               `1: agent: unknown key; the nearest valid key is "agents"`,
		"[providers.p]\n\nuri = 'x'":              `3: providers.p.uri: unknown key; the nearest valid key is "url"`,
		"[agents.'a.b']\nbudget = {token = 1}":    `2: agents."a.b".budget.token: unknown key; the nearest valid key is "tokens"`,
		"[ledger]\nlisten = ':1'":                 "move it above the first table",
		"[secrets.s]\nvalue = 'x'":                "never holds a secret",
		"[secrets.s]\n- = 'x'":                    "2: secrets.s.-: unknown key",
		"listen = 7420":                           "1: listen: must be a string",
		"ledger = 'sqlite'":                       "1: ledger: must be a table, written [ledger]",
		"[[agents]]\nprovider = 'p'":              "1: agents: must be a table",
		"agents.a.tools = 'x'":                    "must be a list of strings",
		"agents.a.tools = [1]":                    "must be a list of strings",
		"agents.a.mask_shapes = 'no'":             "must be true or false",
		"limits.crashes = '8'":                    "must be a whole number",
		"[limits]\nplugin_call = 5":               "2: limits.plugin_call: must be a duration: a string with a unit",
		"limits.plugin_call = '5'":                "not a bare number",
		"limits.task = 1.5":                       "must be a size",
		"limits.task = 0":                         "1: limits.task: must be positive",
		"limits.shutdown_grace = '0s'":            "must be positive",
		"data_dir = '$HOME/data'":                 "1: data_dir: a variable is not expanded",
		`data_dir = '%APPDATA%\data'`:             "1: data_dir: a variable is not expanded",
		`data_dir = "C:\temp"`:                    "1: data_dir: has a tab or a line break",
		"secrets.s.file = 'key.txt '":             "1: secrets.s.file: begins or ends with white space",
		"data_dir = '~/data'":                     "1: data_dir: ~ is not expanded",
		"\n\nlisten = localhost":                  "3:10: not valid TOML",
		"\nlisten =\u00a0':1'":                    "2:9: not valid TOML: unexpected U+00A0",
		"```toml":                                 "Markdown",
		"listen = [\n":                            "not valid TOML",
		"listen = “:1”":                           "straight quotes",
		`data_dir = "C:\Users\me"`:                "single quotes",
		"data_dir = 'caf\xe9'":                    "save the file as UTF-8",
		"listen = ':1'\nlisten = ':2'":            "2:1: not valid TOML: key listen is already defined",
		"\n[tools.t]\neffect = 'once'":            "2: tools.t.url: is missing",
		"zzz = 1\nledger.plugn = 'x'\naaa = true": "\n2: ledger.plugn: unknown key; the nearest valid key is \"plugin\"\n3: aaa",
	} {
		if got := loadError(t, text); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestErrorsNeverQuoteAPastedSecret(t *testing.T) {
	const plain = "hunter2-" + "hunter2"
	shaped := "ghp_" + strings.Repeat("A1", 18)
	for _, c := range [][2]string{
		{"SECRET", plain},
		{"secrets.s.env = SECRET", plain},
		{"secrets.s.env = SECRET", "12e45678901234"},
		{`secrets.s.env = "SECRET`, plain},
		{"secrets.s.env = 'SECRET'", plain},
		{"secrets.s.env = 'SECRET'", shaped},
		{"secrets.s.value = 'SECRET'", plain},
		{"secrets.s = 'SECRET'", plain},
		{"x = 'SECRET'\ny =", plain},
		{"SECRET = 1", shaped},
		{"agents.a.provider = 'SECRET'", shaped},
		{"limits.task = 'SECRET'\nlimits.plugin_call = 'SECRET'", plain},
		{"tools.t = {url = 'http://u:SECRET@h', secret = 'SECRET', secret_header = 'X: SECRET'}", plain},
		{"tools.t.url = 'http://h:x/?key=SECRET'", plain},
	} {
		if got := loadError(t, strings.ReplaceAll(c[0], "SECRET", c[1])); strings.Contains(got, c[1][:7]) {
			t.Errorf("%s gave %s", c[0], got)
		}
	}
}
