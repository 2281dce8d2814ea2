package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/internal/buildinfo"
)

func newMCPCommand(s *settings) *cobra.Command {
	var agent, policy string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer one agent over MCP, on standard input and output",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := notEmpty(cmd, "policy"); err != nil {
				return err
			}
			return s.withLink(false, func(l *link) (err error) {
				if agent, err = l.chooseAgent(cmd.Context(), agent); err != nil {
					return err
				}
				r := &relay{l, "/mcp/" + segment(agent) + "?policy=" + url.QueryEscape(policy)}
				// A wrong agent or token is reported now, and not at the first call.
				if err := r.forward(cmd.Context(), "tools/list", struct{}{}, new(mcp.ListToolsResult)); err != nil {
					return err
				}
				return r.serve(cmd.Context())
			})
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the `AGENT` to offer (default: the host's only one)")
	cmd.Flags().StringVar(&policy, "policy", "", "start runs only while the agent's policy has this `FINGERPRINT`")
	s.addHostFlags(cmd)
	return cmd
}

// A relay speaks MCP on standard input and output, and passes the tool methods
// on to the host's MCP route.
type relay struct {
	link *link
	path string
}

func (r *relay) serve(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "holdfast", Version: buildinfo.Version()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(callCtx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			// The SDK waits for calls in progress when it is told to stop.
			callCtx, cancel := context.WithCancel(callCtx)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			result, err := r.handle(callCtx, method, req, next)
			if _, coded := errors.AsType[*jsonrpc.Error](err); err != nil && !coded {
				err = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
			}
			return result, err
		}
	})
	stdio := &mcp.IOTransport{Reader: io.NopCloser(asUTF8(os.Stdin)), Writer: os.Stdout}
	if err := server.Run(ctx, stdio); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return exitError{exitFailed, err}
	}
	return nil
}

func (r *relay) handle(ctx context.Context, method string, req mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
		params := mcp.CallToolParamsRaw{Name: call.Params.Name, Arguments: call.Params.Arguments, Meta: maps.Clone(call.Params.Meta)}
		// The protocol's own entries describe the client's connection, not this one.
		maps.DeleteFunc(params.Meta, func(key string, _ any) bool { return strings.HasPrefix(key, "io.modelcontextprotocol/") })
		result := new(mcp.CallToolResult)
		return result, r.forward(ctx, method, params, result)
	}
	result, err := next(ctx, method, req)
	if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
		var theirs mcp.ListToolsResult
		err = r.forward(ctx, method, struct{}{}, &theirs)
		list.Tools = theirs.Tools
	}
	return result, err
}

// forward mints the key here, so that a call which is sent again to the next
// host is still one run.
func (r *relay) forward(ctx context.Context, method string, params, result any) error {
	req := post(r.path, struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  any    `json:"params"`
	}{"2.0", 1, method, params})
	req.header = http.Header{"Accept": {"application/json, text/event-stream"}, "Idempotency-Key": {rand.Text()}}

	return persist(ctx, func() error {
		for data, err := range r.link.stream(ctx, req) {
			var reply struct {
				Result json.RawMessage `json:"result"`
				Error  *jsonrpc.Error  `json:"error"`
			}
			if err == nil {
				err = json.Unmarshal(data, &reply)
			}
			switch {
			case err != nil:
				return err
			case reply.Error != nil:
				return relayError(reply.Error)
			case reply.Result != nil:
				return json.Unmarshal(reply.Result, result)
			}
		}
		return lostError{errors.New("the host's reply ended early")}
	})
}

func relayError(e *jsonrpc.Error) error {
	var data api.Error
	if json.Unmarshal(e.Data, &data) == nil && data.Code == api.CodeShuttingDown {
		return lostError{e}
	}
	return e
}
