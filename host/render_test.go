package host_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

// stubRenderer is an adapter that gives the same reply whatever it is asked.
func stubRenderer(t *testing.T, rendered *abi.Rendered, features ...abi.Feature) config.Plugin {
	t.Helper()
	reply, err := (&abi.Reply{Render: rendered}).MarshalMsg(nil)
	if err != nil {
		t.Fatal(err)
	}
	stub := wasmtest.Stub{Manifest: wasmtest.Manifest(abi.PluginInfo{Kind: abi.KindAdapter, Name: "stub", Version: "1.0.0", Features: features}), Reply: reply}
	path := filepath.Join(t.TempDir(), "stub.wasm")
	if err := os.WriteFile(path, stub.Wasm(), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Plugin{Source: path}
}

func TestRenderPassesOnOnlyPlainPathsAndNoSecret(t *testing.T) {
	const secret, token = "a-secret-of-the-config", "a-token-of-the-config"
	cfg := config.Config{
		CacheDir: t.TempDir(),
		Secrets:  map[string]config.Secret{"key": {Value: secret}, "absent": {Env: "HOLDFAST_TEST_NOT_SET"}},
		Tokens:   map[string]config.Token{"user": {Secret: config.Secret{Value: token}}},
	}
	gives := func(files ...abi.ClientFile) config.Plugin {
		return stubRenderer(t, &abi.Rendered{Files: files}, abi.FeatureRender)
	}
	refused := func(adapter config.Plugin, want string, bindings ...abi.Binding) {
		t.Helper()
		got, err := host.Render(t.Context(), cfg, adapter, abi.Render{Bindings: bindings})
		if err == nil || got.Files != nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %+v and %v; want an error with %q, and no secret", got, err, want)
		}
	}

	plain := []abi.ClientFile{{Path: ".client/a.md", Text: "a"}, {Path: "b", Text: "b", Comment: "#"}}
	if got, err := host.Render(t.Context(), cfg, gives(plain...), abi.Render{}); err != nil || !slices.Equal(got.Files, plain) {
		t.Errorf("got %+v and %v", got, err)
	}
	for _, path := range []string{"", ".", "..", "../a", "a/../../b", "/a", "a//b", "a/", "./a", `a\b`, "C:a", "a\nb", "a\xff"} {
		refused(gives(abi.ClientFile{Path: path}), "not a plain one below the root")
	}
	refused(gives(abi.ClientFile{Path: "a"}, abi.ClientFile{Path: "A"}), "twice")
	refused(gives(abi.ClientFile{Path: "a", Comment: "#\n"}), "one line")
	for _, f := range []abi.ClientFile{{Path: "a", Text: secret}, {Path: "a", Text: token}, {Path: "/" + secret}, {Path: "a", Comment: secret}} {
		refused(gives(f), "secrets")
	}
	refused(gives(), "agent helper", abi.Binding{Agent: abi.Agent{Name: "helper", Description: "Uses " + secret}})
	refused(gives(), "agent helper", abi.Binding{Agent: abi.Agent{Name: "helper"}, Server: abi.Server{URL: "http://127.0.0.1/" + token}})
	refused(stubRenderer(t, &abi.Rendered{}), "writes no files")
	refused(stubRenderer(t, nil, abi.FeatureRender), "render")

	pinned := gives()
	pinned.SHA256 = strings.Repeat("0", 64)
	refused(pinned, "sha256")
	configured := gives()
	configured.Config = map[string]any{"key": secret}
	refused(configured, "must not see")
}
