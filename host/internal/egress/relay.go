package egress

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"

	"github.com/holdfast/holdfast/abi"
)

// A Relay is a request that a protocol's own client library made and will read
// the answer to.
type Relay struct {
	// Request gives the context, method, headers and body. Its URL is ignored.
	Request *http.Request
	Fresh   bool // as in [Post]
	// MaxFrame bounds each event of an event stream, and any other body as a whole.
	MaxFrame int64
	// Watch is shown each frame before the library can read its end, or the error
	// that broke the body off.
	Watch func(abi.Frame, error)
}

// Relay sends a request to the endpoint's own URL, once, with no time limit but
// its context's. An event stream is read as the caller reads it. Any other body
// is read here. The status is set whenever one arrived, even with an error.
func (e *Endpoint) Relay(r Relay) (status int, resp *http.Response, err error) {
	req := &Request{method: r.Request.Method, url: e.url, header: r.Request.Header.Clone()}
	maps.Copy(req.header, e.header())
	if r.Request.Body != nil {
		defer r.Request.Body.Close()
		if req.body, err = io.ReadAll(r.Request.Body); err != nil {
			return 0, nil, errors.Join(ErrNotSent, err)
		}
	}
	f := e.client.newFlight(r.Request.Context())
	if resp, err = e.client.send(f, req, r.Fresh); err != nil {
		f.end()
		return 0, nil, err
	}
	body := &watchedBody{body: resp.Body, flight: f, watch: r.Watch}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if mediaType == "text/event-stream" && resp.StatusCode/100 == 2 {
		body.cut, resp.Body = newFramer(abi.FrameSSE, r.MaxFrame), body
		return resp.StatusCode, resp, nil
	}
	defer body.Close()
	body.cut = newFramer(abi.FrameWhole, r.MaxFrame)
	whole, err := io.ReadAll(body)
	if err != nil {
		return resp.StatusCode, nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(whole))
	return resp.StatusCode, resp, nil
}

// A watchedBody passes a body on unchanged, and cuts it into frames on the side.
type watchedBody struct {
	body   io.ReadCloser
	flight flight
	cut    framer
	watch  func(abi.Frame, error)
	end    error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.end != nil {
		return 0, b.end
	}
	n, readErr := b.body.Read(p)
	frames, err := b.cut.write(p[:n])
	switch {
	case err != nil:
	case errors.Is(readErr, io.EOF):
		frames, err = append(frames, b.cut.end()...), io.EOF
	case readErr != nil:
		err = b.flight.explain(readErr)
	}
	for _, frame := range frames {
		b.watch(frame, nil)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.watch(abi.Frame{}, err)
	}
	b.end = err
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.flight.end()
	return b.body.Close()
}
