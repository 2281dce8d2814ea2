package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// withToolServer gives a workspace the tool server "inner", which is `holdfast mcp`, and its tool run_agent.
func withToolServer(w *workspace) (inner *workspace) {
	inner = newWorkspace(w.t, fmt.Sprintf("cache_dir = %q\nproviders.echo.plugin = 'echo'\nagents.echo.provider = 'echo'", config.Default().CacheDir))
	w.write(defaultConfigFile, w.read(defaultConfigFile)+fmt.Sprintf(`
		[tool_servers.inner]
		command = [%q, "mcp"]
		dir = %q
		[tools.run_agent]
		server = "inner"
		[agents.outer]
		provider = "model"
		tools = ["run_agent"]
	`, builtBinary(w.t), inner.dir))
	return inner
}

func TestDoctorStartsEachToolServer(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	withToolServer(w)
	matches(t, w.run("doctor"), `^ok +tools +tool server "inner" answers.*: 1$`)

	notMCP := httptest.NewServer(http.NotFoundHandler())
	defer notMCP.Close()
	w.write(defaultConfigFile, w.read(defaultConfigFile)+fmt.Sprintf(`
		[tools.run_agnet]
		server = "inner"
		[tools.other]
		server = "inner"
		server_tool = "nothing"
		[tool_servers.absent]
		command = ["no-such-program"]
		[tool_servers.dies]
		command = [%q, "nonsense"]
		[tool_servers.web]
		url = %q
	`, builtBinary(t), notMCP.URL))
	out := w.start("doctor").exits(exitUsage, "no-such-program")
	matches(t, out,
		`^FAIL +tools +tool server "absent" .*no-such-program`,
		`^FAIL +tools +tool server "dies" .*exit status 2.*\n +\| holdfast: unknown command`,
		`^FAIL +tools +tool "other" .* has no tool "nothing".*\n +tool "run_agnet" .* has no tool "run_agnet".*"run_agent"`,
		`^FAIL +tools +tool server "web" .*404`,
	)
	equal(t, "the stand-in shows", strings.Contains(out, absentTool), false)
}

func TestOnlyCommandsThatRunThingsStartToolServers(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	inner := withToolServer(w)
	equal(t, "the fork's obstacle", decode[api.Agent](t, w.run("fork", "outer", "twin", "--json")).Unavailable, "")
	w.run("threads", "new", "--agent", "outer")
	if _, err := os.Stat(filepath.Join(inner.dir, ".holdfast")); err == nil {
		t.Error("the tool server was started")
	}

	client := w.start("run", "--agent", "helper", "slow")
	client.prints(&client.stdout, firstHalf)
	mentions(t, w.run("doctor"), "a running host", `tool server "inner" answers`)
	equal(t, "the state beside the doctor", w.onlyRun().State, api.Running)
	client.kill()
	w.run("doctor")
	equal(t, "model calls", u.modelCalls.Load(), 1)
	mentions(t, w.run("run", "--agent", "twin", "--confirm-writes", calls("run_agent", `{"task":"from within"}`)), "from within")
}
