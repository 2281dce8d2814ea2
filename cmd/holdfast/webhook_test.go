package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

const signingKey = "a-key-for-signing-hooks"

// A receiver takes deliveries. It answers with status, or not at all while that is 0.
type receiver struct {
	status, calls atomic.Int64

	mu  sync.Mutex
	got []delivery
}

type delivery struct{ path, key, authorization, body string }

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	status := int(rc.status.Load())
	rc.mu.Lock()
	rc.got = append(rc.got, delivery{r.URL.RequestURI(), r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"), string(body)})
	rc.mu.Unlock()
	if rc.calls.Add(1); status == 0 {
		<-r.Context().Done()
		return
	}
	w.WriteHeader(status)
}

// of returns the deliveries that came under a run's key.
func (rc *receiver) of(run api.Run) []delivery {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(rc.got), func(d delivery) bool { return d.key != run.Delivery.Key })
}

// hooks is a served workspace with a mount for each kind of sender.
type hooks struct {
	*workspace
	model    *upstream
	receiver *receiver
	server   *process
	url      string
}

func newHooks(t *testing.T) *hooks {
	h := &hooks{receiver: new(receiver)}
	results := httptest.NewServer(h.receiver)
	t.Cleanup(results.Close)
	h.model, h.workspace = newUpstream(t)
	h.env = []string{"KEY=" + signingKey, "WHSEC=whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey)), "RESULTS=the-receivers-token"}
	h.write(defaultConfigFile, h.read(defaultConfigFile)+fmt.Sprintf(`
[secrets]
key.env = "KEY"
whsec.env = "WHSEC"
results.env = "RESULTS"

[providers.echo]
plugin = "echo"

[agents.echo]
provider = "echo"

[adapters.events]
plugin = "webhook"
agent = "helper"
signature = { scheme = "standard-webhooks", secret = "whsec" }
deliver = { url = "%[1]s/events", secret = "results" }
config = { task_field = "text", context = {} }

[adapters.github]
plugin = "webhook"
agent = "echo"
signature = { scheme = "github", secret = "key" }
deliver.url = "%[1]s/github"
config = { sender = "github", task = "Triage.", echo = { title = "issue.title" } }

[adapters.slack]
plugin = "webhook"
agent = "echo"
signature = { scheme = "slack", secret = "key" }
deliver.url = "%[1]s/slack"
config = { sender = "slack", format = "slack" }
`, results.URL))
	h.server, h.url = h.serve()
	return h
}

func (h *hooks) restart() {
	h.t.Helper()
	h.server.kill()
	h.server, h.url = h.serve()
}

func signed(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func standardHeader(key, id, body string, at time.Time) http.Header {
	seconds := strconv.FormatInt(at.Unix(), 10)
	return http.Header{
		"Webhook-Id": {id}, "Webhook-Timestamp": {seconds},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(signed(key, id+"."+seconds+"."+body))},
	}
}

func (h *hooks) post(path, body string, header http.Header, status int) string {
	h.t.Helper()
	req, err := http.NewRequestWithContext(h.t.Context(), http.MethodPost, h.url+path, strings.NewReader(body))
	if err != nil {
		h.t.Fatal(err)
	}
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		h.t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		h.t.Fatalf("%s answered %d, not %d (%v): %s", path, resp.StatusCode, status, err, reply)
	}
	return string(reply)
}

// event sends a Standard Webhook, signed afresh, and returns its run's id.
func (h *hooks) event(id, task string, status int) string {
	h.t.Helper()
	body := `{"type":"note.added","text":` + quote(task) + `}`
	return decode[struct {
		ID string `json:"run_id"`
	}](h.t, h.post("/events", body, standardHeader(signingKey, id, body, time.Now()), status)).ID
}

func (h *hooks) slack(body string) string {
	h.t.Helper()
	now := strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"X-Slack-Request-Timestamp": {now}, "X-Slack-Signature": {"v0=" + hex.EncodeToString(signed(signingKey, "v0:"+now+":"+body))}}
	if !strings.HasPrefix(body, "{") {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return h.post("/slack", body, header, http.StatusOK)
}

func (h *hooks) runs() []api.Run {
	h.t.Helper()
	return decode[api.RunPage](h.t, h.run("runs", "list", "--json")).Runs
}

// settled waits until no delivery is pending, and returns the runs, newest first.
func (h *hooks) settled() []api.Run {
	h.t.Helper()
	for deadline := time.Now().Add(testPatience); ; time.Sleep(20 * time.Millisecond) {
		runs := h.runs()
		if !slices.ContainsFunc(runs, func(r api.Run) bool { return r.Delivery == nil || r.Delivery.State == api.DeliveryPending }) {
			return runs
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("a delivery is still pending among %+v", runs)
		}
	}
}

// At the kill, one webhook's result is on its way to the receiver, and the other's run is with the model.
func TestAWebhookSentThreeTimesAroundAKillRunsOnce(t *testing.T) {
	t.Parallel()
	h := newHooks(t)
	ended := h.event("msg_1", "quick", http.StatusAccepted)
	awaitCalls(t, &h.receiver.calls, 1)
	running := h.event("msg_2", "slow", http.StatusAccepted)
	awaitCalls(t, &h.model.modelCalls, 2)
	repeat := func() {
		equal(t, "the first run", h.event("msg_1", "quick", http.StatusOK), ended)
		equal(t, "the second run", h.event("msg_2", "slow", http.StatusOK), running)
	}
	repeat()
	h.receiver.status.Store(http.StatusNoContent)
	h.restart()
	repeat()
	h.model.release()

	runs := h.settled()
	if len(runs) != 2 {
		t.Fatalf("want two runs, and got %+v", runs)
	}
	equal(t, "model calls, with the one that the kill cut", h.model.modelCalls.Load(), 3)
	equal(t, "deliveries under any key", h.receiver.calls.Load(), 3)
	for i, want := range []struct {
		hook, run string
		attempts  int
	}{{"msg_2", running, 1}, {"msg_1", ended, 2}} {
		key := runs[i].Delivery.Key
		equal(t, "the delivery", *runs[i].Delivery, api.Delivery{State: api.DeliveryDone, Key: key, Attempts: want.attempts})
		equal(t, "deliveries under its key", len(h.receiver.of(runs[i])), want.attempts)
		body := fmt.Sprintf(`{"type":"run.succeeded","key":%q,"webhook":{"id":%q,"event":"note.added","echo":{}},`+
			`"run":{"id":%q,"agent":"helper","state":"succeeded","output":%q,"truncated":false}}`, key, want.hook, want.run, wholeAnswer)
		for _, got := range h.receiver.of(runs[i]) {
			equal(t, "what was delivered", got, delivery{"/events", key, "Bearer the-receivers-token", body})
		}
	}
	mentions(t, h.post("/events", `{"text":"other"}`, standardHeader(signingKey, "msg_1", `{"text":"other"}`, time.Now()), 422), "key_conflict")
}

func TestWebhookSenders(t *testing.T) {
	t.Parallel()
	h := newHooks(t)
	h.receiver.status.Store(http.StatusOK)

	const body = `{"text":"hello"}`
	renamed := standardHeader(signingKey, "msg_1", body, time.Now())
	renamed.Set("Webhook-Id", "msg_2")
	for _, header := range []http.Header{
		{}, {"Authorization": {"Bearer " + h.token()}, "Webhook-Id": {"msg_1"}}, renamed,
		standardHeader("another key", "msg_1", body, time.Now()),
		standardHeader(signingKey, "msg_1", `{"text":"other"}`, time.Now()),
		standardHeader(signingKey, "msg_1", body, time.Now().Add(-time.Hour)),
		standardHeader(signingKey, "msg_1", body, time.Now().Add(time.Hour)),
	} {
		mentions(t, h.post("/events", body, header, http.StatusUnauthorized), "unauthenticated")
	}
	h.post("/events/cashier", body, standardHeader(signingKey, "msg_1", body, time.Now()), http.StatusNotFound)
	equal(t, "the challenge", h.slack(`{"type":"url_verification","challenge":"abc"}`), `{"challenge":"abc"}`)
	equal(t, "runs so far", len(h.runs()), 0)

	// It has more members than a context may have keys.
	issue := `{"action":"opened","issue":{"title":"\"},\"key\":\"` + signingKey + `"}`
	for i := range 100 {
		issue += fmt.Sprintf(`,"m%d":0`, i)
	}
	issue += "}"
	h.post("/github", issue, http.Header{
		"X-Github-Delivery": {"g1"}, "X-Github-Event": {"issues"}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(signed(signingKey, issue))},
	}, http.StatusAccepted)
	for range 2 {
		equal(t, "the answer to a command", h.slack("command=%2Fask&text=%3C%21here%3E&trigger_id=1.2&response_url="+url.QueryEscape(h.url+"/healthz")), "")
	}
	runs := h.settled()
	if len(runs) != 2 || h.receiver.calls.Load() != 2 {
		t.Fatalf("want two runs with a delivery each, and got %+v", runs)
	}
	toSlack, toGitHub := h.receiver.of(runs[0])[0], h.receiver.of(runs[1])[0]
	equal(t, "where the results went", toSlack.path+" "+toGitHub.path, "/slack /github")
	equal(t, "the subjects", runs[0].Subject+" "+runs[1].Subject, "slack github")
	equal(t, "the message", decode[struct{ Text string }](t, toSlack.body).Text, "&lt;!here&gt;")
	mentions(t, toGitHub.body, `"event":"issues.opened","echo":{"title":"\"},\"key\":\"[REDACTED]"}`, `"output":"Triage."`)
}

// withPendingDelivery returns once a receiver that is unavailable has had a first attempt.
func withPendingDelivery(t *testing.T) *hooks {
	h := newHooks(t)
	h.receiver.status.Store(http.StatusServiceUnavailable)
	h.event("msg_1", "quick", http.StatusAccepted)
	awaitCalls(t, &h.receiver.calls, 1)
	return h
}

func TestASealStopsADelivery(t *testing.T) {
	t.Parallel()
	h := withPendingDelivery(t)
	h.run("seal", "helper", "--yes")
	sealed := h.settled()[0]
	equal(t, "the delivery", fmt.Sprint(sealed.Delivery.State, ": ", sealed.Delivery.Note), "abandoned: the agent is sealed")

	// A new host takes up what is pending at once, so another agent's result shows that it has passed this one over.
	h.restart()
	h.receiver.status.Store(http.StatusOK)
	h.event("msg_2", "quick", http.StatusGone)
	h.slack(`{"event_id":"Ev1","event":{"type":"app_mention","text":"hello"}}`)
	runs := h.settled()
	equal(t, "the other agent's delivery", runs[0].Delivery.State, api.DeliveryDone)
	equal(t, "the delivery after a restart", *runs[1].Delivery, *sealed.Delivery)
	if sent := len(h.receiver.of(sealed)); sent > sealed.Delivery.Attempts {
		t.Errorf("%d attempts came, and only %d were before the seal", sent, sealed.Delivery.Attempts)
	}
}
