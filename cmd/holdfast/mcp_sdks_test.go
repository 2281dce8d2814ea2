package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpPackages returns the node_modules of testdata/mcpclients, once it is known that they can run.
func mcpPackages(t *testing.T) string {
	t.Helper()
	const variable = "HOLDFAST_TEST_MCP_MODULES"
	modules := os.Getenv(variable)
	_, err := os.Stat(filepath.Join(modules, "@modelcontextprotocol"))
	skipWithout(t, variable+` to be the node_modules that "npm ci" makes of testdata/mcpclients`, err)
	skipWithout(t, "Node.js 22.18 or later", exec.Command("node", "-e", "process.exit(process.features.typescript ? 0 : 1)").Run())
	return modules
}

// node prepares a script, with a home of its own and no proxy from the environment.
func (w *workspace) node(args ...string) *process {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), testPatience)
	w.t.Cleanup(cancel)
	p := &process{t: w.t, cmd: exec.CommandContext(ctx, "node", args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = w.dir, []string{"HOME=" + w.t.TempDir()}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	return p
}

// mcpInTypeScript connects testdata/mcpclients/client.ts. It takes one call at a time.
func (w *workspace) mcpInTypeScript(modules, endpoint string) *mcpClient {
	w.t.Helper()
	script, err := os.ReadFile("testdata/mcpclients/client.ts")
	if err == nil {
		err = os.Symlink(modules, filepath.Join(w.dir, "node_modules"))
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.write("client.mts", string(script))
	p := w.node("client.mts", endpoint)
	p.cmd.Env, p.cmd.Stdout = append(p.cmd.Env, "TOKEN="+w.token()), nil
	in, inErr := p.cmd.StdinPipe()
	out, outErr := p.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		w.t.Fatal(err)
	}
	p.start()
	replies := json.NewDecoder(out)
	return &mcpClient{t: w.t, callTool: func(_ context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
		var reply struct {
			Result *mcp.CallToolResult
			Error  string
		}
		if err := errors.Join(json.NewEncoder(in).Encode(params), replies.Decode(&reply)); err != nil {
			return nil, fmt.Errorf("%w\n%s", err, &p.stderr)
		}
		if reply.Result == nil {
			return nil, errors.New(reply.Error)
		}
		return reply.Result, nil
	}}
}

// steadyURL passes each connection's bytes to and from the server of the moment.
// A server that began again on its old port could find that another test has taken it.
func steadyURL(t *testing.T, server *atomic.Pointer[string]) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may be cut off
		to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(*server.Load(), "http://"))
			if err != nil {
				near.Close()
				continue
			}
			go pass(near, far)
			go pass(far, near)
		}
	}()
	return "http://" + listener.Addr().String()
}

func TestOfficialMCPClientsOutlastAKill(t *testing.T) {
	t.Parallel()
	for _, version := range mcpGenerations {
		t.Run("Go/"+version, func(t *testing.T) {
			testClientOutlastsAKill(t, func(w *workspace, endpoint string) *mcpClient { return w.mcpOverHTTP(version, endpoint) })
		})
	}
	t.Run("TypeScript", func(t *testing.T) {
		modules := mcpPackages(t)
		testClientOutlastsAKill(t, func(w *workspace, endpoint string) *mcpClient { return w.mcpInTypeScript(modules, endpoint) })
	})
}

// testClientOutlastsAKill uses one client throughout. At the kill it has had
// one result, holds the handle of a second run, and is waiting for a third.
func testClientOutlastsAKill(t *testing.T, connect func(w *workspace, endpoint string) *mcpClient) {
	t.Parallel()
	u, w := newUpstream(t)
	server, url := w.serve()
	var current atomic.Pointer[string]
	current.Store(new(url))
	c := connect(w, steadyURL(t, &current)+"/mcp/lead")
	run := func(task string) <-chan mcpReply {
		return c.begin(t.Context(), "run_agent", `{"confirm_writes":true,"task":`+quote(task)+`}`, nil)
	}

	done := c.await(run("hello"))
	equal(t, "the first result", done.Output, wholeAnswer)
	asking := c.await(run(calls("ask_user", `{"question":"Which colour?"}`)))
	equal(t, "the question", asking.Question.Text, "Which colour?")
	equal(t, "runs to recover before the kill", len(c.call("recover_runs", `{}`).Runs), 1)
	lost := run("slow")
	awaitCalls(t, &u.modelCalls, 3)
	server.kill()
	if reply := <-lost; reply.err == nil {
		t.Fatalf("the call was not lost: %+v", reply)
	}

	_, url = w.serve()
	current.Store(new(url))
	awaitCalls(t, &u.modelCalls, 4)
	equal(t, "runs to recover", len(c.call("recover_runs", `{}`).Runs), 2)
	equal(t, "the first result again", c.call("resume_run", `{"handle":"`+done.Handle+`"}`).Output, wholeAnswer)
	equal(t, "the second result", c.call("resume_run", `{"handle":"`+asking.Handle+`","answer":"Blue."}`).Output, "The tool said: Blue.")
	u.release()
	c.recoverSlow()
	// One for the first run, two for the second, and the third's before and after the kill.
	equal(t, "model calls", u.modelCalls.Load(), 5)
}
