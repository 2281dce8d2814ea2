package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/abi"
)

const (
	// A model's chunks are small, and thousands may be awaited at once, so a read starts small.
	minReadSize, maxReadSize = 512, 16 << 10
	// Reading pauses while this much of a body waits for Next.
	maxBacklog = 256 << 10
	// What Release spends on saving a connection.
	drainTime  = time.Second
	drainBytes = 64 << 10
)

// A Response reads its body ahead of the caller, so that whatever arrives while
// the caller is busy comes as one batch. It must be closed or released.
type Response struct {
	Head abi.Response

	flight  flight
	silence time.Duration
	quiet   *time.Timer // aborts the flight; runs only while waiting for the server

	mu       sync.Mutex
	changed  sync.Cond
	batch    Batch
	end      error // io.EOF after a complete body
	unwanted bool  // Next will not be called again
}

// A Batch is what has arrived of a body.
type Batch struct {
	// Frames may be empty, as when only comments came.
	Frames []abi.Frame
	// Bytes counts all that was read, in frames or not.
	Bytes int64
}

// Send sends the request, once, and returns when the response's head has come.
// A frame over maxFrame bytes ends the body with [ErrTooLarge].
func (r *Request) Send(ctx context.Context, maxFrame int64) (*Response, error) {
	f, silence := r.endpoint.client.newFlight(ctx), r.endpoint.Silence()
	quiet := time.AfterFunc(silence, func() {
		f.abort(fmt.Errorf("the server sent nothing within the provider's timeout of %v", silence))
	})
	raw, err := r.endpoint.client.send(f, r, false) //nolint:bodyclose // readAhead closes it
	quiet.Stop()
	if err != nil {
		f.end()
		return nil, err
	}
	framing := r.framing
	if raw.StatusCode/100 != 2 {
		framing = abi.FrameWhole
	}
	resp := &Response{Head: head(raw), flight: f, silence: silence, quiet: quiet}
	resp.changed.L = &resp.mu
	go resp.readAhead(raw.Body, newFramer(framing, maxFrame))
	return resp, nil
}

func head(resp *http.Response) abi.Response {
	h := abi.Response{Status: resp.StatusCode}
	for _, name := range slices.Sorted(maps.Keys(resp.Header)) {
		for _, value := range resp.Header[name] {
			h.Headers = append(h.Headers, abi.Header{Name: strings.ToLower(name), Value: value})
		}
	}
	return h
}

// Next waits for more of the body and returns all that has come. The last batch
// comes with an error, which is io.EOF if the body was complete.
func (r *Response) Next() (Batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.batch.Bytes == 0 && r.end == nil {
		r.changed.Wait()
	}
	batch := r.batch
	r.batch = Batch{}
	r.changed.Broadcast()
	return batch, r.end
}

// Close breaks off the response. It does nothing to one that has ended.
func (r *Response) Close() {
	r.flight.end()
	r.abandon()
}

// Release is Close for a response that should be about to end. The rest is read
// in the background, briefly, so that the connection can serve again.
func (r *Response) Release() {
	r.flight.detach()
	if ended := r.abandon(); !ended {
		deadline := time.AfterFunc(drainTime, r.flight.end)
		context.AfterFunc(r.flight.ctx, func() { deadline.Stop() })
	}
}

func (r *Response) abandon() (ended bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwanted, r.batch = true, Batch{}
	r.changed.Broadcast()
	return r.end != nil
}

func (r *Response) readAhead(body io.ReadCloser, cut framer) {
	defer r.flight.end()
	defer body.Close()
	buf := make([]byte, minReadSize)
	for {
		r.quiet.Reset(r.silence)
		n, readErr := body.Read(buf)
		r.quiet.Stop()

		frames, err := cut.write(buf[:n])
		switch {
		case err != nil:
		case errors.Is(readErr, io.EOF):
			frames, err = append(frames, cut.end()...), io.EOF
		case readErr != nil:
			err = r.flight.explain(readErr)
		}
		if n == len(buf) && n < maxReadSize {
			buf = make([]byte, 2*n)
		}
		wanted := r.deliver(frames, n, err)
		if err != nil {
			return
		}
		if !wanted {
			_, _ = io.CopyN(io.Discard, body, drainBytes) // a failure costs only the connection
			return
		}
	}
}

// deliver adds to the batch, and waits until there is room for more.
func (r *Response) deliver(frames []abi.Frame, n int, end error) (wanted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batch.Frames = append(r.batch.Frames, frames...)
	r.batch.Bytes += int64(n)
	r.end = end
	r.changed.Broadcast()
	for r.batch.Bytes >= maxBacklog && r.end == nil && !r.unwanted {
		r.changed.Wait()
	}
	return !r.unwanted
}
