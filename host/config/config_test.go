package config_test

import (
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/host/config"
)

func TestDefault(t *testing.T) {
	c := config.Default()
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	if a := c.Agents["echo"]; !a.Sealable || c.Providers[a.Provider].Source != "echo" {
		t.Errorf("got %+v", c)
	}
	if diff := cmp.Diff(c, c.WithDefaults()); diff != "" {
		t.Errorf("defaults changed on a second pass:\n%s", diff)
	}
}

func TestWithDefaults(t *testing.T) {
	sparse := func() config.Config {
		return config.Config{
			Tokens:    map[string]config.Token{"t": {}},
			Providers: map[string]config.Provider{"p": {}},
			Tools:     map[string]config.Tool{"t": {}},
			Agents:    map[string]config.Agent{"a": {Tools: []string{"t"}}, "b": {MaskShapes: new(false)}},
			Adapters:  map[string]config.Adapter{"hook": {}},
		}
	}
	original := sparse()
	c := original.WithDefaults()
	got := []any{
		c.DataDir, c.Listen, c.Ledger.Source, c.Adapters["mcp"].Source, c.Adapters["hook"].Source,
		c.Tokens["t"].Tenant, c.Tokens["t"].Role, c.Providers["p"].Timeout.String(),
		c.Tools["t"].Effect, c.Tools["t"].Schema, c.Tools["t"].Timeout.String(),
		c.Agents["a"].Budget, *c.Agents["a"].MaskShapes, *c.Agents["b"].MaskShapes,
	}
	want := []any{
		".holdfast", "127.0.0.1:7420", "sqlite", "mcp", "hook",
		"default", "client", "5m0s",
		"once", `{"type":"object"}`, "1m0s",
		config.Budget{ModelCalls: 100, ToolCalls: 1000}, true, false,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	c.Agents["a"].Tools[0], *c.Agents["b"].MaskShapes = "changed", true
	if diff := cmp.Diff(sparse(), original); diff != "" {
		t.Errorf("the original changed:\n%s", diff)
	}
}

func TestSecretRead(t *testing.T) {
	t.Setenv("SET", "\ufeff from env\r")
	t.Setenv("EMPTY", " ")
	good := map[config.Secret]string{{Env: "SET"}: "from env", {Value: " direct"}: " direct"}
	for _, text := range savedForms(t, "\n\tfirst\u00e9\u00a0 \n") {
		good[config.Secret{File: writeFile(t, t.TempDir(), text)}] = "first\u00e9"
	}
	for secret, want := range good {
		if got, err := secret.Read(); got != want || err != nil {
			t.Errorf("%+v gave %q, %v", secret, got, err)
		}
	}
	empty, missing := writeFile(t, t.TempDir(), "\n"), filepath.Join(t.TempDir(), "none")
	for secret, want := range map[config.Secret]string{
		{Env: "EMPTY"}: "EMPTY", {Env: "HOLDFAST_TEST_UNSET"}: "HOLDFAST_TEST_UNSET",
		{File: empty}: empty, {File: missing}: missing, {}: "no source",
		{File: writeFile(t, t.TempDir(), "k\x00e\x00y\x00")}: "UTF-8", {File: writeFile(t, t.TempDir(), "cl\xe9")}: "UTF-8",
	} {
		if _, err := secret.Read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v", secret, err)
		}
	}
}

func TestUnits(t *testing.T) {
	var size config.Size
	for text, want := range map[string]string{
		"1": "1 byte", "1500 bytes": "1500 bytes", "2kB": "2000 bytes", "1536 kib": "1536 KiB", "4MiB": "4 MiB", "2048 MiB": "2 GiB",
	} {
		if err := size.UnmarshalText([]byte(text)); err != nil || size.String() != want {
			t.Errorf("%s gave %v, %v", text, size, err)
		}
	}
	for _, text := range []string{"", "MiB", "4M", "1.5MiB", "1,000", "-1", "9000000000GiB"} {
		if size.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q gave %v", text, size)
		}
	}
	var d config.Duration
	if err := d.UnmarshalText([]byte("1m 30s")); err != nil || time.Duration(d) != 90*time.Second {
		t.Errorf("got %v, %v", d, err)
	}
}

func TestDocsMatch(t *testing.T) {
	page := readFile(t, "../../docs/config.md")
	var expectKeys func(reflect.Type)
	expectKeys = func(typ reflect.Type) {
		if typ.Kind() == reflect.Map {
			expectKeys(typ.Elem())
		}
		if typ.Kind() != reflect.Struct {
			return
		}
		for field := range typ.Fields() {
			name := field.Tag.Get("toml")
			if !field.Anonymous && name != "-" && !regexp.MustCompile("[`[.]"+name+"[]`.]").MatchString(page) {
				t.Errorf("the page lacks %s", name)
			}
			expectKeys(field.Type)
		}
	}
	expectKeys(reflect.TypeFor[config.Config]())

	// The table of limits, read as a config, must give the defaults.
	_, table, _ := strings.Cut(page, "\n## Limits")
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `(.+?)` \\|").FindAllStringSubmatch(table, -1)
	var limits strings.Builder
	for _, row := range rows {
		limits.WriteString("limits." + row[1] + " = " + row[2] + "\n")
	}
	c, err := config.Load(writeFile(t, t.TempDir(), limits.String()))
	if err != nil || c.Limits != config.Default().Limits || len(rows) != reflect.TypeFor[config.Limits]().NumField() {
		t.Errorf("%d rows give %+v, %v", len(rows), c.Limits, err)
	}

	_, example, _ := strings.Cut(page, "```toml")
	example, _, _ = strings.Cut(example, "```")
	if c, err := config.Load(writeFile(t, t.TempDir(), example)); err != nil || len(c.Agents) == 0 {
		t.Errorf("the example gives %+v, %v", c, err)
	}
}
