package effect_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
)

func callTool(t *testing.T, e *egress.Endpoint, once bool) effect.ToolOutcome {
	tool := effect.Tool{Endpoint: e, MaxResult: 5000}
	return tool.Call(t.Context(), effect.ToolCall{Key: "run/1", Arguments: `{"n":1}`, Once: once, Redactor: redactor})
}

func TestToolOutcomes(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/again")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	full := strings.Repeat(".", 5000)
	tooLarge := "the tool answered with HTTP 200, but its result is over limits.tool_result (5000 bytes) and was dropped"
	closed := "the server closed the connection early"
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		want    effect.ToolOutcome
	}{
		"the request": {func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintln(w, r.Method, r.URL, r.Header["Idempotency-Key"], r.Header["Content-Type"], r.Header["Authorization"], string(body))
		}, effect.ToolOutcome{Text: "POST /v1 [run/1] [application/json] [Bearer " + redact.Mask + "] {\"n\":1}\n", Masked: 1}},
		"JSON":           {answer(201, `{"k": "`+secret+`"}`), effect.ToolOutcome{Text: `{"k": "` + redact.Mask + `"}`, Masked: 1}},
		"empty":          {answer(204, ""), effect.ToolOutcome{}},
		"not UTF-8":      {answer(200, "a\xffb"), effect.ToolOutcome{Text: "a\uFFFDb"}},
		"at the limit":   {answer(200, full), effect.ToolOutcome{Text: full}},
		"over the limit": {answer(200, full+"."), effect.ToolOutcome{Text: tooLarge, IsError: true}},
		"redirect":       {answer(307, ""), effect.ToolOutcome{Text: "HTTP 307 Temporary Redirect", IsError: true}},
		"refused":        {answer(403, "not "+secret), effect.ToolOutcome{Text: "HTTP 403 Forbidden: not " + redact.Mask, IsError: true, Masked: 1}},
		"5xx":            {answer(502, secret), effect.ToolOutcome{Fate: effect.Lost, Text: "HTTP 502 Bad Gateway: " + redact.Mask, Masked: 1}},
		"long 5xx":       {answer(502, full), effect.ToolOutcome{Fate: effect.Lost, Text: ("HTTP 502 Bad Gateway: " + full)[:1024] + "…"}},
		"huge 5xx":       {answer(502, full+"."), effect.ToolOutcome{Fate: effect.Lost, Text: "HTTP 502 Bad Gateway"}},
		"hung up": {func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}, effect.ToolOutcome{Fate: effect.Lost, Text: closed}},
		"cut short": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "half")
		}, effect.ToolOutcome{Fate: effect.Lost, Text: closed}},
	} {
		var requests atomic.Int32
		e := loopback(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			tc.handler(w, r)
		})
		if got := callTool(t, e, false); got != tc.want || requests.Load() != 1 {
			t.Errorf("%s: got %+v after %d requests, want %+v", name, got, requests.Load(), tc.want)
		}
	}
}

func TestToolIsDown(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	if got := callTool(t, endpointAt(t, server.URL), true); got.Fate != effect.NotSent || !strings.Contains(got.Text, "could not connect") {
		t.Errorf("got %+v", got)
	}
}

func TestToolTimesOut(t *testing.T) {
	var hang atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if hang.Load() {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	client := egress.NewClient()
	defer client.Close()
	patient, _ := client.Endpoint(server.URL, "", "", time.Minute)
	callTool(t, patient, false) // leaves a connection, so that the time is not spent dialling
	hang.Store(true)
	hasty, _ := client.Endpoint(server.URL, "", "", 200*time.Millisecond)
	if got := callTool(t, hasty, false); got.Fate != effect.Lost || !strings.Contains(got.Text, "timeout of 200ms") {
		t.Errorf("got %+v", got)
	}
}

func TestOnceCallsGetAFreshConnection(t *testing.T) {
	e := loopback(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	idle, once, again := callTool(t, e, false), callTool(t, e, true), callTool(t, e, false)
	if once == idle || again != idle {
		t.Errorf("connections: %s, %s, %s", idle.Text, once.Text, again.Text)
	}
}

func TestBeingPutOffSettlesNoEarlierAttempt(t *testing.T) {
	for status, inDoubt := range map[int]effect.Fate{408: effect.Lost, 409: effect.Lost, 429: effect.Lost, 422: effect.Returned} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		defer server.Close()
		client := egress.NewClient()
		defer client.Close()
		endpoint, err := client.Endpoint(server.URL, "", "", 0)
		if err != nil {
			t.Fatal(err)
		}
		tool := effect.Tool{Endpoint: endpoint, MaxResult: 100}
		for doubt, want := range map[bool]effect.Fate{false: effect.Returned, true: inDoubt} {
			if got := tool.Call(t.Context(), effect.ToolCall{Key: "k", Arguments: "{}", InDoubt: doubt, Redactor: redactor}); got.Fate != want {
				t.Errorf("HTTP %d, in doubt %v: fate %v, want %v", status, doubt, got.Fate, want)
			}
		}
	}
}
