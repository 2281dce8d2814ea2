package server

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) events(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	// A browser that reconnects keeps the URL it began with, so the header is the newer of the two.
	after, err := count("after, or Last-Event-ID,", cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")))
	if err != nil {
		return err
	}
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		return s.stream(w, r, by, int64(after))
	}
	return answer[api.EventPage](w)(s.Service.Events(r.Context(), by, r.PathValue("id"), int64(after)))
}

// stream sends events as server-sent events. An error after the first byte
// ends the stream with a comment, which is no event, so offsets stay dense.
func (s *server) stream(w http.ResponseWriter, r *http.Request, by api.Caller, after int64) error {
	begun := false
	err := s.Service.Follow(r.Context(), by, r.PathValue("id"), after, func(events []api.Event) error {
		if !begun {
			begun = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-store")
			w.WriteHeader(http.StatusOK)
		}
		for _, e := range events {
			fmt.Fprintf(w, "id: %d\ndata: %s\n\n", e.Offset, encode(e))
		}
		return http.NewResponseController(w).Flush()
	})
	if !begun {
		return err
	}
	if api.CodeOf(err) != "" {
		fmt.Fprintf(w, ": %s\n\n", encode(problemOf(s.Service.Public(by.Tenant, err))))
	}
	return nil
}
