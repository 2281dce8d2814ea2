package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/keyring"
)

func keyService(fill byte) host.Keys { return keyring.Of(bytes.Repeat([]byte{fill}, 32)) }

// choosyKeys cannot unwrap what is bound to a text with the word in it.
type choosyKeys struct {
	host.Keys
	word string
}

func (k choosyKeys) Unwrap(ctx context.Context, wrapped, bound []byte) ([]byte, error) {
	if bytes.Contains(bound, []byte(k.word)) {
		return nil, errors.New("access denied")
	}
	return k.Keys.Unwrap(ctx, wrapped, bound)
}

func TestAKeyServiceThatFailsStopsTheStart(t *testing.T) {
	f := newFixture(t)
	fails := func(keys host.Keys, words string) {
		t.Helper()
		f.opts.Keys = keys
		if err := f.tryOpen(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, want one with %q", err, words)
		}
	}
	good := choosyKeys{keyService(1), "nobody"}
	fails(choosyKeys{good, ""}, "access denied")

	f.opts.Keys = good
	_, err := f.open().SetSecret(t.Context(), api.SecretRef{Name: "key"}, api.SecretValue{Value: "the tenant's own value"})
	must(t, err)
	fails(choosyKeys{keyService(2), "nobody"}, "cannot be unwrapped")
	fails(choosyKeys{good, "acme"}, `the vault of tenant "acme"`)
	fails(nil, "its root key is missing")
	if _, err := os.Stat(filepath.Join(f.cfg.DataDir, "host.key")); err == nil {
		t.Error("a key file was written")
	}

	f.opts.Keys = good
	if kept, err := f.open().Secret(t.Context(), api.SecretRef{Name: "key"}); err != nil || kept.Fields[0].Last4 != "alue" {
		t.Errorf("got %+v, %v", kept, err)
	}
}

// A call cuts a long error to size, with no knowledge of a secret that was set after it began.
func TestANewSecretIsMaskedWhereAnErrorIsCut(t *testing.T) {
	for _, agent := range []string{"refused", "helper"} {
		t.Run(agent, func(t *testing.T) {
			f, value := newFixture(t), strings.Repeat("Zq7Kp2Wm9Xv4", 100)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, err := f.host.As(operator).SetSecret(r.Context(), api.SecretRef{Name: "new"}, api.SecretValue{Value: value}); err != nil {
					t.Error(err)
				}
				http.Error(w, "no: "+value, map[string]int{modelPath: http.StatusBadRequest, toolPath: http.StatusInternalServerError}[r.URL.Path])
			}))
			t.Cleanup(server.Close)
			f.cfg.Providers["refusing"] = config.Provider{Plugin: f.cfg.Providers["model"].Plugin, Endpoint: config.Endpoint{URL: server.URL}}
			f.cfg.Agents["refused"] = config.Agent{Provider: "refusing"}
			f.cfg.Tools["charge"] = config.Tool{Endpoint: config.Endpoint{URL: server.URL + toolPath}}
			c := f.open()
			run, err := c.Wait(t.Context(), f.submit(c, agent, "charge").ID)
			must(t, err)
			var shown []byte
			for e, err := range c.Events(t.Context(), run.ID, 0) {
				must(t, err)
				text, err := json.Marshal(e)
				must(t, err)
				shown = append(shown, text...)
			}
			if !bytes.Contains(shown, []byte("no: [REDACTED]")) || bytes.Contains(shown, []byte(value[:12])) {
				t.Errorf("the run's events are %s", shown)
			}
		})
	}
}
