package main

import (
	"bytes"
	"io"
	"io/fs"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withBearer stands in for the option that the official suite lacks. It adds
// the token to every request and keeps its Host and Origin, so a rebound name
// has to be refused for what it is, and not for want of a token.
func withBearer(t *testing.T, server, token string) string {
	t.Helper()
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: bearer(token), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		// A quick reply would close the client's body before its last read, and the proxy would break off.
		if r.Out.Body != nil {
			body, _ := io.ReadAll(r.Out.Body) // one that is cut short fails on its Content-Length
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// A suiteCheck is one entry of a scenario's checks.json.
type suiteCheck struct{ ID, Status string }

func TestTheOfficialMCPSuite(t *testing.T) {
	t.Parallel()
	modules := mcpPackages(t)
	_, w := newUpstream(t)
	_, server := w.serve()
	endpoint := withBearer(t, server, w.token()) + "/mcp/helper"
	// Only the alpha release knows the later protocol.
	packages := map[string]string{"2025-11-25": "@modelcontextprotocol/conformance", "2026-07-28": "conformance-next"}
	for _, c := range []struct{ version, scenario, unmet string }{
		{"2025-11-25", "server-initialize", ""},
		{"2025-11-25", "ping", ""},
		{"2025-11-25", "tools-list", ""},
		{"2025-11-25", "dns-rebinding-protection", ""},
		{"2026-07-28", "tools-list", ""},
		{"2026-07-28", "dns-rebinding-protection", ""},
		{"2026-07-28", "http-header-validation", ""},
		{"2026-07-28", "server-sse-multiple-streams", ""},
		{"2026-07-28", "caching", ""},
		// The host answers prompts/list with an empty list, though it declares no
		// prompts. The other two need a tool named test_missing_capability.
		{"2026-07-28", "server-stateless", "sep-2575-server-declares-prompts-in-discover " +
			"sep-2575-server-rejects-undeclared-capability sep-2575-missing-capability-http-400"},
	} {
		t.Run(c.version+"/"+c.scenario, func(t *testing.T) {
			out := &workspace{t: t, dir: t.TempDir()}
			p := out.node(filepath.Join(modules, packages[c.version], "dist", "index.js"), "server",
				"--url", endpoint, "--spec-version", c.version, "--scenario", c.scenario, "--output-dir", ".").start()
			<-p.exited
			// The exit status alone would pass a scenario that was skipped, or gave a warning.
			files, err := fs.Glob(os.DirFS(out.dir), "*/checks.json")
			if err != nil || len(files) != 1 {
				t.Fatalf("the results are %q (%v) after:\n%s%s", files, err, &p.stdout, &p.stderr)
			}
			var met, unmet []string
			for _, check := range decode[[]suiteCheck](t, out.read(files[0])) {
				switch check.Status {
				case "SUCCESS":
					met = append(met, check.ID)
				case "INFO", "SKIPPED":
				default:
					unmet = append(unmet, check.ID)
				}
			}
			if len(met) == 0 || strings.Join(unmet, " ") != c.unmet {
				t.Errorf("%q were met, and %q were not; want only %q unmet:\n%s%s", met, unmet, c.unmet, &p.stdout, &p.stderr)
			}
		})
	}
}
