package httpdoor

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// respond sends what the adapter made of an outcome, which is nil for a direct reply.
// It checks all of it before it writes any.
func (x *exchange) respond(reply *abi.ClientReply, outcome *abi.Encode) error {
	r, redactor, more := reply.HTTP, x.Redactor(outcome), outcome != nil && outcome.More
	switch {
	case r == nil:
		return x.Fault("answered an HTTP request with no HTTP response")
	case r.Body != "" && (x.streaming || len(r.Events) > 0):
		return x.Fault("gave a body in a stream of events")
	}
	events, err := x.frame(r.Events, redactor)
	if err != nil {
		return err
	}
	ends := r.Close || r.Body != "" || !more
	if x.streaming {
		x.ended = ends
		return x.send(events)
	}

	status := cmp.Or(r.Status, http.StatusOK)
	if status < 200 || status > 599 || status/100 == 3 {
		return x.Fault(fmt.Sprintf("gave the status %d, which is not 2xx, 4xx or 5xx", status))
	}
	if err := x.setHeaders(r.Headers, redactor); err != nil {
		return err
	}
	if x.ended = ends; len(r.Events) > 0 || !ends {
		x.w.Header().Set("Content-Type", "text/event-stream")
		x.w.WriteHeader(status)
		x.beginStream()
		return x.send(events)
	}
	body, _ := redactor.JSON(r.Body)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, body) // a client that has gone can ask again
	return nil
}

// frame keeps data from becoming a field or an event of its own, whatever line ends it has.
func (x *exchange) frame(frames []abi.Frame, redactor *redact.Redactor) (string, error) {
	var text strings.Builder
	for _, f := range frames {
		var m sse.Message
		if f.Event != "" {
			name, _ := redactor.Text(f.Event)
			var err error
			if m.Type, err = sse.NewType(name); err != nil {
				return "", x.Fault("gave an event whose type has a line break")
			}
		}
		data, _ := redactor.JSON(string(f.Data))
		m.AppendData(data)
		text.WriteString(m.String())
	}
	return text.String(), nil
}

func (x *exchange) setHeaders(headers []abi.Header, redactor *redact.Redactor) error {
	set := http.Header{}
	for _, h := range headers {
		switch {
		case !egress.ValidHeader(h) || redactor.Contains([]byte(h.Name)):
			return x.Fault("gave a header that HTTP does not allow")
		case hostsOwn(strings.ToLower(h.Name)):
			return x.Fault(fmt.Sprintf("set the header %q, which only the host may", h.Name))
		}
		value, _ := redactor.Text(h.Value)
		set.Add(h.Name, value)
	}
	all := x.w.Header()
	all.Set("Content-Type", "application/json")
	all.Set("Cache-Control", "no-store")
	maps.Copy(all, set)
	// Whatever an adapter calls its reply, a browser must not run it as the host's own page.
	all.Set("X-Content-Type-Options", "nosniff")
	all.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	return nil
}

// hostsOwn reports whether a header steers the connection, the coding of the body, or a browser's trust.
func hostsOwn(header string) bool {
	switch header {
	case "connection", "keep-alive", "trailer", "transfer-encoding", "upgrade", "content-length", "content-encoding",
		"set-cookie", "refresh", "strict-transport-security", "alt-svc", "clear-site-data":
		return true
	}
	return strings.HasPrefix(header, "access-control-") || strings.HasPrefix(header, "holdfast-identity")
}
