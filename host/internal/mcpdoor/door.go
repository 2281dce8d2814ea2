// Package mcpdoor serves an adapter over MCP's streamable HTTP. The official
// SDK speaks the protocol, the adapter says what the tools are and mean, and
// this package carries out its commands as the authenticated caller.
package mcpdoor

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
)

// Options are what a door is made of.
type Options struct {
	Service *service.Service
	Catalog *catalog.Live
	Limits  config.Limits
	Secrets *redact.Source
	Logger  *slog.Logger
}

type door struct {
	Options
	// On loopback, sdk refuses any other Host, in case a web page has rebound its
	// name. A page has no token, so sdkForTokens can let a reverse proxy through.
	sdk, sdkForTokens http.Handler
	origins           *http.CrossOriginProtection
	deliveries        deliveries
}

// New returns the route for /{adapter}/{agent}.
func New(opts Options) server.Route {
	d := &door{Options: opts, origins: http.NewCrossOriginProtection()}

	sdk := mcp.NewServer(&mcp.Implementation{Name: "holdfast", Version: "1"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	sdk.AddReceivingMiddleware(d.route)
	handler := func(anyHost bool) http.Handler {
		// With no session, a call means the same to any host, before or after a restart.
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, &mcp.StreamableHTTPOptions{
			Stateless: true, DisableLocalhostProtection: anyHost,
			MaxRequestBodyBytes: -1, // the door has applied the limit
		})
	}
	d.sdk, d.sdkForTokens = handler(false), handler(true)
	return d.serve
}

// An exchange is one HTTP request. The SDK passes it on in the context.
type exchange struct {
	*door
	// ctx ends when the client hangs up, which ends a wait and nothing more.
	ctx    context.Context
	caller api.Caller
	// adapter is held, so one version decodes the call and encodes its outcome.
	adapter catalog.Adapter
	agent   abi.Agent
	key     string
	// body is the message as it came, secrets and all.
	body []byte
	// delivered gets the run whose result is in the reply, if one is.
	delivered chan delivery
}

type exchangeKey struct{}

func (d *door) serve(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	if err := d.origins.Check(r); err != nil {
		return api.Errorf(api.CodeForbidden, "%v", err)
	}
	adapter, err := d.hold(r.PathValue("adapter"))
	if err != nil {
		return err
	}
	defer adapter.Plugin.Release()
	agent, err := d.Service.Agent(r.Context(), by, r.PathValue("agent"))
	if err != nil {
		return err
	}
	x := &exchange{door: d, ctx: r.Context(), caller: by, adapter: adapter, delivered: make(chan delivery, 1), agent: abi.Agent{
		Name: agent.Name, Description: agent.Description, Capabilities: agent.Capabilities, Exclusions: agent.Exclusions,
		RequiredContext: agent.RequiredContext, NeedsConfirmation: agent.Writes && !adapter.ConfirmWrites,
	}}
	if x.key, err = server.IdempotencyKey(r.Header); err != nil {
		return err
	}
	if x.body, err = server.ReadBody(r, d.Limits.RequestBody); err != nil {
		return err
	}
	// This refuses a batch too, so an exchange has one call at most.
	if err := jsonin.Check("an MCP message", x.body, d.Limits.JSONDepth); err != nil {
		return err
	}

	sdk, reply := d.sdk, &replyWriter{ResponseWriter: w, request: x.ctx}
	if by.ByToken {
		sdk = d.sdkForTokens
	}
	// The SDK's goroutines end with the context, which a caller other than net/http may never end.
	request := x.forSDK(r)
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	// Even if the client hangs up, this returns only after the call's handler has:
	// it closes the request's session, which waits for that.
	sdk.ServeHTTP(reply, request.WithContext(ctx))
	select {
	case delivery := <-x.delivered:
		x.finish(delivery, reply.sent)
	default:
	}
	return nil
}

// hold looks again if the adapter was replaced just as it was found.
func (d *door) hold(name string) (catalog.Adapter, error) {
	for {
		adapter, ok := d.Catalog.Current().Adapters[name]
		if !ok {
			return adapter, server.ErrNoRoute()
		}
		if adapter.Plugin.Retain() {
			return adapter, nil
		}
	}
}

// forSDK returns the request with its secrets masked. The SDK's refusals quote
// pieces of it, and a secret that has been cut is no longer recognised.
func (x *exchange) forSDK(r *http.Request) *http.Request {
	r = r.Clone(context.WithValue(r.Context(), exchangeKey{}, x))
	body, _ := x.Secrets.Redactor().JSON(string(x.body))
	r.Body = io.NopCloser(strings.NewReader(body))
	for name, values := range r.Header {
		if strings.HasPrefix(name, "Mcp-") {
			r.Header.Set(name, clean(x.Secrets.Redactor(), values[0]))
		}
	}
	return r
}

// route answers the two methods whose meaning is the adapter's.
func (d *door) route(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		x, ok := ctx.Value(exchangeKey{}).(*exchange)
		if _, isCall := req.(*mcp.CallToolRequest); ok && isCall {
			return x.callTool()
		}
		result, err := next(ctx, method, req)
		if list, isList := result.(*mcp.ListToolsResult); ok && isList && err == nil {
			list.Tools, err = x.listTools()
		}
		return result, err
	}
}
