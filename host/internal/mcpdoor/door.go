// Package mcpdoor serves an adapter over MCP's streamable HTTP. The official
// SDK speaks the protocol, the adapter says what the tools are and mean, and
// package adapt carries out its commands.
package mcpdoor

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/internal/buildinfo"
)

type door struct {
	sdk        http.Handler
	opts       adapt.Options
	deliveries deliveries
}

// New returns the door, which serves /{adapter}/{agent}.
func New(opts adapt.Options) server.Door {
	d := &door{opts: opts}
	sdk := mcp.NewServer(&mcp.Implementation{Name: "holdfast", Version: buildinfo.Version()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	sdk.AddReceivingMiddleware(d.route)
	// With no session, a call means the same to any host, before or after a restart.
	d.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, &mcp.StreamableHTTPOptions{
		Stateless:                  true,
		DisableLocalhostProtection: true, // package server has checked the Host, knowing the config's names
		MaxRequestBodyBytes:        -1,   // the door has applied the limit
	})
	return d.serve
}

// An exchange is one HTTP request. The SDK passes it on in the context.
type exchange struct {
	*door
	adapt.Exchange
	// delivered gets the run whose result is in the reply, if one is.
	delivered chan delivery
}

type exchangeKey struct{}

func (d *door) serve(w http.ResponseWriter, r *http.Request, v server.Visit) error {
	x := &exchange{door: d, delivered: make(chan delivery, 1), Exchange: adapt.Exchange{
		Options: d.opts, Visit: v, Ctx: r.Context(), Policy: r.URL.Query().Get("policy"), Tracked: true,
	}}
	agent, err := url.PathUnescape(strings.TrimPrefix(v.Path, "/"))
	switch {
	case err != nil || agent == "" || strings.Count(v.Path, "/") != 1 || cmp.Or(v.Adapter.Agent, agent) != agent:
		return server.ErrNoRoute()
	case r.Method != http.MethodPost:
		return server.ErrMethod(w, http.MethodPost)
	}
	x.Body = bytes.TrimPrefix(x.Body, []byte("\ufeff")) // Windows tools write a byte-order mark
	if err := x.bind(agent); err != nil {
		return err
	}
	// This refuses a batch too, so an exchange has one call at most.
	if err := jsonin.Check("an MCP message", x.Body, x.Limits.JSONDepth); err != nil {
		return err
	}

	reply := &replyWriter{ResponseWriter: w, request: x.Ctx}
	// The SDK's goroutines end with the context, which a caller other than net/http may never end.
	request := x.forSDK(r)
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	// Even if the client hangs up, this returns only after the call's handler has:
	// it closes the request's session, which waits for that.
	d.sdk.ServeHTTP(reply, request.WithContext(ctx))
	select {
	case delivery := <-x.delivered:
		x.finish(delivery, reply.sent)
	default:
	}
	return nil
}

func (x *exchange) bind(name string) error {
	agent, draining, err := x.Service.Binding(x.Ctx, x.Caller, name, x.Policy)
	x.Agent = catalog.AgentOf(agent, x.Adapter.ConfirmWrites)
	x.Agent.Draining = draining
	// A handle or a key outlives its agent, even when nothing is left to collect.
	if api.CodeOf(err) == api.CodeAgentUnknown && gjson.GetBytes(x.Body, "method").Str == "tools/call" {
		return nil
	}
	return err
}

// forSDK returns the request with its secrets masked. The SDK's refusals quote
// pieces of it, and a secret that has been cut is no longer recognised.
func (x *exchange) forSDK(r *http.Request) *http.Request {
	r = r.Clone(context.WithValue(r.Context(), exchangeKey{}, x))
	body, _ := x.Redactor(nil).JSON(string(x.Body))
	r.Body = io.NopCloser(strings.NewReader(body))
	for name, values := range r.Header {
		if strings.HasPrefix(name, "Mcp-") {
			r.Header.Set(name, clean(x.Redactor(nil), values[0]))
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
