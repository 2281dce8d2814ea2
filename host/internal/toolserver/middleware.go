package toolserver

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// sending amends what the SDK does with the requests that it sends.
func (l *link) sending(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch params := req.GetParams().(type) {
		case *mcp.CallToolParams:
			result, err := next(ctx, method, req)
			if err != nil {
				// If the SDK can see the code for a header mismatch, it sends the call again.
				err = errors.New(plain(err).Error())
			}
			return result, err
		case *mcp.ListToolsParams:
			defer func() { params.Cursor = "" }()
			return l.listPages(ctx, params, func(ctx context.Context) (mcp.Result, error) { return next(ctx, method, req) })
		case *mcp.SubscriptionsListenParams:
			// The SDK would let the stream of change notices end for good.
			for again := (retry{}); ctx.Err() == nil && l.usable.Err() == nil; {
				began := time.Now()
				_, _ = next(ctx, method, req) // however it ends, the remedy is the same
				again.wait(l.usable, began)
			}
			return nil, context.Canceled
		}
		return next(ctx, method, req)
	}
}

// receiving asks for a listing when the tools change, and when change notices
// begin to flow, since one may have been missed.
func (l *link) receiving(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "notifications/tools/list_changed" || method == "notifications/subscriptions/acknowledged" {
			signal(l.stale)
			return nil, nil // the SDK would only empty its cache
		}
		return next(ctx, method, req)
	}
}
