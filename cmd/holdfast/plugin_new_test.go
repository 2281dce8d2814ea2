package main

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestScaffoldsWorkAsGenerated takes each kind in each language from an empty
// folder to a host that serves it. The names are awkward on purpose.
func TestScaffoldsWorkAsGenerated(t *testing.T) {
	t.Parallel()
	for _, language := range []struct {
		name                      string
		provider, adapter, ledger string
		check                     func(*workspace)
	}{
		{"go", "func", "1.x__Y", "go.mod", checkGoScaffold},
		{"rust", "crate", "9.Lives-", strings.Repeat("x", 64), checkRustScaffold},
	} {
		t.Run(language.name, func(t *testing.T) {
			t.Parallel()
			if language.name == "rust" {
				needRust(t)
			}
			scaffold := func(w *workspace, kind, name string, testFlags ...string) *workspace {
				w.run("plugin", "new", kind, name, "--lang", language.name)
				w.tool(builtBinary(w.t), "plugin", "build", name)
				w = w.in(name)
				language.check(w)
				mentions(w.t, w.run(append([]string{"plugin", "test"}, testFlags...)...), kind+" "+name+" 0.1.0", " 0 failed")
				return w
			}

			t.Run("provider", func(t *testing.T) {
				w := scaffold(newAuthor(t), "provider", language.provider)
				// With no model it would ask no service, and pass most of the contract untried.
				mentions(t, w.run("plugin", "test", "--run", "cannot reach"), `with the config {"model": "small"}`)
				_, url := w.serve()
				w.run("plugin", "load", "plugin.wasm")
				equal(t, "the answer", w.withToken(w.token()).run("run", "--url", url, "--agent", language.provider, "hello"), "You said: hello\n")
			})
			t.Run("adapter, under a workspace", func(t *testing.T) {
				w := newAuthor(t)
				w.write("go.work", "go 1.26\n")
				w.write("Cargo.toml", "[workspace]\n")
				w = scaffold(w, "adapter", language.adapter)
				_, url := w.serve()
				w.run("plugin", "load", "plugin.wasm")
				equal(t, "the answer", askOverMCP(t, url+"/"+language.adapter+"/echo", w.token(), "hello"), "hello")
			})
			t.Run("ledger", func(t *testing.T) {
				w := scaffold(newAuthor(t), "ledger", language.ledger, "--quick")
				w.write(defaultConfigFile, "ledger.plugin = 'plugin.wasm'\nproviders.echo.plugin = 'echo'\nagents.echo.provider = 'echo'")
				server, _ := w.serve()
				equal(t, "the answer", w.run("run", "hello"), "hello\n")
				server.kill()
				equal(t, "the output after a kill", w.onlyRun().Output, "hello")
			})
		})
	}
}

func TestPluginBuildSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	w := newAuthor(t)
	w.start("plugin", "new", "provider").exits(exitUsage, "needs NAME")
	w.run("plugin", "new", "provider", "gopher")
	w.run("plugin", "new", "provider", "crab", "--lang", "rust")
	w.start("plugin", "build").exits(exitUsage, "has no go.mod or Cargo.toml")
	w.start("plugin", "build", "gopher/main.go").exits(exitUsage, "is not a folder")

	bare := &workspace{t: t, dir: w.dir, env: []string{"PATH=" + t.TempDir()}}
	bare.start("plugin", "build", "gopher").exits(exitUsage, "install Go")
	bare.start("plugin", "build", "crab").exits(exitUsage, "install Rust")

	w.write("gopher/plugin.wasm", "the last good build")
	w.write("gopher/main.go", "package main\nfunc main() { oops }\n")
	w.start("plugin", "build", "gopher").exits(exitFailed, "undefined: oops")
	equal(t, "plugin.wasm", w.read("gopher/plugin.wasm"), "the last good build")

	w.write("gopher/Cargo.toml", "")
	w.start("plugin", "build", "gopher").exits(exitUsage, "both go.mod and Cargo.toml")
}

// newAuthor returns an empty folder. Its builds share their dependencies with the others'.
func newAuthor(t *testing.T) *workspace {
	w := newWorkspace(t, "")
	w.env = []string{
		"CARGO_TARGET_DIR=" + cmp.Or(os.Getenv("CARGO_TARGET_DIR"), filepath.Join(buildDir, "cargo")),
		"GOFLAGS=" + os.Getenv("GOFLAGS") + " -trimpath", // or each folder's copy of the SDK is compiled anew
	}
	return w
}

func (w *workspace) in(folder string) *workspace {
	return &workspace{t: w.t, dir: filepath.Join(w.dir, folder), env: w.env}
}

// tool runs a program that must succeed, for as long as it takes: a first build is slow.
func (w *workspace) tool(program string, args ...string) string {
	w.t.Helper()
	out, err := w.tryTool(program, args...)
	if err != nil {
		w.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

func (w *workspace) tryTool(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir = w.dir
	cmd.Env = append(append(userEnv(), "PWD="+w.dir), w.env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func needRust(t *testing.T) {
	t.Helper()
	libraries, err := exec.Command("rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown").Output()
	if err == nil {
		_, err = os.Stat(strings.TrimSpace(string(libraries)))
	}
	skipWithout(t, "Rust with clippy, rustfmt and the target wasm32-unknown-unknown",
		errors.Join(err, exec.Command("cargo", "clippy", "--version").Run(), exec.Command("cargo", "fmt", "--version").Run()))
}

func checkGoScaffold(w *workspace) {
	w.tool("go", "mod", "tidy", "-diff")
	mentions(w.t, w.tool("go", "test", "-v"), "--- PASS")
}

func checkRustScaffold(w *workspace) {
	mentions(w.t, w.tool("cargo", "test"), "2 passed")
	w.tool("cargo", "fmt", "--check")
	w.tool("cargo", "clippy", "--all-targets", "--", "--deny", "warnings")
	w.tool("cargo", "clippy", "--target", "wasm32-unknown-unknown", "--", "--deny", "warnings")
}

type bearerTransport string

func (token bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// askOverMCP calls the first tool on offer with a task.
func askOverMCP(t *testing.T, url, token, task string) string {
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearerTransport(token)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	offer, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: offer.Tools[0].Name, Arguments: map[string]string{"task": task}})
	if err != nil || result.IsError {
		t.Fatalf("got %+v, %v", result, err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}
