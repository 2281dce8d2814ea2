package toolserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host/internal/effect"
)

// keyField is where a call's _meta holds the effect's key.
const keyField = "holdfast/idempotency-key"

var errToolChanged = errors.New("the tool changed while its server was restarting")

// Call sends a call, once. If the server is being restarted it waits for that,
// within the timeout.
func (s *Server) Call(ctx context.Context, tool string, call effect.ToolCall) effect.ToolOutcome {
	known, err := s.enter(tool)
	if err != nil {
		return noResult(call, effect.NotSent, err.Error())
	}
	defer s.leave()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(s.life, func() { abort(context.Cause(s.life)) })()
	ctx, cancel := context.WithTimeoutCause(ctx, s.opts.Timeout, errTimeout(s.opts.Timeout))
	defer cancel()

	for {
		l, err := s.join(ctx, tool, known)
		if err != nil {
			return noResult(call, effect.NotSent, err.Error())
		}
		seen, err := l.call(ctx, tool, call)
		l.calls.Done()
		// A link may turn out to be dead before a byte has left.
		if seen.sent || l.usable.Err() == nil {
			return judge(call, seen, err, s.opts.MaxResult)
		}
	}
}

// enter counts a call as in flight, and returns the tool as its caller knows it.
func (s *Server) enter(tool string) (Tool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return Tool{}, errRetired
	}
	s.calls++
	return find(s.tools, tool), nil
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls--; s.calls == 0 && s.retired {
		s.stop(errRetired)
	}
}

// join waits for a link on which the tool is as it was known, and adds to its calls.
func (s *Server) join(ctx context.Context, tool string, known Tool) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil && (s.link == nil || s.link.usable.Err() != nil) {
		linked := s.linked
		s.mu.Unlock()
		select {
		case <-linked:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	switch now := find(s.tools, tool); {
	case ctx.Err() != nil && s.failure != nil && s.life.Err() == nil:
		return nil, fmt.Errorf("the tool server is down: %w", s.failure)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case now.Schema != known.Schema || now.Writes != known.Writes:
		return nil, errToolChanged
	}
	s.link.calls.Add(1)
	return s.link, nil
}

// call returns what the wire saw, and why the SDK got no result.
func (l *link) call(ctx context.Context, tool string, call effect.ToolCall) (facts, error) {
	x := &exchange{key: call.Key, fresh: call.Once}
	ctx = x.begin(ctx)
	defer x.cancel(nil)
	_, err := l.session.CallTool(ctx, &mcp.CallToolParams{
		Meta: mcp.Meta{keyField: call.Key}, Name: tool, Arguments: json.RawMessage(cmp.Or(call.Arguments, "{}")),
	})
	seen := x.read()
	if err != nil && !seen.tooLarge {
		// The list may be out of date, or the server may hang. A listing finds out.
		signal(l.stale)
	}
	return seen, cmp.Or(context.Cause(ctx), err)
}
