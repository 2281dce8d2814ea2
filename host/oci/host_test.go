package oci_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/host/oci"
	"github.com/holdfast/holdfast/host/oci/testdata/registry"
	"github.com/holdfast/holdfast/plugins"
)

func TestAHostOpensWithAPluginFromARegistry(t *testing.T) {
	r := registry.Start(t, false)
	ref, wasm, cache := r.Ref("stock:1"), plugins.Stock(), wasmtest.CacheDir(t)
	// Tests share compiled code, but the module itself must come from the registry.
	if err := os.RemoveAll(filepath.Join(cache, "oci")); err != nil {
		t.Fatal(err)
	}
	if _, err := oci.Push(t.Context(), ref, wasm, oci.Options{}); err != nil {
		t.Fatal(err)
	}
	answer := func(pin string) (string, error) {
		h, err := host.Open(t.Context(), config.Config{
			DataDir: t.TempDir(), CacheDir: cache,
			Providers: map[string]config.Provider{"pulled": {Plugin: config.Plugin{Source: ref, Name: "echo", SHA256: pin}}},
			Agents:    map[string]config.Agent{"helper": {Provider: "pulled"}},
		}, host.Options{})
		if err != nil {
			return "", err
		}
		defer h.Close(t.Context())
		c := h.As(api.Caller{Tenant: "acme", Subject: "test", Role: api.RoleClient})
		run, err := c.Submit(t.Context(), api.Submission{Key: "1", Agent: "helper", Task: "hello"})
		if err == nil {
			run, err = c.Wait(t.Context(), run.ID)
		}
		return run.Output, err
	}

	pin, wrong := fmt.Sprintf("%x", sha256.Sum256(wasm)), strings.Repeat("0", 64)
	if _, err := answer(wrong); err == nil || !strings.Contains(err.Error(), pin) || !strings.Contains(err.Error(), wrong) {
		t.Errorf("got %v, want an error that names both hashes", err)
	}
	for _, state := range []string{"running", "stopped"} {
		if got, err := answer(pin); got != "hello" {
			t.Errorf("with the registry %s: got %q, %v", state, got, err)
		}
		r.Stop()
	}
}
