package main

import (
	"fmt"
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

// A lobby is on the port from before the host opens, so that a probe does not
// take a long recovery for a hang. Other requests wait in it.
type lobby struct {
	over chan struct{}
	// host is set before over is closed, and is nil if the start failed.
	host http.Handler
}

func newLobby() *lobby { return &lobby{over: make(chan struct{})} }

// end lets all requests through to a host, or refuses them if it is nil. Call it once.
func (l *lobby) end(host http.Handler) {
	l.host = host
	close(l.over)
}

func (l *lobby) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-l.over:
	default:
		if l.answerProbe(w, r) {
			return
		}
		select {
		case <-l.over:
		case <-r.Context().Done():
			notStarted(w)
			return
		}
	}
	if l.host == nil {
		notStarted(w)
		return
	}
	l.host.ServeHTTP(w, r)
}

func (*lobby) answerProbe(w http.ResponseWriter, r *http.Request) (answered bool) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	switch r.URL.Path {
	case "/livez":
		answerEarly(w, http.StatusOK, "application/json", `{"status":"ok"}`)
	case "/healthz":
		notStarted(w)
	default:
		return false
	}
	return true
}

func notStarted(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	answerEarly(w, http.StatusServiceUnavailable, "application/problem+json", fmt.Sprintf(
		`{"type":"about:blank","title":"Service Unavailable","status":503,"code":%q,"detail":"the host has not started yet"}`, api.CodeStarting))
}

func answerEarly(w http.ResponseWriter, status int, contentType, body string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	dropBody(w)
	w.WriteHeader(status)
	fmt.Fprintln(w, body)
}
