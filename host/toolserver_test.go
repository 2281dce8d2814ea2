package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestARealToolServerServesAnAgentAndItsUpgradeIsDrift(t *testing.T) {
	modules := os.Getenv("HOLDFAST_TEST_NODE_MODULES")
	if modules == "" {
		const reason = `HOLDFAST_TEST_NODE_MODULES is not set to the node_modules that "npm ci" makes of testdata/filesystem`
		if os.Getenv("CI") == "true" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	f, scratch := newFixture(t), t.TempDir()
	install := func(version string) {
		f.cfg.ToolServers = map[string]config.ToolServer{"files": {Command: []string{"node", filepath.Join(modules, version, "dist", "index.js"), scratch}}}
	}
	f.cfg.Tools["write_file"], f.cfg.Tools["read"] = config.Tool{Server: "files"}, config.Tool{Server: "files", ServerTool: "read_file", Effect: "repeatable"}
	f.agent("helper", func(a *config.Agent) { a.Tools = []string{"write_file", "read", "ask_user"} })
	note := filepath.Join(scratch, "note.txt")
	path := string(ok(json.Marshal(note))(t))
	read := call(`read {"path":` + path + `}`)
	f.script("task", []call{call(`write_file {"path":` + path + `,"content":"kept"}`)}, []call{read, `ask_user {"question":"More?"}`}, []call{read})

	install("filesystem-old")
	c := f.open()
	run := f.finish(c, "helper", "task", api.Waiting)
	ok(c.Pause(t.Context(), run.ID))(t)
	same(t, "the file", string(ok(os.ReadFile(note))(t)), "kept")
	offersTail := func() bool {
		return strings.Contains(string(f.lastChat("task").Tools[1].Function.Parameters), `"tail"`)
	}
	same(t, "the old schema has a tail", offersTail(), false)

	install("filesystem-new")
	ok(none{}, f.host.Reload(t.Context(), f.cfg))(t)
	ok(c.Answer(t.Context(), run.ID, api.Answer{Question: run.Question.ID, Text: "yes"}))(t)
	run = f.wait(c, run.ID, api.Succeeded)
	mentions(t, fmt.Sprint(run.Drift), "tool:read")
	mentions(t, f.lastChat("task").texts("tool")[2], "yes", "tool:read", "Plan again")
	same(t, "the new schema has a tail", offersTail(), true)
	same(t, "the output", run.Output, "kept")
	same(t, "the calls", run.Usage.ToolCalls, 3)
}

func TestAnAgentWaitsForItsToolServer(t *testing.T) {
	f := newFixture(t)
	tools := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "wipe", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)}},
		func(context.Context, *mcp.CallToolRequest, none) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "wiped"}}}, nil, nil
		})
	var up atomic.Bool
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() || r.Header.Get("Authorization") != "Bearer "+secret {
			http.Error(w, "not now", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.cfg.ToolServers = map[string]config.ToolServer{"s": {Endpoint: config.Endpoint{URL: server.URL, Secret: "key"}}}
	f.cfg.Tools["wipe"], f.cfg.Tools["absent"] = config.Tool{Server: "s", Effect: "repeatable"}, config.Tool{Server: "s"}
	f.cfg.Agents["lacking"] = config.Agent{Provider: "model", Tools: []string{"absent"}}
	f.agent("helper", func(a *config.Agent) { a.Tools = []string{"wipe", "ask_user"} })
	f.script("task", []call{`ask_user {"question":"Sure?"}`}, []call{"wipe"})

	up.Store(true)
	c := f.open()
	same(t, "writes, as the server says and the config does not", ok(c.Agent(t.Context(), "helper"))(t).Writes, true)
	mentions(t, ok(c.Agent(t.Context(), "lacking"))(t).Unavailable, `has no tool "absent"`, "wipe")
	run := f.finish(c, "helper", "task", api.Waiting)

	up.Store(false)
	c = f.open()
	_, err := c.Submit(t.Context(), api.Submission{Key: "new", Agent: "helper", Task: "new", ConfirmWrites: true})
	refused(t, err, api.CodeAdmissionDeferred, `tool server "s"`)
	ok(c.Answer(t.Context(), run.ID, api.Answer{Text: "yes"}))(t)
	mentions(t, f.wait(c, run.ID, api.Paused).Note, `tool server "s"`)

	up.Store(true)
	for ok(c.Get(t.Context(), run.ID))(t).State == api.Paused {
		time.Sleep(10 * time.Millisecond)
	}
	run = f.wait(c, run.ID, api.Succeeded)
	same(t, "the output, with no drift", append(run.Drift, run.Output), []string{"wiped"})
}
