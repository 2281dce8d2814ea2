package main

import (
	"context"
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host/api"
)

func (c *mcpClient) toolCount() int {
	c.t.Helper()
	list, err := c.session.ListTools(c.t.Context(), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	return len(list.Tools)
}

func (w *workspace) fingerprint(url, agent string) string {
	w.t.Helper()
	resp, err := (&http.Client{Transport: bearer(w.token())}).Get(url + "/v1/agents/" + agent)
	if err != nil {
		w.t.Fatal(err)
	}
	defer resp.Body.Close()
	var found api.Agent
	if err := json.NewDecoder(resp.Body).Decode(&found); err != nil {
		w.t.Fatal(err)
	}
	return found.Policy
}

func TestMCPCommandDrainsItsPolicy(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	t.Parallel()
	u, w := newUpstream(t)
	original := w.read(defaultConfigFile)
	server, url := w.serve()
	policy := w.fingerprint(url, "helper")
	keyed := mcp.Meta{"holdfast/idempotency-key": "k"}
	c := w.mcpOverStdio(mcpGenerations[0], "--policy", policy)
	equal(t, "tools", c.toolCount(), 3)
	done := c.await(c.begin(t.Context(), "run_agent", `{"task":"hello"}`, keyed))
	ctx, hangUp := context.WithCancel(t.Context())
	lost := c.begin(ctx, "run_agent", `{"task":"slow"}`, nil)
	awaitCalls(t, &u.modelCalls, 2)
	hangUp()
	<-lost

	const entry = "[agents.helper]\n"
	w.write(defaultConfigFile, strings.Replace(original, entry, entry+"instructions = \"Other words.\"\n", 1))
	if err := server.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	server.prints(&server.stderr, "reloaded the config")
	equal(t, "tools under another policy", c.toolCount(), 2)
	equal(t, "a new run", c.call("run_agent", `{"task":"hello"}`).Error.Code, string(api.CodeBindingDraining))
	equal(t, "a used key", c.await(c.begin(t.Context(), "run_agent", `{"task":"hello"}`, keyed)).Handle, done.Handle)
	equal(t, "runs to recover", len(c.call("recover_runs", `{}`).Runs), 1)
	c.process.kill()

	// With no server, the command is the host of an agent that its config lacks.
	server.kill()
	w.write(defaultConfigFile, strings.Replace(original, entry, "[agents.renamed]\n", 1))
	u.release()
	c = w.mcpOverStdio(mcpGenerations[0], "--policy", policy)
	equal(t, "tools with no agent", c.toolCount(), 2)
	equal(t, "a new run", c.call("run_agent", `{"task":"hello"}`).Error.Code, string(api.CodeAgentUnknown))
	c.recoverSlow()
	w.start("mcp", "--agent", "helper").exits(exitUsage, `there is no agent "helper"`)
	w.start("mcp", "--agent", "renamed", "--policy", "").exits(exitUsage, "--policy")
}

func TestMCPCommandPassesAnAnswersKeyOn(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	c := w.mcpOverStdio(mcpGenerations[1], "--agent", "lead")
	task := calls("ask_user", `{"question":"Which colour?"}`, "ask_user", `{"question":"Which room?"}`)
	handle := c.call("run_agent", `{"confirm_writes":true,"task":`+quote(task)+`}`).Handle
	for range 2 {
		reply := c.await(c.begin(t.Context(), "resume_run", `{"handle":"`+handle+`","answer":"Blue."}`, mcp.Meta{"holdfast/idempotency-key": "k"}))
		equal(t, "the open question", reply.Question.Text, "Which room?")
	}
}
