package server

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// smallBody is about what a connection costs anyway. That much of a body needs
// no room, so a seal or an ordinary submission never waits behind large ones.
const smallBody = 16 << 10

// readBody reads the body of an ordinary request. A large one first waits for
// room. It cannot be refused instead: only the body tells whether it is a replay.
func readBody(r *http.Request) ([]byte, error) {
	x := exchangeOf(r)
	limit := x.Limits.RequestBody
	return x.read(r, limit, "limits.request_body", func(body *bytes.Buffer) error {
		size := r.ContentLength
		if size < 0 {
			size = int64(limit)
		}
		// A webhook's sender is a stranger until its body is in.
		holder := cmp.Or(x.tenant, "/"+x.mount)
		if x.Bodies.Wait(r.Context(), holder, size) != nil {
			return api.Errorf(api.CodeOverloaded, "the request ended while its body waited for room (limits.admission_memory); repeat it in a moment")
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		x.holder, x.room = holder, size
		body.Grow(max(int(r.ContentLength)-body.Len(), 0) + bytes.MinRead)
		return nil
	})
}

// HandOver implements [admit.Courier]. It may be called again.
func (x *exchange) HandOver() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.room > 0 {
		x.Bodies.Return(x.holder, x.room)
		x.room = 0
	}
}

// read reads a body, unless it is larger than limit, which the config sets by key.
// It calls makeRoom, if that is set, on finding that the body is not small.
func (x *exchange) read(r *http.Request, limit config.Size, key string, makeRoom func(*bytes.Buffer) error) ([]byte, error) {
	tooLarge := func() error { return api.Errorf(api.CodeTooLarge, "the body is larger than %v (%s)", limit, key) }
	if config.Size(r.ContentLength) > limit {
		return nil, tooLarge()
	}
	// The declared length is only a hint: memory is spent as bytes really arrive.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), smallBody)+bytes.MinRead))
	source := io.LimitReader(r.Body, int64(limit)+1)
	x.reply.awaitBody()
	_, err := body.ReadFrom(io.LimitReader(source, smallBody+1))
	if err == nil && body.Len() > smallBody {
		if makeRoom != nil {
			// The wait is the host's doing, so the client's time begins again after it.
			x.reply.setReadDeadline(time.Time{})
			if err := makeRoom(body); err != nil {
				return nil, err
			}
			x.reply.awaitBody()
		}
		_, err = body.ReadFrom(source)
	}
	if config.Size(body.Len()) > limit {
		return nil, tooLarge()
	}
	if err == nil {
		x.reply.setReadDeadline(time.Time{})
	}
	x.reply.bodyDue = false
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, api.Errorf(api.CodeInvalidRequest, "the body did not arrive within %v (limits.client_body); repeat the request", x.Limits.ClientBody)
	case err != nil:
		return nil, api.Errorf(api.CodeInvalidRequest, "the body did not arrive whole: %v", err)
	}
	return body.Bytes(), refuseOwnToken(r, body.Bytes())
}
