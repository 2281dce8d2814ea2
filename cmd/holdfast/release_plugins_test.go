package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const shouterKey = "a key that only the shouter takes"

// newShouter returns the URL of a service that answers in capitals, in the form that each recorded plugin asks in.
func newShouter(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.Header.Get("Authorization") != "Bearer "+shouterKey:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/shout":
			fmt.Fprint(w, strings.ToUpper(string(body)))
		default:
			task := gjson.GetBytes(body, `messages.#(role=="user").content`).Str
			fmt.Fprintf(w, `{"choices":[{"message":{"content":%s},"finish_reason":"stop"}]}`, quote(strings.ToUpper(task)))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestReleasedPluginsRun(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		w := newWorkspace(t, fmt.Sprintf(`
			secrets.key.env = "KEY"
			providers.direct = { plugin = "direct.wasm", url = %q, secret = "key" }
			providers.extism = { plugin = "extism.wasm", url = %[1]q, secret = "key", config = { model = "small" } }
			agents.direct.provider = "direct"
			agents.extism.provider = "extism"`, newShouter(t)))
		w.env = []string{"KEY=" + shouterKey}
		conventions := []string{"direct", "extism"}
		for _, name := range conventions {
			w.write(name+".wasm", fileText(t, release, name+".wasm"))
		}
		server, _ := w.serve()
		for _, name := range conventions {
			equal(t, "the answer of "+name, w.run("run", "--agent", name, "café"), "CAFÉ\n")
		}
		server.prints(&server.stderr, "the service answered 200")
	})
}
