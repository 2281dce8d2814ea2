package mcpdoor

import (
	"bytes"
	"context"
	"errors"
	"net/http"
)

// A replyWriter notes whether a reply went out. The SDK sends each message with
// one Write, and then a flush whose error it drops.
type replyWriter struct {
	http.ResponseWriter
	request context.Context
	// sent: a message was written while the client was still there.
	sent bool
}

func (w *replyWriter) Write(p []byte) (int, error) {
	// Asked first, since a client may hang up as soon as it has its result.
	there := w.request.Err() == nil
	n, err := w.ResponseWriter.Write(p)
	keepAlive := bytes.HasPrefix(p, []byte(":"))
	w.sent = there && err == nil && !keepAlive
	return n, err
}

// FlushError is what [http.ResponseController] calls.
func (w *replyWriter) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	// An embedder's writer may be unable to flush, and then sends the reply at the end.
	if err != nil && !errors.Is(err, http.ErrNotSupported) {
		w.sent = false
	}
	return err
}
