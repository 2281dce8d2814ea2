package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/host/api"
)

var scraper = api.Caller{Tenant: "monitoring", Subject: "prometheus", Role: api.RoleAdmin}

func (f *fixture) scrape() string {
	f.t.Helper()
	w := request(f.host.As(scraper).Handler(), "GET /metrics", nil)
	if w.Code != http.StatusOK {
		f.t.Fatalf("got %d, %s", w.Code, w.Body)
	}
	return w.Body.String()
}

// shows waits for lines of the metrics, since a caller may hear of a commit before it is counted.
func (f *fixture) shows(lines ...string) (text string) {
	f.t.Helper()
	for patience := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		text = f.scrape()
		missing := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(text, "\n"+line+"\n") })
		if len(missing) == 0 {
			return text
		}
		if time.Now().After(patience) {
			f.t.Fatalf("%q is missing from:\n%s", missing, text)
		}
	}
}

func TestMetricsCountWhatHappenedAndNameNobody(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	// A second host in the process shares nothing with the first.
	other := &fixture{t: t, cfg: f.cfg}
	other.cfg.DataDir = t.TempDir()
	other.open()

	handler := f.host.Handler()
	request(handler, "POST /v1/runs?wait=1h", strings.NewReader(`{"agent":"helper","task":"charge","confirm_writes":true}`))
	f.hold(modelPath)
	held := f.submit(c, "helper", "held")
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	c.Handler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(gone, http.MethodGet, "/v1/runs/"+held.ID+"?wait=1h", nil))
	request(handler, "POST /v1/runs/"+held.ID+"/cancel", nil)
	for _, line := range []string{"GET /v1/runs/callers-text", "GET /callers-text", "CALLERS-TEXT /v1/runs", "GET /openai/callers-text", "GET /v1//callers-text"} {
		request(handler, line, nil)
	}

	text := f.shows(
		`holdfast_http_requests_total{route="POST /v1/runs",status="201"} 1`,
		`holdfast_http_requests_total{route="GET /v1/runs/{id}",status="404"} 1`,
		`holdfast_http_requests_total{route="GET /v1/runs/{id}",status="499"} 1`,
		`holdfast_http_requests_total{route="/openai/",status="404"} 1`,
		`holdfast_http_requests_total{route="other",status="405"} 1`,
		`holdfast_http_request_duration_seconds_count{route="POST /v1/runs"} 1`,
		"holdfast_http_requests_in_flight 1", "holdfast_runs_admitted_total 2",
		`holdfast_runs_ended_total{state="succeeded"} 1`, `holdfast_runs_ended_total{state="cancelled"} 1`, `holdfast_runs_ended_total{state="failed"} 0`,
		"holdfast_model_calls_total 3", "holdfast_tool_calls_total 1", "holdfast_runs_running 0", "holdfast_runs_unfinished 0",
		`holdfast_ledger_call_duration_seconds_count{op="open"} 1`, `holdfast_ledger_errors_total{op="get"} 0`, "holdfast_storage_up 1",
	)
	if found := regexp.MustCompile(`(?i).*(callers-text|acme|helper|` + held.ID + `).*`).FindString(text); found != "" {
		t.Errorf("a metric has a caller's text: %s", found)
	}
	if !strings.Contains(text, "\ngo_goroutines ") {
		t.Error("the Go collector is missing")
	}
	other.shows("holdfast_runs_admitted_total 0")

	page, err := os.ReadFile("../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, declared := range regexp.MustCompile(`# TYPE (holdfast_\w+)`).FindAllStringSubmatch(text, -1) {
		if !bytes.Contains(page, []byte("`"+declared[1]+"`")) {
			t.Errorf("the page lacks %s", declared[1])
		}
	}
}

func TestMetricsAreForAnAdmin(t *testing.T) {
	f := newFixture(t)
	f.opts.Authorize = func(_ context.Context, a api.Access) error {
		if a.Action == api.ActionMetrics && a.Caller != scraper {
			return errors.New("not the scraper")
		}
		return nil
	}
	f.open()
	f.scrape()
	otherAdmin := api.Caller{Tenant: "acme", Subject: "root", Role: api.RoleAdmin}
	for want, w := range map[string]*httptest.ResponseRecorder{
		"unauthenticated": request(f.host.Handler(), "GET /metrics", nil, "Authorization: "),
		"role admin":      request(f.host.Handler(), "GET /metrics", nil),
		"not the scraper": request(f.host.As(otherAdmin).Handler(), "GET /metrics", nil),
	} {
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("got %d, want a refusal with %q", w.Code, want)
		}
	}
}

func TestAHostThatIsNotReadyIsStillAlive(t *testing.T) {
	f := newFixture(t)
	f.open()
	handler := f.host.Handler()
	f.close()
	ready, alive := request(handler, "GET /healthz", nil, "Authorization: "), request(handler, "GET /livez", nil, "Authorization: ")
	if ready.Code != http.StatusServiceUnavailable || ready.Header().Get("Retry-After") == "" || alive.Code != http.StatusOK {
		t.Errorf("/healthz got %d with %v, and /livez %d", ready.Code, ready.Header(), alive.Code)
	}
}

func TestEachRequestIsOneLineWithNoneOfItsText(t *testing.T) {
	f := newFixture(t)
	var log bytes.Buffer
	f.opts.Logger = slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c := f.open()
	handler := f.host.Handler()
	const key = "Idempotency-Key: callers-text"
	chat := func(text string) {
		request(handler, "POST /openai/v1/chat/completions?callers-text", strings.NewReader(`{"model":"echo","messages":[{"role":"user","content":"`+text+`"}]}`), key)
	}
	chat("callers-text")
	chat("other callers-text")
	page, err := c.List(t.Context(), api.Filter{})
	if err != nil || len(page.Runs) != 1 {
		t.Fatal(page, err)
	}
	id := page.Runs[0].ID
	request(handler, "GET /v1/runs/"+id+"?callers-text", nil)
	request(handler, "GET /v1/runs/callers-text", nil)
	request(handler, "GET /callers-text", nil, "Authorization: Bearer callers-text")
	f.host.Logger().Warn("an embedder's line", "error", secret)
	f.close()

	if text := log.String(); strings.Contains(text, "callers-text") || strings.Contains(text, secret) || !strings.Contains(text, "an embedder's line") {
		t.Errorf("the log is:\n%s", text)
	}
	type entry struct {
		Route             string
		Status            int
		Code, Tenant, Run string
	}
	var got []entry
	for line := range bytes.Lines(log.Bytes()) {
		var e entry
		if json.Unmarshal(line, &e) == nil && e.Route != "" && bytes.Contains(line, []byte(`"duration_ms":`)) {
			got = append(got, e)
		}
	}
	if diff := cmp.Diff([]entry{
		{"/openai/", 200, "", "acme", id},
		{"/openai/", 422, "key_conflict", "acme", id},
		{"GET /v1/runs/{id}", 200, "", "acme", id},
		{"GET /v1/runs/{id}", 404, "run_not_found", "acme", ""},
		{"other", 401, "unauthenticated", "", ""},
	}, got); diff != "" {
		t.Error(diff)
	}
}
