package toolserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/internal/buildinfo"
)

// A wire is a transport that keeps the [exchange] of each request up to date.
type wire interface {
	mcp.Transport
	// shut ends the connection, politely while grace lasts, and leaves nothing running.
	shut(grace context.Context)
}

// A link is one MCP session: the life of one child, or one connection to a URL.
type link struct {
	opts    *Options
	wire    wire
	session *mcp.ClientSession

	usable context.Context // ends when the link must take no more calls
	fail   context.CancelCauseFunc
	stale  chan struct{} // holds a note if the tools should be listed again
	calls  sync.WaitGroup

	listed  []listedTool    // by the last listing
	leftOut map[string]bool // the tools that it warned of
}

func newLink(life context.Context, opts *Options) *link {
	l := &link{opts: opts, stale: make(chan struct{}, 1)}
	l.usable, l.fail = context.WithCancelCause(life)
	return l
}

// attempt returns the context for starting, or for one listing.
func (l *link) attempt() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(l.usable, l.opts.Timeout, errTimeout(l.opts.Timeout))
}

type errTimeout time.Duration

func (e errTimeout) Error() string {
	return fmt.Sprintf("no answer within the tool server's timeout of %v", time.Duration(e))
}

// connect opens the session and lists its tools. The link must be closed even
// if that fails.
func (l *link) connect(grace context.Context) (tools []Tool, err error) {
	if len(l.opts.Command) > 0 {
		l.wire, err = newStdioWire(l)
	} else {
		l.wire, err = newHTTPWire(l)
	}
	if err != nil {
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "holdfast", Version: buildinfo.Version()}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{}, // the default offers roots
		// Left on, it sends a call again whenever the server asks.
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
		// Having a handler subscribes to change notices, which l.receiving takes.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	})
	client.AddSendingMiddleware(l.sending)
	client.AddReceivingMiddleware(l.receiving)

	ctx, cancel := l.attempt()
	defer cancel()
	// Parts of the SDK's handshake do not heed the context.
	keep := context.AfterFunc(ctx, func() {
		l.fail(context.Cause(ctx))
		l.wire.shut(grace)
	})
	l.session, err = client.Connect(ctx, l.wire, nil)
	if !keep() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	go func() {
		err := l.session.Wait()
		l.fail(errors.Join(errors.New("the session ended"), err))
	}()
	return l.list(ctx)
}

// close ends the session once its calls have ended.
func (l *link) close(grace context.Context) {
	l.calls.Wait()
	if l.wire != nil {
		l.wire.shut(grace)
	}
	if l.session != nil {
		_ = l.session.Close() // its error is what ended the link
	}
}

// explain gives the cause of a link's end, and the remedy.
func (l *link) explain(err error) string {
	if cause := context.Cause(l.usable); cause != nil {
		err = cause
	}
	_, timedOut := errors.AsType[errTimeout](err)
	remedy := "check its url and secret, and that it serves MCP over Streamable HTTP"
	switch {
	case errors.Is(err, errStopped), errors.Is(err, errRetired), errors.Is(err, errTooManyTools):
		return err.Error()
	case timedOut:
		remedy = "check that it speaks MCP, or raise its timeout"
	case len(l.opts.Command) > 0:
		remedy = "check its command, directory and environment, and see its standard error in the output of doctor or the log of serve"
	}
	return fmt.Sprintf("%v; %s", plain(err), remedy)
}

// plain drops the layers that the SDK and http.Client put around the wire's error.
func plain(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
