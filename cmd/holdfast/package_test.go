package main

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/pack"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/config"
)

// contentsOf returns all that is below one of the workspace's folders, with no text for a folder.
func (w *workspace) contentsOf(dir string) map[string]string {
	w.t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(w.dir+"/"+dir), ".", func(path string, d fs.DirEntry, err error) error {
		if found[path] = ""; err == nil && !d.IsDir() {
			found[path] = w.read(dir + "/" + path)
		}
		return err
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return found
}

func TestPackage(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the issuer was contacted") }))
	defer issuer.Close()
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	base := "http://" + server.Listener.Addr().String()
	text := fmt.Sprintf(`public_url = %q
		oauth = {issuer = %q, scopes = ["agents"]}
		providers.echo.plugin = "echo"
		agents.echo = {provider = "echo", description = "Repeats its task."}
		apps.parrot = {agent = "echo", actions = ["run", "resume"]}`, base, issuer.URL)
	w := newWorkspace(t, text)
	notExecuted := func(text string) (names string) {
		for _, check := range decode[pack.Readiness](t, text).NotExecuted {
			names += " " + check.Name
		}
		return names
	}

	// The server does not answer yet.
	w.run("package", "--offline", "--dir", "offline", "--connection-id", "asdk_app_0123abc")
	equal(t, "not executed", notExecuted(w.read("offline/readiness.json")), " discovery sign_in tool_calls connection chatgpt")
	mentions(t, w.read("offline/.app.json"), `"asdk_app_0123abc"`)

	cfg, err := config.Load(w.dir + "/" + defaultConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	cfg.DataDir = t.TempDir()
	h, err := host.Open(t.Context(), cfg, host.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close(t.Context())
	server.Config.Handler = h.Handler()
	server.Start()

	mentions(t, w.run("package"), "Wrote parrot", "Not executed")
	files := w.contentsOf("parrot")
	equal(t, "the files", strings.Join(slices.Sorted(maps.Keys(files)), " "),
		". mcp.json plugin.json readiness.json skills skills/parrot-resume skills/parrot-resume/SKILL.md skills/parrot-run skills/parrot-run/SKILL.md")
	mentions(t, files["mcp.json"], `"`+base+`/chatgpt/echo"`)
	mentions(t, files["plugin.json"], "Repeats its task.")
	stranger := newWorkspace(t, "")
	stranger.run("package", "--url", base+"/chatgpt/echo")
	equal(t, "the server's package is the config's", maps.Equal(stranger.contentsOf("parrot"), files), true)

	w.write("wider.toml", strings.Replace(text, `"resume"`, `"recover"`, 1))
	w.write("narrower.toml", strings.Replace(text, `, "resume"`, "", 1))
	w.write("scopes.toml", strings.Replace(text, `["agents"]`, "[]", 1))
	w.write("renamed.toml", strings.Replace(text, "parrot", "macaw", 1))
	w.write("secret.toml", text+"\nsecrets.s.file = 'secret'")
	w.write("secret", "Repeats its task")
	before := w.contentsOf(".")
	equal(t, "not executed", notExecuted(w.run("package", "--check", "--json", "--config", "narrower.toml")), " sign_in tool_calls connection chatgpt")
	for _, tc := range []struct {
		args    string
		status  int
		mention string
	}{
		{"", exitUsage, "parrot exists"},
		{"--check --dir parrot", exitUsage, "parrot exists"},
		{"--dir no/parent", exitUsage, "there is no folder"},
		{"--dir new --app other", exitUsage, "parrot"},
		{"--dir new --connection-id 123", exitUsage, "asdk_app_"},
		{"--dir new --config secret.toml", exitUsage, "secret"},
		{"--dir new --offline --url " + base, exitUsage, "needs a config"},
		{"--dir new --url " + base + "/chatgpt/echo?token=a", exitUsage, "query"},
		{"--dir new --url " + base + "/mcp/echo", exitFailed, "publishes no app for this endpoint; give an app's"},
		{"--dir new --url " + base + "/nothing/echo", exitFailed, "resource_metadata"},
		{"--dir new --config wider.toml", exitFailed, `"recover", which the server does not publish`},
		{"--dir new --config scopes.toml", exitFailed, "scopes"},
		{"--dir new --config renamed.toml", exitFailed, "macaw"},
	} {
		w.start(strings.Fields("package "+tc.args)...).exits(tc.status, tc.mention)
	}
	stranger.start("package", "--offline").exits(exitUsage, "no config")
	equal(t, "the user's files are as they were", maps.Equal(w.contentsOf("."), before), true)
}
