package host_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func request(handler http.Handler, line string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, body)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Idempotency-Key", "k")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header[name] = strings.Split(value, "\n")
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func TestBadRequestsGetAProblemAndBindNothing(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.RequestBody = 1000
	f.open()
	handler := f.host.Handler()
	const submit, good = "POST /v1/runs", `{"agent":"echo","task":"hello"}`
	for _, tc := range []struct {
		line, body, header string
		status             int
		code               api.Code
		word               string
	}{
		{submit, good, "Authorization: Bearer wrong", 401, api.CodeUnauthenticated, "token"},
		{submit, good, "Authorization: ", 401, api.CodeUnauthenticated, "Bearer"},
		{submit, good, "Idempotency-Key: ", 400, api.CodeKeyRequired, "Idempotency-Key"},
		{submit, good, "Idempotency-Key: k\nl", 400, api.CodeInvalidRequest, "more than one"},
		{submit, good, `Idempotency-Key: "k`, 400, api.CodeInvalidRequest, "quote"},
		{submit, good, `Idempotency-Key: "\x6b"`, 400, api.CodeInvalidRequest, "escape"},
		{submit + "?wait=30", good, "", 400, api.CodeInvalidRequest, "30s"},
		{submit, "", "", 400, api.CodeInvalidRequest, `"agent"`},
		{submit, "agent=echo", "", 400, api.CodeInvalidRequest, "JSON object"},
		{submit, good[:20], "", 400, api.CodeInvalidRequest, "byte 20"},
		{submit, good + good, "", 400, api.CodeInvalidRequest, "more text"},
		{submit, `{"agent":"echo","task":"` + "\xff" + `"}`, "", 400, api.CodeInvalidRequest, "UTF-8"},
		{submit, `{"agent":"echo","task":"a","t\u0061sk":"b"}`, "", 400, api.CodeInvalidRequest, `"task" appears twice`},
		{submit, `{"agent":"echo","Task":"a"}`, "", 400, api.CodeInvalidRequest, `"Task"; it takes agent, task,`},
		{submit, `{"agent":"echo","task":7}`, "", 400, api.CodeInvalidRequest, `"task" must be a string`},
		{submit, `{"confirm_writes":"true"}`, "", 400, api.CodeInvalidRequest, `"confirm_writes" must be true or false`},
		{submit, `{"budget":3}`, "", 400, api.CodeInvalidRequest, `"budget" must be an object`},
		{submit, `{"budget":{"tokens":"3"}}`, "", 400, api.CodeInvalidRequest, `"tokens" must be a whole number`},
		{submit, `{"budget":{"token":3}}`, "", 400, api.CodeInvalidRequest, `"budget" has an unknown member "token"; it takes model_calls,`},
		{submit, "\xff\xfe{\x00}\x00", "", 400, api.CodeInvalidRequest, "in UTF-8"},
		{submit, `{"` + secret + `":1}`, "", 400, api.CodeInvalidRequest, "[REDACTED]"},
		{submit, `{"context":` + strings.Repeat("[", 900), "", 413, api.CodeTooLarge, "limits.json_depth"},
		{submit, good + strings.Repeat(" ", 1000), "", 413, api.CodeTooLarge, "limits.request_body"},
		{"GET /v1/runs?state=done", "", "", 400, api.CodeInvalidRequest, "succeeded"},
		{"GET /v1/runs?limit=501", "", "", 400, api.CodeInvalidRequest, "500"},
		{"GET /v1/runs/nope/events?after=x", "", "", 400, api.CodeInvalidRequest, "whole number"},
		{"GET /v1/runs/nope/events", "", "Accept: text/event-stream", 404, api.CodeRunNotFound, "no such run"},
		{"DELETE /v1/runs", "", "", 405, api.CodeMethodNotAllowed, "GET or POST"},
		{"GET /v2", "", "", 404, api.CodeNotFound, "/v1/runs"},
	} {
		// The body's length is not declared, so the limit has to hold while it is read.
		w := request(handler, tc.line, io.MultiReader(strings.NewReader(tc.body)), tc.header)
		var problem struct {
			Code   api.Code
			Detail string
		}
		err := json.Unmarshal(w.Body.Bytes(), &problem)
		if err != nil || w.Code != tc.status || problem.Code != tc.code || !strings.Contains(problem.Detail, tc.word) ||
			w.Header().Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s %.40q %q: got %d %s; want %d %s with %q", tc.line, tc.body, tc.header, w.Code, w.Body, tc.status, tc.code, tc.word)
		}
	}

	if w := request(handler, submit, strings.NewReader(good)); w.Code != http.StatusCreated {
		t.Errorf("got %d %s, want a new run", w.Code, w.Body)
	}
	saved := "\ufeff{\r\n \"task\": \"hell\\u006f\",\r\n \"context\": null, \"agent\": \"echo\"\r\n}\r\n"
	if w := request(handler, submit, strings.NewReader(saved), `Idempotency-Key: "k"`); w.Header().Get("Idempotent-Replayed") != "true" {
		t.Errorf("got %d %s, want a replay", w.Code, w.Body)
	}
}

func TestAuthenticateReplacesTokens(t *testing.T) {
	f := newFixture(t)
	f.opts.Authenticate = func(r *http.Request) (api.Caller, error) {
		if r.Header.Get("X-User") == "" {
			return api.Caller{}, errors.New("who sent " + r.Header.Get("Authorization") + "?")
		}
		return client, nil
	}
	f.open()
	if w := request(f.host.Handler(), "GET /v1/runs", nil); w.Code != http.StatusUnauthorized || !strings.Contains(w.Body.String(), "Bearer [REDACTED]") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
	if w := request(f.host.Handler(), "GET /v1/runs", nil, "X-User: app"); w.Code != http.StatusOK {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestClosedHostSaysSo(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	handler := f.host.Handler()
	f.hold(modelPath)
	id := f.submit(c, "helper", "hello").ID
	waited := make(chan error)
	go func() { _, err := c.Wait(t.Context(), id); waited <- err }()
	f.close()
	refused(t, <-waited, api.CodeShuttingDown)
	_, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: "hello"})
	refused(t, err, api.CodeShuttingDown)
	if w := request(handler, "GET /healthz", nil); w.Code != http.StatusServiceUnavailable {
		t.Errorf("healthz gave %d", w.Code)
	}
}
