package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The last protocol version with a handshake, and the first without.
var mcpGenerations = []string{"2025-11-25", "2026-07-28"}

// An mcpClient is the official SDK's, with the ways in which it can be cut off.
type mcpClient struct {
	t       *testing.T
	session *mcp.ClientSession
	// callTool is the session's, unless the client is another language's.
	callTool func(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error)
	// process and stdin are set for standard input and output.
	process *process
	stdin   *os.File
}

func connectMCP(t *testing.T, transport mcp.Transport, version string) *mcpClient {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	equal(t, "the protocol version", session.InitializeResult().ProtocolVersion, version)
	return &mcpClient{t: t, session: session, callTool: session.CallTool}
}

func (w *workspace) mcpOverStdio(version string, args ...string) *mcpClient {
	w.t.Helper()
	pipe := func() (read, write *os.File) {
		read, write, err := os.Pipe()
		if err != nil {
			w.t.Fatal(err)
		}
		return read, write
	}
	theirIn, in := pipe()
	out, theirOut := pipe()
	p := w.command(append([]string{"mcp", "--agent", "helper"}, args...)...)
	p.cmd.Stdin, p.cmd.Stdout = theirIn, theirOut
	p.start()
	theirIn.Close()
	theirOut.Close()
	c := connectMCP(w.t, &mcp.IOTransport{Reader: out, Writer: in}, version)
	c.process, c.stdin = p, in
	return c
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (w *workspace) mcpOverHTTP(version, endpoint string) *mcpClient {
	w.t.Helper()
	return connectMCP(w.t, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: bearer(w.token())}}, version)
}

type mcpReply struct {
	Handle, State, Output string
	Runs                  []struct{ Handle, Task string }
	Error                 struct{ Code string }
	Question              struct{ Text string }
	err                   error
}

// begin makes a call in the background.
func (c *mcpClient) begin(ctx context.Context, tool, arguments string, meta mcp.Meta) <-chan mcpReply {
	done := make(chan mcpReply, 1)
	go func() {
		var reply mcpReply
		result, err := c.callTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: meta})
		if reply.err = err; err == nil {
			structured, _ := json.Marshal(result.StructuredContent)
			reply.err = json.Unmarshal(structured, &reply)
		}
		done <- reply
	}()
	return done
}

func (c *mcpClient) await(call <-chan mcpReply) mcpReply {
	c.t.Helper()
	reply := <-call
	if reply.err != nil {
		c.t.Fatal(reply.err)
	}
	return reply
}

func (c *mcpClient) call(tool, arguments string) mcpReply {
	c.t.Helper()
	return c.await(c.begin(c.t.Context(), tool, arguments, nil))
}

// recoverSlow finds the one lost run, and collects its result.
func (c *mcpClient) recoverSlow() {
	c.t.Helper()
	lost := c.call("recover_runs", `{}`).Runs
	if len(lost) != 1 || lost[0].Task != "slow" {
		c.t.Fatalf("recovered %+v", lost)
	}
	equal(c.t, "the result", c.call("resume_run", `{"handle":"`+lost[0].Handle+`"}`).Output, wholeAnswer)
	equal(c.t, "runs left to recover", len(c.call("recover_runs", `{}`).Runs), 0)
}

func TestMCPClientRecoversALostCall(t *testing.T) {
	t.Parallel()
	ways := map[string]struct {
		overHTTP bool
		lose     func(c *mcpClient, hangUp func())
	}{
		"HTTP hung up":   {true, func(_ *mcpClient, hangUp func()) { hangUp() }},
		"command killed": {false, func(c *mcpClient, _ func()) { c.process.kill() }},
		"input closed":   {false, func(c *mcpClient, _ func()) { c.stdin.Close(); c.process.exits(0, "") }},
	}
	for name, way := range ways {
		for _, version := range mcpGenerations {
			t.Run(name+"/"+version, func(t *testing.T) {
				t.Parallel()
				u, w := newUpstream(t)
				_, url := w.serve()
				connect := func() *mcpClient {
					if way.overHTTP {
						return w.mcpOverHTTP(version, url+"/mcp/helper")
					}
					return w.mcpOverStdio(version)
				}
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				first := connect()
				call := first.begin(ctx, "run_agent", `{"task":"slow"}`, nil)
				awaitCalls(t, &u.modelCalls, 1)
				way.lose(first, hangUp)
				if reply := <-call; reply.err == nil {
					t.Fatalf("the call was not lost: %+v", reply)
				}
				second := connect()
				equal(t, "runs under way", len(second.call("recover_runs", `{}`).Runs), 1)
				u.release()
				second.recoverSlow()
				equal(t, "model calls", u.modelCalls.Load(), 1)
			})
		}
	}
}

func TestMCPServerGivesHoldfastsVersion(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	_, url := w.serve()
	server := w.mcpOverHTTP(mcpGenerations[0], url+"/mcp/helper").session.InitializeResult().ServerInfo
	equal(t, "the version", w.run("--version"), server.Name+" version "+server.Version+"\n")
}

func TestMCPResultOutlastsAKillOfTheHost(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	w.write(defaultConfigFile, "adapters.mcp.config.wait_seconds = 0\n"+w.read(defaultConfigFile))
	server, url := w.serve()
	handle := w.mcpOverHTTP(mcpGenerations[1], url+"/mcp/helper").call("run_agent", `{"task":"slow"}`).Handle
	u.release()
	for deadline := time.Now().Add(testPatience); w.onlyRun().State.Active(); {
		if time.Now().After(deadline) {
			t.Fatal(handle, "did not end")
		}
	}
	server.kill()

	_, url = w.serve()
	w.withToken(w.token()).mcpOverStdio(mcpGenerations[0], "--url", url).recoverSlow()
	equal(t, "model calls", u.modelCalls.Load(), 1)
}

func TestMCPCommandThatWasTheHostIsKilled(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	first := w.mcpOverStdio(mcpGenerations[1])
	first.begin(t.Context(), "run_agent", `{"task":"slow"}`, nil)
	awaitCalls(t, &u.modelCalls, 1)
	first.process.kill()
	u.release()
	w.mcpOverStdio(mcpGenerations[1]).recoverSlow()
	equal(t, "attempts", w.onlyRun().Attempt, 2)
}

func TestMCPCallOutlastsItsHost(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	owner := w.mcpOverStdio(mcpGenerations[1])
	c := w.mcpOverStdio(mcpGenerations[1])
	call := c.begin(t.Context(), "run_agent", `{"task":"slow"}`, nil)
	awaitCalls(t, &u.modelCalls, 1)
	owner.process.kill()
	u.release()
	reply := c.await(call)
	equal(t, "the result", reply.Output, wholeAnswer)
	equal(t, "the run", w.onlyRun().ID, reply.Handle)
	c.process.terminate().exits(0, "")
}

func TestMCPCommandPassesToolsKeysAndRefusalsOn(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	for _, version := range mcpGenerations {
		c := w.mcpOverStdio(version)
		list, err := c.session.ListTools(t.Context(), nil)
		if err != nil || len(list.Tools) != 3 {
			t.Fatalf("got %+v, %v", list, err)
		}
		reply := c.await(c.begin(t.Context(), "run_agent", `{"task":"hello"}`, mcp.Meta{"holdfast/idempotency-key": "k"}))
		equal(t, "the result", reply.Output, wholeAnswer)

		refused := <-c.begin(t.Context(), "run_agent", `{"task":"`+strings.Repeat("a", 5<<20)+`"}`, nil)
		if e, ok := errors.AsType[*jsonrpc.Error](refused.err); !ok || e.Code != jsonrpc.CodeInternalError || !strings.Contains(e.Message, "limits.request_body") {
			t.Errorf("an oversized call gave %v", refused.err)
		}
		equal(t, "runs left to recover", len(c.call("recover_runs", `{}`).Runs), 0)
	}
	equal(t, "model calls", u.modelCalls.Load(), 1)
}
