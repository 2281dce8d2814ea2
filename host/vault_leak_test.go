package host_test

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

// vaulted are values that pass for a name, for a run's or a thread's id, and for the most of one.
var vaulted = []string{
	"Zq7Kp2Wm9Xv4Rt6Yb1Nc8Ld3Hf5Gj0SaEu", "Vb4Nm7Qw1Er8Ty2Ui5Op9As3Df6G",
	"run_9f8e7d6c5b4a39281706f5e4", "thr_1a2b3c4d5e6f708192a3b4c5", "c0ffee15600d4ead2b0dd1e5",
}

// requestsWithValue are a method, a path and any body. $V is the value, and $ID and $THREAD are that, made
// into an id if it is shorter. $ASKS is a run that waits for an answer, and $LOST one whose call is unknown.
var requestsWithValue = []string{
	`POST /v1/runs?wait=1m {"agent":"echo","task":"$V","context":{"$V":["$V"]}}`,
	`POST /v1/runs {"agent":"$V","task":"t"}`,
	`POST /v1/runs {"agent":"echo","task":"t","thread":"$V"}`,
	`POST /v1/runs {"agent":"echo","task":"t","thread":"$THREAD"}`,
	`POST /v1/runs {"agent":"echo","task":"t","$V":1}`,
	`POST /v1/runs {"agent":"echo","task":"t","budget":{"$V":"$V"}}`,
	`POST /v1/runs {"$V":1,"$V":$V}`,
	`POST /v1/runs?wait=$V {}`,
	`GET /v1/runs/$ID`, `DELETE /v1/runs/$ID`, `GET /v1/runs/$ID/events`, `GET /v1/runs/$ASKS/events?after=$V`,
	`POST /v1/runs/$ID/cancel`, `POST /v1/runs/$ID/pause`, `POST /v1/runs/$ID/resume`,
	`POST /v1/runs/$ID/resume {"answer":"a"}`, `POST /v1/runs/$ID/resolve {"decision":"retry"}`,
	`GET /v1/runs?agent=$V`, `GET /v1/runs?state=$V`, `GET /v1/runs?thread=$V`, `GET /v1/runs?thread=$THREAD`, `GET /v1/runs?parent=$ID`,
	`GET /v1/runs?agent=$V&key=$V`, `GET /v1/runs?cursor=$ID.$V`, `GET /v1/runs?limit=$V`,
	`POST /v1/runs/$ASKS/resume {"question":"$V","answer":"a"}`, `POST /v1/runs/$ASKS/resume {"answer":"$V"}`,
	`POST /v1/runs/$LOST/leases/revoke {"resource":"secret:v0","reason":"$V"}`,
	`POST /v1/runs/$LOST/resolve {"decision":"$V"}`, `POST /v1/runs/$LOST/resolve {"decision":"retry","effect":"$V"}`,
	`POST /v1/runs/$LOST/resolve {"decision":"result","output":"$V","note":"$V"}`,

	`POST /v1/threads {"agent":"echo","name":"talk","title":"$V"}`, `POST /v1/threads {"agent":"echo","name":"$V"}`, `POST /v1/threads {"agent":"$V"}`,
	`GET /v1/threads/$V`, `GET /v1/threads/$THREAD`, `DELETE /v1/threads/$THREAD`, `POST /v1/threads/$THREAD/stop`,
	`GET /v1/threads?agent=$V`, `GET /v1/threads?cursor=$V`, `GET /v1/threads?archived=$V`,
	`POST /v1/threads/talk/rename {"title":"$V"}`, `POST /v1/threads/talk/interrupt {"run":"$ID"}`,

	`GET /v1/agents/$V`, `POST /v1/agents/$V/seal`, `POST /v1/agents/$V/forks {"name":"twin"}`, `POST /v1/agents/echo/forks {"name":"$V"}`,
	`POST /v1/agents/echo/forks {"name":"twin","thread":"$THREAD"}`, `POST /v1/agents/spare/seal {"reason":"$V"}`,
	`GET /v1/secrets/$V?subject=$V`, `DELETE /v1/secrets/$V?subject=$V`, `PUT /v1/secrets/$V {"value":"harmless"}`,
	`PUT /v1/secrets/n?subject=$V {"value":"harmless"}`, `PUT /v1/secrets/n {"fields":{"$V":"harmless"}}`, `PUT /v1/secrets/n?if_version=$V {"value":"harmless"}`,
	`GET /v1/runs/$ID/leases`, `POST /v1/runs/$ID/leases/revoke {"resource":"secret:key"}`, `POST /v1/backup?$V`,
	`POST /v1/runs/$LOST/leases/revoke {"resource":"` + strings.Repeat("-", 60) + `$V"}`,
	`POST /v1/secrets/rotate`, `POST /v1/secrets/shred {"tenant":"$V"}`, `DELETE /v1/plugins/provider/$V`, `DELETE /v1/plugins/$V/echo`, `GET /$V`,
	`GET /v1//runs/$V?key=$V`, `GET /v1/runs/../$V`, `GET /.well-known/oauth-protected-resource?$V`, `GET /.well-known/oauth-protected-resource/$V`,

	`POST /mcp/echo?policy=$V ` + rpc("tools/call", `{"name":"run_agent","arguments":{"task":"t"}}`),
	`POST /mcp/echo ` + rpc("tools/call", `{"name":"run_agent","arguments":{"task":"$V","context":{"$V":1}},"_meta":{"holdfast/idempotency-key":"m$V"}}`),
	`POST /mcp/echo ` + rpc("tools/call", `{"name":"resume_run","arguments":{"handle":"$ID","answer":"$V","question":"$V"}}`),
	`POST /mcp/echo ` + rpc("tools/call", `{"name":"run_agent","arguments":{"$V":"$V"}}`),
	`POST /mcp/echo ` + rpc("tools/call", `{"name":"$V"}`), `POST /mcp/echo ` + rpc("$V", `{}`),
	`POST /mcp/echo ` + rpc("tools/list", `{"cursor":"$V"}`), `POST /mcp/echo ` + rpc("initialize", `{"protocolVersion":"$V"}`),
	`POST /mcp/$V ` + rpc("tools/list", `{}`), `POST /mcp/$V?policy=$V ` + rpc("tools/call", `{"name":"recover_runs"}`),
	`POST /rogue/echo ` + rpc("tools/call", `{"name":"rogue","arguments":{"task":"get $ID"}}`),

	`POST /a2a/echo ` + rpc("SendMessage", `{"message":{"messageId":"a$V","role":"ROLE_USER","parts":[{"text":"$V"},{"data":{"$V":1}}],"referenceTaskIds":["$V"]}}`),
	`POST /a2a/echo ` + rpc("SendStreamingMessage", `{"message":{"messageId":"b$V","role":"ROLE_USER","parts":[{"text":"$V"}]}}`),
	`POST /a2a/echo ` + rpc("SendMessage", `{"message":{"messageId":"c$V","role":"ROLE_USER","parts":[{"text":"t"}],"contextId":"$THREAD"}}`),
	`POST /a2a/echo ` + rpc("SendMessage", `{"message":{"messageId":"d$V","role":"ROLE_USER","parts":[{"text":"t"}],"taskId":"$ID"}}`),
	`POST /a2a/echo ` + rpc("GetTask", `{"id":"$ID"}`), `POST /a2a/echo ` + rpc("CancelTask", `{"id":"$ID"}`), `POST /a2a/echo ` + rpc("$V", `{}`),
	`POST /a2a/echo ` + rpc("ListTasks", `{"contextId":"$THREAD"}`), `POST /a2a/echo ` + rpc("ListTasks", `{"pageToken":"$V"}`),
	`POST /a2a/echo ` + rpc("ListTasks", `{"status":"$V"}`), `POST /a2a/$V ` + rpc("ListTasks", `{}`), `GET /a2a/$V/.well-known/agent-card.json`,

	`POST /openai/v1/chat/completions {"model":"echo","user":"$V","messages":[{"role":"system","content":"$V"},{"role":"user","content":"$V"}]}`,
	`POST /openai/v1/chat/completions {"model":"echo","stream":true,"messages":[{"role":"user","content":"$V"}],"context":{"k":"$V"}}`,
	`POST /openai/v1/chat/completions {"model":"$V","messages":[{"role":"user","content":"t"}]}`,
	`POST /openai/v1/chat/completions {"model":"echo","messages":[{"role":"$V","content":[{"type":"$V"}]}]}`,
	`GET /openai/v1/models/$V`,
}

func rpc(method, params string) string {
	return `{"jsonrpc":"2.0","id":"$V","method":"` + method + `","params":` + params + `}`
}

// A watch is a host with the values in its vault, whose ledger tells all that it gets.
type watch struct {
	*trial
	seen, sent int // bytes of the log, and requests
}

func newWatch(t *testing.T) *watch {
	dir := t.TempDir()
	rogue, spy := filepath.Join(dir, "rogue.wasm"), filepath.Join(dir, "spy.wasm")
	x := &trial{fixture: newFixture(t), log: new(logBuffer)}
	must(t, os.WriteFile(rogue, wasmtest.Build(t, wasmtest.Rogue), 0o600))
	must(t, os.WriteFile(spy, wasmtest.Build(t, "./testdata/spy"), 0o600))
	// It answers /N/STATUS with N bytes, and then the credential.
	parrot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var padding, status int
		_, _ = fmt.Sscanf(r.URL.Path, "/%d/%d", &padding, &status)
		w.WriteHeader(status)
		fmt.Fprint(w, strings.Repeat("x", padding), strings.Repeat(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), 300))
	}))
	t.Cleanup(parrot.Close)

	x.opts.Logger = slog.New(slog.NewTextHandler(x.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	x.cfg.Ledger = config.Ledger{Plugin: config.Plugin{Source: spy}, AllowVolatile: true}
	x.cfg.Tokens["ops"] = config.Token{Secret: config.Secret{Value: token}, Tenant: "acme", Role: "admin"}
	x.cfg.Secrets["v0"] = config.Secret{Vault: true}
	x.cfg.Providers["rogue"] = config.Provider{Plugin: config.Plugin{Source: rogue}, Endpoint: config.Endpoint{URL: parrot.URL}}
	x.cfg.Providers["parrot"] = config.Provider{Plugin: x.cfg.Providers["model"].Plugin, Endpoint: config.Endpoint{URL: parrot.URL + "/7/401", Secret: "v0"}}
	x.cfg.Tools["lost"] = config.Tool{Endpoint: config.Endpoint{URL: parrot.URL + "/7/500", Secret: "v0"}}
	x.cfg.Tools["told"] = config.Tool{Endpoint: config.Endpoint{URL: parrot.URL + "/7/200", Secret: "v0"}}
	x.cfg.Adapters = map[string]config.Adapter{"rogue": {Plugin: config.Plugin{Source: rogue}}}
	x.cfg.Agents["rogue"], x.cfg.Agents["parrot"], x.cfg.Agents["spare"] = config.Agent{Provider: "rogue"}, config.Agent{Provider: "parrot"}, x.cfg.Agents["echo"]
	x.agent("helper", func(a *config.Agent) { a.Tools = []string{"ask_user", "lost", "told"} })
	c := x.open()
	w := &watch{trial: x, seen: len(x.log.String())}
	for i, value := range vaulted {
		_, err := c.SetSecret(t.Context(), api.SecretRef{Name: fmt.Sprint("v", i)}, api.SecretValue{Value: value})
		must(t, err)
	}
	return w
}

var spied = regexp.MustCompile(`spied:(\w+)`)

// check looks for any half of a value in a reply, and in what the log and the ledger have had since it last looked.
func (w *watch) check(what, reply string) (toLedger string) {
	w.t.Helper()
	log := w.log.String()[w.seen:]
	w.seen += len(log)
	var messages []byte
	for _, piece := range spied.FindAllStringSubmatch(log, -1) {
		data, err := hex.DecodeString(piece[1])
		must(w.t, err)
		messages = append(messages, data...)
	}
	slices.Reverse(messages)
	for place, text := range map[string]string{"the reply": reply, "the log": log, "a message to the ledger": string(messages)} {
		for _, value := range vaulted {
			for _, half := range []string{value[:len(value)/2], value[len(value)/2:]} {
				if i := strings.Index(text, half); i >= 0 {
					w.t.Errorf("%s: %s has %q", what, place, text[max(0, i-40):min(len(text), i+60)])
					break
				}
			}
		}
	}
	if strings.Contains(log, "logged too much") {
		w.t.Errorf("%s: the spy could not tell all", what)
	}
	return string(messages)
}

func (w *watch) send(line string, header http.Header) *httptest.ResponseRecorder {
	parts := append(strings.SplitN(line, " ", 3), "")
	r := httptest.NewRequestWithContext(w.t.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	r.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "A2a-Version": {"1.0"},
	}
	maps.Copy(r.Header, header)
	reply := httptest.NewRecorder()
	w.host.Handler().ServeHTTP(reply, r)
	w.check(fmt.Sprint(line, " ", header), fmt.Sprint(reply.Header(), reply.Body))
	return reply
}

func TestNoVaultValueGetsOut(t *testing.T) {
	w := newWatch(t)
	c := w.host.As(operator)
	w.script("asks", []call{`ask_user {"question":"Which?"}`})
	w.script("loses", []call{"lost"})
	if done := w.run(t, operator, "echo", "a plain task"); !strings.Contains(w.check("a plain run", done.Output), "a plain task") {
		t.Fatal("the spy does not see what is stored")
	}

	asks, lost := w.wait(c, w.submit(c, "helper", "asks").ID, api.Waiting), w.wait(c, w.submit(c, "helper", "loses").ID, api.Unknown)
	for i, value := range vaulted {
		asID := func(prefix string) string { return prefix[:max(0, len(asks.ID)-len(value))] + value }
		fill := strings.NewReplacer("$V", value, "$ID", asID("run_"), "$THREAD", asID("thr_"), "$ASKS", asks.ID, "$LOST", lost.ID)
		for _, line := range requestsWithValue {
			if w.sent++; i > 0 && !strings.Contains(line, "$ID") && !strings.Contains(line, "$THREAD") {
				continue
			}
			reply := w.send(fill.Replace(line), http.Header{"Idempotency-Key": {fmt.Sprint(value, w.sent)}})
			if reply.Code >= http.StatusInternalServerError || reply.Code == http.StatusUnauthorized {
				t.Errorf("%s: got %d %s", line, reply.Code, reply.Body)
			}
		}
	}
	w.check("the answered run", w.wait(c, asks.ID, api.Succeeded).Output)
	w.check("the resolved run", w.wait(c, lost.ID, api.Succeeded).Output)

	value := vaulted[0]
	for _, name := range []string{"Authorization", "Content-Type", "Accept", "Origin", "Last-Event-Id", "Holdfast-Identity", "A2a-Version", "Mcp-Protocol-Version", "Mcp-Method", "Mcp-Session-Id"} {
		for _, line := range []string{
			"GET /v1/runs/" + w.submit(c, "echo", "a plain task, again").ID + "/events", "POST /a2a/echo " + rpc("ListTasks", `{}`),
			"POST /mcp/echo " + rpc("tools/list", `{}`), "GET /openai/v1/models",
		} {
			w.send(line, http.Header{name: {value}})
		}
	}

	// Whatever is cut to a length is cut inside one of so many.
	many := strings.Repeat(value, 300)
	for _, verb := range []string{"say ", "error ", "log ", "print ", "panic "} {
		reply := w.send(`POST /rogue/echo `+rpc("tools/call", `{"name":"rogue","arguments":{"task":"`+verb+many+`"}}`), nil)
		if !strings.Contains(reply.Body.String(), "[REDACTED]") {
			t.Errorf("the adapter did not %s: %s", verb, reply.Body)
		}
	}
	w.script("tells", []call{"told"})
	for _, run := range []api.Run{
		w.run(t, operator, "rogue", "cinap "+backwards(many)), w.run(t, operator, "parrot", "hello"),
		w.wait(c, w.submit(c, "helper", "tells").ID, api.Succeeded),
	} {
		if reply := w.send("GET /v1/runs/"+run.ID+"/events", nil); !strings.Contains(reply.Body.String(), "[REDACTED]") {
			t.Errorf("nothing was echoed to %s: %s", run.Agent, reply.Body)
		}
	}
	w.send("GET /v1/runs?limit=500", nil)
	w.send(`POST /v1/secrets/shred {"tenant":"acme","reason":"`+value+`"}`, nil)
}

// Or any client could hide a run from the operator.
func TestAnIDThatIsMadeASecretStillFindsItsRun(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	run, err := c.Submit(t.Context(), api.Submission{Key: "k", Agent: "echo", Task: "hello", Thread: "talk"})
	must(t, err)
	_, err = f.host.As(client).SetSecret(t.Context(), api.SecretRef{Name: "ids"}, api.SecretValue{Fields: map[string]string{"run": run.ID, "thread": run.Thread}})
	must(t, err)
	f.wait(c, run.ID, api.Succeeded)
	_, err = c.Thread(t.Context(), run.Thread)
	must(t, err)
}
