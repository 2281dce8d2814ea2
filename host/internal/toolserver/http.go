package toolserver

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
)

// How long a server gets to hear that its session is over.
const farewellTime = time.Second

var errSessionGone = errors.New("the server no longer knows the session")

// An httpWire is the SDK's Streamable HTTP transport, sending through egress.
type httpWire struct {
	link     *link
	client   *egress.Client
	endpoint *egress.Endpoint
	conn     mcp.Connection
}

func newHTTPWire(l *link) (wire, error) {
	w := &httpWire{link: l, client: egress.NewClient()}
	var err error
	if w.endpoint, err = w.client.Endpoint(l.opts.URL, l.opts.Credential, l.opts.CredentialHeader, 0); err != nil {
		return nil, err
	}
	// The SDK is not given the URL, so none of its errors can quote it.
	transport := &mcp.StreamableClientTransport{
		HTTPClient: &http.Client{
			Transport:     w,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		// These retries are GETs that reopen a stream, never a call. When they run out
		// the SDK fails every call in flight, so RoundTrip decides when to give up.
		MaxRetries:   math.MaxInt32,
		MaxEventSize: int(min(2*l.opts.maxMessage(), math.MaxInt32)),
	}
	if w.conn, err = transport.Connect(context.Background()); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *httpWire) Connect(context.Context) (mcp.Connection, error) { return w.conn, nil }

func (w *httpWire) shut(grace context.Context) {
	ctx, cancel := context.WithTimeout(grace, farewellTime)
	defer cancel()
	defer context.AfterFunc(ctx, w.client.Close)()
	_ = w.conn.Close() // a server that misses the farewell forgets the session by itself
	w.client.Close()
}

// RoundTrip sends one of the SDK's requests.
func (w *httpWire) RoundTrip(req *http.Request) (*http.Response, error) {
	x := exchangeOf(req.Context())
	opens := req.Method == http.MethodPost && x.claim()
	if opens && x.key != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Idempotency-Key", x.key)
	}
	status, resp, err := w.endpoint.Relay(egress.Relay{
		Request: req, Fresh: opens && x.fresh, MaxFrame: w.link.opts.maxMessage(),
		Watch: func(frame abi.Frame, err error) {
			if opens || req.Method == http.MethodGet { // which resumes the answer
				watch(x, frame, err)
			}
		},
	})
	unreachable := errors.Is(err, egress.ErrNotSent)
	sessionGone := status == http.StatusNotFound && req.Header.Get("Mcp-Session-Id") != ""
	if opens {
		x.note(func(f *facts) { f.sent, f.status, f.sessionGone = !unreachable, status, sessionGone })
	}
	switch {
	case unreachable && req.Context().Err() == nil:
		w.link.fail(err)
		x.cancel(err)
	case sessionGone && req.Method == http.MethodPost:
		w.link.fail(errSessionGone)
	case req.Method == http.MethodGet && status == http.StatusOK && req.Context().Value(exchangeKey{}) == nil:
		signal(w.link.stale) // change notices flow from now on, and one may have been missed
	}
	if err != nil || !opens || status/100 == 2 {
		return resp, err
	}
	return refusal(x, resp)
}

// refusal handles a status other than 2xx. Unless its body is a JSON-RPC error,
// the SDK would end the session and all its calls, which it does not for an error.
func refusal(x *exchange, resp *http.Response) (*http.Response, error) {
	if r := x.read().response; r != nil && r.Error != nil && resp.StatusCode == http.StatusBadRequest {
		return resp, nil // version negotiation reads these
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // it is in memory
	x.note(func(f *facts) { f.body = strings.TrimSpace(string(body)) })
	return nil, errors.New(effect.WithStatus(resp.StatusCode, ""))
}

// watch looks for the response among the frames of an answer.
func watch(x *exchange, frame abi.Frame, err error) {
	if errors.Is(err, egress.ErrTooLarge) {
		x.overflow()
	}
	if err != nil || frame.Event != "" && frame.Event != "message" || !gjson.GetBytes(frame.Data, "id").Exists() {
		return
	}
	message, _ := jsonrpc.DecodeMessage(frame.Data) // the SDK reports what is malformed
	if response, ok := message.(*jsonrpc.Response); ok {
		x.note(func(f *facts) { f.response = response })
	}
}
