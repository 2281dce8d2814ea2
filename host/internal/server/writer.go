package server

import (
	"net/http"
	"time"
)

// piece is how much of a reply a client must take within limits.client_read.
const piece = 64 << 10

// A replyWriter is what every route and adapter writes to. It has a deadline on
// the connection only while it is the client's turn, so no wait for a run meets one.
// An embedder's writer may have no deadlines, so errors in setting them are dropped.
type replyWriter struct {
	http.ResponseWriter
	exchange *exchange
	control  *http.ResponseController
	status   int
	// bodyDue: the request has a body that has not been read.
	bodyDue bool
	// doorsDeadline: a door has set a deadline of its own, which stands.
	doorsDeadline bool
}

func (w *replyWriter) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
		if h := w.Header(); (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && h.Get("Retry-After") == "" {
			h.Set("Retry-After", "1")
		}
		// net/http reads what is left of a body before it replies.
		w.awaitBody()
		w.exchange.HandOver()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *replyWriter) Write(p []byte) (written int, err error) {
	for {
		w.beginWrite()
		n, err := w.ResponseWriter.Write(p[written:min(written+piece, len(p))])
		w.endWrite()
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
}

// FlushError is what [http.ResponseController] calls.
func (w *replyWriter) FlushError() error {
	w.beginWrite()
	err := w.control.Flush()
	w.endWrite()
	return err
}

// SetWriteDeadline is too.
func (w *replyWriter) SetWriteDeadline(deadline time.Time) error {
	w.doorsDeadline = true
	return w.control.SetWriteDeadline(deadline)
}

// finish leaves a deadline for what net/http sends once the handler has returned.
func (w *replyWriter) finish() { w.beginWrite() }

func (w *replyWriter) beginWrite() {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	if !w.doorsDeadline {
		_ = w.control.SetWriteDeadline(time.Now().Add(time.Duration(w.exchange.Limits.ClientRead)))
	}
}

// endWrite lifts the deadline, which in HTTP/2 would end even a stream that is only quiet.
func (w *replyWriter) endWrite() {
	if !w.doorsDeadline {
		_ = w.control.SetWriteDeadline(time.Time{})
	}
}

// awaitBody starts the time that the client has for its body.
func (w *replyWriter) awaitBody() {
	w.setReadDeadline(time.Now().Add(time.Duration(w.exchange.Limits.ClientBody)))
}

// setReadDeadline does nothing once the body is in: net/http then reads only to
// notice a hang-up, and would take a deadline for one.
func (w *replyWriter) setReadDeadline(deadline time.Time) {
	if w.bodyDue {
		_ = w.control.SetReadDeadline(deadline)
	}
}
