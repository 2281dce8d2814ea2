// Package mcpdoor serves an adapter over MCP's streamable HTTP. The official
// SDK speaks the protocol, the adapter says what the tools are and mean, and
// this package carries out its commands as the authenticated caller.
package mcpdoor

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
)

// Options are what a door is made of.
type Options struct {
	Service *service.Service
	Adapter *sandbox.Plugin
	// ConfirmWrites confirms every run in advance.
	ConfirmWrites bool
	Limits        config.Limits
	Redactor      *redact.Redactor
	Logger        *slog.Logger
}

type door struct {
	Options
	sdk        http.Handler
	origins    *http.CrossOriginProtection
	deliveries deliveries
}

// New returns the route for /NAME/{agent}.
func New(opts Options) server.Route {
	d := &door{Options: opts, origins: http.NewCrossOriginProtection()}
	// A run's text was masked by shape already, if its agent wants that.
	d.Redactor = opts.Redactor.WithoutShapes()

	sdk := mcp.NewServer(&mcp.Implementation{Name: "holdfast", Version: opts.Adapter.Info().Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	sdk.AddReceivingMiddleware(d.route)
	// With no session, a call means the same to any host, before or after a restart.
	d.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, &mcp.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: int64(opts.Limits.RequestBody),
	})
	return d.serve
}

// An exchange is one HTTP request. The SDK passes it on in the context.
type exchange struct {
	*door
	// ctx ends when the client hangs up, which ends a wait and nothing more.
	ctx    context.Context
	caller api.Caller
	agent  abi.Agent
	key    string
	// delivered gets the run whose result is in the reply, if one is.
	delivered chan delivery
}

type exchangeKey struct{}

func (d *door) serve(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	if err := d.origins.Check(r); err != nil {
		return api.Errorf(api.CodeForbidden, "%v", err)
	}
	agent, err := d.Service.Agent(r.Context(), by, r.PathValue("agent"))
	if err != nil {
		return err
	}
	x := &exchange{door: d, ctx: r.Context(), caller: by, delivered: make(chan delivery, 1), agent: abi.Agent{
		Name: agent.Name, Description: agent.Description, Capabilities: agent.Capabilities, Exclusions: agent.Exclusions,
		RequiredContext: agent.RequiredContext, NeedsConfirmation: agent.Writes && !d.ConfirmWrites,
	}}
	if x.key, err = server.IdempotencyKey(r.Header); err != nil {
		return err
	}
	body, err := server.ReadBody(r, d.Limits.RequestBody)
	if err != nil {
		return err
	}
	if err := jsonin.Check("an MCP message", body, d.Limits.JSONDepth); err != nil {
		return err
	}

	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	r.Body = io.NopCloser(bytes.NewReader(body))
	watched := &watchedWriter{ResponseWriter: w}
	// It returns only once the call's handler has.
	d.sdk.ServeHTTP(watched, r)
	select {
	case delivery := <-x.delivered:
		x.finish(delivery, watched.err == nil && watched.written > 0)
	default:
	}
	return nil
}

// route answers the two methods whose meaning is the adapter's.
func (d *door) route(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		x, ok := ctx.Value(exchangeKey{}).(*exchange)
		if call, isCall := req.(*mcp.CallToolRequest); ok && isCall && call.Params != nil {
			return x.callTool(call.Params)
		}
		result, err := next(ctx, method, req)
		if list, isList := result.(*mcp.ListToolsResult); ok && isList && err == nil {
			list.Tools, err = x.listTools()
		}
		return result, err
	}
}
