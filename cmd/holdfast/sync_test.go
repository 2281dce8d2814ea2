package main

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/pelletier/go-toml/v2"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// awkwardDescription is in a form that both JSON and TOML take.
const awkwardDescription = `Says \"hi\"\n---\nname: other\n${HOME} # \u0001 é`

// newRelayed is [newUpstream] with one more agent, and MCP calls that soon give a handle.
func newRelayed(t *testing.T) (*upstream, *workspace) {
	u, w := newUpstream(t)
	w.write(defaultConfigFile, w.read(defaultConfigFile)+`
		[adapters.mcp]
		config = { wait_seconds = 0.2 }
		[agents.described]
		provider = "model"
		description = "`+awkwardDescription+"\"\n")
	return u, w
}

// leaveDraining starts a slow run of "helper", changes that agent, syncs, and returns the name of the old binding.
func (w *workspace) leaveDraining(client string) string {
	w.t.Helper()
	c := w.mcpOverStdio(mcpGenerations[0])
	c.call("run_agent", `{"task":"slow"}`)
	c.process.kill()
	w.write(defaultConfigFile, strings.Replace(w.read(defaultConfigFile), "[agents.helper]", "[agents.helper]\ninstructions = 'New.'", 1))
	for _, b := range decode[syncReport](w.t, w.run("sync", client, "--dir", ".", "--json")).Bindings {
		if b.Agent.Draining {
			return b.Name
		}
	}
	w.t.Fatal("no binding drains")
	return ""
}

// modified gives the time of each file and directory in a part of the workspace.
func (w *workspace) modified(dir string) map[string]time.Time {
	w.t.Helper()
	times := map[string]time.Time{}
	err := fs.WalkDir(os.DirFS(filepath.Join(w.dir, dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			times[name] = info.ModTime()
		}
		return err
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return times
}

// leavesAlone fails if f changes anything in dir.
func (w *workspace) leavesAlone(dir string, f func()) {
	w.t.Helper()
	before := w.modified(dir)
	if f(); !maps.Equal(w.modified(dir), before) {
		w.t.Errorf("%s was %v, and is now %v", dir, before, w.modified(dir))
	}
}

func (w *workspace) codexServers() map[string]struct{ Args []string } {
	w.t.Helper()
	var config struct {
		Servers map[string]struct{ Args []string } `toml:"mcp_servers"`
	}
	if err := toml.Unmarshal([]byte(w.read(".codex/config.toml")), &config); err != nil {
		w.t.Fatal(err)
	}
	return config.Servers
}

func TestSyncFromAServer(t *testing.T) {
	t.Parallel()
	_, server := newRelayed(t)
	server.write(defaultConfigFile, server.read(defaultConfigFile)+"[adapters.claude]\n")
	_, url := server.serve()
	w := newWorkspace(t, "").withToken(server.token())
	sync := []string{"sync", "claude", "--dir", ".", "--url", url}
	const file = ".claude/agents/holdfast-helper.md"

	w.leavesAlone(".", func() { mentions(t, w.run(append(sync, "--dry-run")...), "create  "+file, "dry run") })
	report := decode[syncReport](t, w.run(append(sync, "--json")...))
	equal(t, "files", len(report.Files), 5)
	mentions(t, w.read(file), url+"/mcp/helper?policy="+report.Bindings[2].Policy, "Bearer ${HOLDFAST_TOKEN}")
	equal(t, "the token is written", strings.Contains(w.read(file)+w.read(".holdfast-sync/claude.json"), server.token()), false)
	w.leavesAlone(".", func() { mentions(t, w.run(sync...), "No file needs a change") })

	mounted := connectMCP(t, &mcp.StreamableClientTransport{Endpoint: url + "/claude/helper", HTTPClient: &http.Client{Transport: bearer(server.token())}}, mcpGenerations[1])
	equal(t, "the mounted adapter's result", mounted.call("run_agent", `{"task":"hello"}`).Output, wholeAnswer)

	w.write(file, "mine")
	w.leavesAlone(".", func() {
		w.start(sync...).exits(exitFailed, file+" has been edited")
		w.withToken("not-the-token").start(sync...).exits(exitUsage, "token")
		w.start("sync", "claude", "--dir", server.dir).exits(exitUsage, "add --config")
		w.start("sync", "claude").exits(exitUsage, "needs --dir")
		w.start("sync", "../claude", "--dir", ".").exits(exitUsage, "there is no client")
		w.start("sync", "cursor", "--dir", ".", "--url", url).exits(exitUsage, `there is no client "cursor"`)
	})
}

func TestSyncKeepsARecoveryFileUntilItsRunsAreCollected(t *testing.T) {
	t.Parallel()
	u, w := newRelayed(t)
	w.write(defaultConfigFile, w.read(defaultConfigFile)+"[adapters.mine]\nplugin = 'codex'\n")
	name := w.leaveDraining("mine")
	mentions(t, w.read(".codex/agents/"+name+".toml"), "cannot start")

	c := w.mcpOverStdio(mcpGenerations[0], w.codexServers()[name].Args[1:]...)
	equal(t, "a new run's handle", c.call("run_agent", `{"task":"hello"}`).Handle, "")
	u.release()
	handle := `{"handle":"` + c.call("recover_runs", `{}`).Runs[0].Handle + `"}`
	for len(c.call("recover_runs", `{}`).Runs) > 0 {
		c.call("resume_run", handle)
	}
	mentions(t, w.run("sync", "mine", "--dir", "."), "delete  .codex/agents/"+name+".toml")
	equal(t, "the old server's arguments", len(w.codexServers()[name].Args), 0)
	equal(t, "the state", w.onlyRun().State, api.Succeeded)
}

func TestSyncLeavesTheFilesOfAnUnavailableAgent(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	inner := withToolServer(w)
	mentions(t, w.run("sync", "codex", "--dir", "."), "create  .codex/agents/holdfast-outer.toml")
	inner.write(defaultConfigFile, "broken")
	w.leavesAlone(".codex", func() { mentions(t, w.run("sync", "codex", "--dir", "."), "outer is unavailable") })
}

func TestSyncStartsToolServersAndNoRun(t *testing.T) {
	t.Parallel()
	u, w := newRelayed(t)
	withToolServer(w)
	c := w.mcpOverStdio(mcpGenerations[0], "--agent", "helper")
	c.call("run_agent", `{"task":"slow"}`)
	awaitCalls(t, &u.modelCalls, 1)
	c.process.kill()
	before := w.onlyRun()

	mentions(t, w.run("sync", "claude", "--dir", ".", "--dry-run"), "create  .claude/agents/holdfast-outer.md")
	equal(t, "the run's events", w.onlyRun().Events, before.Events)
	equal(t, "model calls", u.modelCalls.Load(), 1)
}

func TestSyncMakesNoDataDirectory(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.leavesAlone(".", func() { mentions(t, w.run("sync", "claude", "--dir", ".", "--dry-run"), "holdfast-echo.md") })
	w.run("sync", "claude", "--dir", ".")
	equal(t, "there is a data directory", exists(filepath.Join(w.dir, ".holdfast")), false)
}

func TestSyncWithNoConfigReadsTheProjectsData(t *testing.T) {
	t.Parallel()
	w, elsewhere := newWorkspace(t, ""), newWorkspace(t, "")
	w.run("fork", "echo", "copy")
	mentions(t, elsewhere.run("sync", "claude", "--dir", w.dir), "holdfast-copy.md")
}

func TestAClientPassesOnTheVariablesOfALedgersDatabase(t *testing.T) {
	cfg := config.Default()
	equal(t, "whether SQLite asks for any", strings.Contains(strings.Join(hostVariables(cfg), " "), "PG"), false)
	cfg.Ledger.URLEnv = "DATABASE_URL"
	mentions(t, strings.Join(hostVariables(cfg), " "), "DATABASE_URL", "PGPASSWORD")
}
