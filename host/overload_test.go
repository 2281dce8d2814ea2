package host_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/share"
)

var neighbour = api.Caller{Tenant: "quiet", Subject: "app", Role: api.RoleClient}

// A jam holds in the admission hook each submission whose key begins with "jam".
type jam struct {
	entered, open chan struct{}
	callers       sync.WaitGroup
}

func (f *fixture) jam() *jam {
	j := &jam{entered: make(chan struct{}), open: make(chan struct{})}
	f.opts.Admit = func(ctx context.Context, _ api.Caller, sub api.Submission) error {
		if strings.HasPrefix(sub.Key, "jam") {
			j.entered <- struct{}{}
			select {
			case <-j.open:
			case <-ctx.Done():
			}
		}
		return nil
	}
	return j
}

// add returns once n more are held.
func (j *jam) add(t *testing.T, c *host.Client, n int, task string) {
	t.Helper()
	ended := make(chan error, n)
	for i := range n {
		j.callers.Go(func() {
			_, err := c.Submit(t.Context(), api.Submission{Key: fmt.Sprint("jam", i), Agent: "echo", Task: task})
			ended <- err
		})
		select {
		case <-j.entered:
		case err := <-ended:
			t.Fatalf("submission %d did not get in: %v", i, err)
		}
	}
}

func (j *jam) clear() {
	close(j.open)
	j.callers.Wait()
}

func TestOverloadRefusesOnlyNewRunsAndBindsNothing(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.Admissions = 4
	j := f.jam()
	c := f.open()
	f.hold(modelPath)
	known, running := f.submit(c, "echo", "known"), f.submit(c, "helper", "running")
	j.add(t, c, 3, "held")

	_, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: "first try"})
	refused(t, err, api.CodeOverloaded, "limits.admissions")
	for line, body := range map[string]string{
		"POST /v1/runs":                    `{"agent":"echo","task":"over HTTP"}`,
		"POST /openai/v1/chat/completions": `{"model":"echo","messages":[{"role":"user","content":"hello"}]}`,
	} {
		if w := request(c.Handler(), line, strings.NewReader(body)); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" {
			t.Errorf("%s: got %d, %v, %s", line, w.Code, w.Header(), w.Body)
		}
	}
	f.wait(f.host.As(neighbour), f.submit(f.host.As(neighbour), "echo", "a quiet tenant gets in").ID, api.Succeeded)

	// Now no room is left for anyone.
	j.add(t, f.host.As(neighbour), 1, "held")
	if replay := f.submit(c, "echo", "known"); !replay.Replayed || replay.ID != known.ID {
		t.Errorf("the replay is %+v", replay)
	}
	_, err = c.Submit(t.Context(), api.Submission{Key: "known", Agent: "echo", Task: "another"})
	refused(t, err, api.CodeKeyConflict)
	f.wait(c, known.ID, api.Succeeded)
	for _, line := range []string{"GET /healthz", "GET /v1/runs/" + known.ID + "/events", "POST /v1/runs/" + running.ID + "/cancel", "POST /v1/agents/helper/seal"} {
		if w := request(c.Handler(), line, nil, "Accept: text/event-stream"); w.Code != http.StatusOK {
			t.Errorf("%s: got %d, %s", line, w.Code, w.Body)
		}
	}
	f.shows("holdfast_admissions_in_progress 4", "holdfast_admissions_in_progress_bytes 16", "holdfast_admissions_shed_total 3")

	j.clear()
	if run, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: "second try"}); err != nil || run.Replayed {
		t.Errorf("the key that was refused is not free: %+v, %v", run, err)
	}
	f.shows("holdfast_admissions_in_progress 0", "holdfast_admissions_in_progress_bytes 0")
}

func TestLargeRequestsAreBoundedByMemoryAndStillReplay(t *testing.T) {
	f := newFixture(t)
	large := strings.Repeat("large ", 5000)
	f.cfg.Limits.AdmissionMemory = config.Size(2*len(large) + 1000)
	j := f.jam()
	c := f.open()
	submit := func(key, query, agent string) int {
		body := `{"agent":"` + agent + `","confirm_writes":true,"task":"` + large + `"}`
		return request(c.Handler(), "POST /v1/runs"+query, strings.NewReader(body), "Idempotency-Key: "+key).Code
	}

	// The room is for one such body of this tenant's. Neither of these two may keep it.
	release := f.hold(modelPath)
	j.callers.Go(func() { submit("known", "?wait=1h", "helper") })
	<-f.arrived
	f.shows("holdfast_admissions_in_progress 0")
	j.callers.Go(func() { submit("jam", "", "echo") })
	<-j.entered

	if fresh, replay := submit("new", "", "echo"), submit("known", "", "helper"); fresh != http.StatusTooManyRequests || replay != http.StatusOK {
		t.Errorf("got %d for a new key, and %d for a replay", fresh, replay)
	}
	_, err := c.Submit(t.Context(), api.Submission{Key: "new", Agent: "echo", Task: large})
	refused(t, err, api.CodeOverloaded, "limits.admission_memory")
	f.submit(c, "echo", "a small one fits")
	release()
	j.clear()
	f.shows("holdfast_admissions_in_progress 0")
}

func TestABacklogDoesNotKeepAnotherTenantFromRunning(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.RunningRuns = 1
	c := f.open()
	release := f.hold(modelPath)
	var last api.Run
	for i := range 4 {
		last = f.submit(c, "helper", fmt.Sprint("flood-", i))
	}
	f.submit(f.host.As(neighbour), "helper", "quiet")
	f.shows("holdfast_runs_running 1", "holdfast_runs_queued 4", "holdfast_runs_unfinished 5")
	release()
	f.wait(c, last.ID, api.Succeeded)
	calls := f.got(modelPath)
	for i, task := range []string{"flood-0", "flood-1", "quiet", "flood-2", "flood-3"} {
		if i >= len(calls) || !strings.Contains(calls[i], task) {
			t.Fatalf("call %d is not for %s: %q", i, task, calls)
		}
	}
}

// All are in admission at one moment, and then all wait or stream at one moment.
func TestTenThousandCallersFitTheDefaults(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("takes long; set CI=true")
	}
	const callers = 10_000
	f := newFixture(t)
	j := f.jam()
	f.agent("helper", func(a *config.Agent) { a.Tools = nil })
	f.cfg.Limits.RunningRuns = 50 // spares the upstream the sockets, and is no limit on callers
	handler := f.open().Handler()
	release := f.hold(modelPath)
	refusals := make(chan string, callers)
	for i := range callers {
		line, body, want := "POST /v1/runs?wait=1h", `{"agent":"helper","task":"hello"}`, `"succeeded"`
		if i%2 == 1 {
			line, body, want = "POST /openai/v1/chat/completions", `{"model":"helper","stream":true,"messages":[{"role":"user","content":"hello"}]}`, `"stop"`
		}
		j.callers.Go(func() {
			w := request(handler, line, strings.NewReader(body), fmt.Sprint("Idempotency-Key: jam", i))
			if !strings.Contains(w.Body.String(), want) {
				refusals <- w.Body.String()
			}
		})
		select {
		case <-j.entered:
		case refusal := <-refusals:
			t.Fatalf("caller %d: %s", i, refusal)
		}
	}
	close(j.open)
	f.shows(fmt.Sprint("holdfast_runs_admitted_total ", callers), fmt.Sprint("holdfast_http_requests_in_flight ", callers+1))
	release()
	if j.callers.Wait(); len(refusals) > 0 {
		t.Errorf("%d callers failed, the first with %s", len(refusals), <-refusals)
	}
}

func TestARequestsReadsQueueAsItsTenants(t *testing.T) {
	f := newFixture(t)
	var got string
	f.opts.Authorize = func(ctx context.Context, _ api.Access) error { got = share.Tenant(ctx); return nil }
	f.open()
	if request(f.host.Handler(), "GET /v1/agents/echo", nil); got != operator.Tenant {
		t.Errorf("the work was done for %q", got)
	}
}

// The server is an embedder's, with no time limits of its own.
func TestEachDoorLetsGoOfAClientThatStopsReading(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.ClientRead = config.Duration(50 * time.Millisecond)
	c := f.open()
	task := strings.Repeat("unread ", 30_000)
	run, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: task})
	if err != nil {
		t.Fatal(err)
	}
	cutOff := make(chan bool)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.Handler().ServeHTTP(w, r)
		// net/http ends the context when a write fails.
		cutOff <- r.Context().Err() != nil
	}))
	web.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.(*net.TCPConn).SetWriteBuffer(1) }
	web.Start()
	defer web.Close()

	for line, body := range map[string]string{
		"GET /v1/runs/" + run.ID + "/events": "",
		"POST /openai/v1/chat/completions":   `{"model":"echo","stream":true,"messages":[{"role":"user","content":"` + task + `"}]}`,
		"POST /mcp/echo":                     `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run_agent","arguments":{"task":"` + task + `"}}}`,
	} {
		conn, err := net.Dial("tcp", web.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.(*net.TCPConn).SetReadBuffer(1)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAccept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", line, len(body), body)
		if !<-cutOff {
			t.Errorf("%s ended with no failed write", line)
		}
		conn.Close()
	}
}
