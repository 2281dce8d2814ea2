package toolserver

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/holdfast/holdfast/host/internal/egress"
)

// An exchange is what the wire saw of one request. The SDK's own account will
// not do: its errors do not say whether anything was sent, and its results have
// rounded numbers and cannot tell false from absent.
type exchange struct {
	key    string // for Idempotency-Key
	fresh  bool   // wants a connection of its own
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	claimed bool
	facts   facts
}

type facts struct {
	sent     bool // some of the request may have reached the server
	response *jsonrpc.Response
	tooLarge bool // the answer was over maxMessage

	// Over HTTP only.
	status      int
	body        string // of a status other than 2xx
	sessionGone bool
}

type exchangeKey struct{}

// begin returns the context for the exchange's one request. Call x.cancel after it.
func (x *exchange) begin(ctx context.Context) context.Context {
	ctx, x.cancel = context.WithCancelCause(ctx)
	return context.WithValue(ctx, exchangeKey{}, x)
}

// exchangeOf returns the exchange that a message belongs to, or one that nobody reads.
func exchangeOf(ctx context.Context) *exchange {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		return x
	}
	return &exchange{cancel: func(error) {}}
}

// claim reports whether this is the exchange's first message. A later one is the
// notice that cancels it.
func (x *exchange) claim() (first bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	first, x.claimed = !x.claimed, true
	return first
}

func (x *exchange) note(change func(*facts)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(&x.facts)
}

func (x *exchange) read() facts {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.facts
}

// overflow ends the exchange, whose answer is too large to read.
func (x *exchange) overflow() {
	x.note(func(f *facts) { f.tooLarge = true })
	x.cancel(egress.ErrTooLarge)
}
