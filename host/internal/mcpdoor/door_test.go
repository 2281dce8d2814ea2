package mcpdoor_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestKeys(t *testing.T) {
	s := open(t)
	for _, version := range generations {
		c := s.connectWith(version, "ann", "/mcp/echo", http.Header{})
		if one, two := c.run("same"), c.run("same"); one.Handle == two.Handle {
			t.Error("two calls with no key were one run")
		}

		inMeta := mcp.Meta{"holdfast/idempotency-key": "meta " + version}
		first := c.callWith("run_agent", `{"task":"a","context":{"x":1,"y":2}}`, inMeta)
		again := c.callWith("run_agent", `{"context":{"y":2, "x":1},"task":"a"}`, inMeta)
		equal(t, "the result", again.text, "a")
		equal(t, "the replay's handle", again.Handle, first.Handle)
		equal(t, "another task", c.callWith("run_agent", `{"task":"b"}`, inMeta).Error.Code, "key_conflict")

		keyed := s.connectWith(version, "ann", "/mcp/echo", http.Header{"Idempotency-Key": {"header " + version}})
		equal(t, "the replay's handle", keyed.run("c").Handle, keyed.run("c").Handle)
		equal(t, "another task", keyed.run("d").Error.Code, "key_conflict")
		equal(t, "with both keys", keyed.callWith("run_agent", `{"task":"a","context":{"x":1,"y":2}}`, inMeta).Handle, first.Handle)
	}
}

func TestAHandleIsItsOwnersAlone(t *testing.T) {
	s := open(t)
	owner := s.connect("ann", "/hasty/slow")
	handle := owner.run("private").Handle
	s.release()
	absent := owner.resume("run_none")
	equal(t, "an unknown handle", absent.Error.Code, "run_not_found")

	for name, c := range map[string]*client{
		"another subject": s.connect("bob", "/mcp/slow"),
		"an operator":     s.connect("ops", "/mcp/slow"),
		"another tenant":  s.connect("eve", "/mcp/slow"),
		"another agent":   s.connect("ann", "/mcp/echo"),
	} {
		equal(t, name+" lists", c.pending(), "")
		equal(t, name+" is told", c.resume(handle).text, absent.text)
	}
	equal(t, "the owner lists", owner.pending(), "private")
}

func TestWritesNeedConfirming(t *testing.T) {
	s := open(t)
	asks := func(c *client) bool {
		list, err := c.ListTools(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "who may cache the list", list.CacheScope, "private")
		text, _ := json.Marshal(list.Tools)
		return strings.Contains(string(text), "confirm_writes")
	}
	c := s.connect("ann", "/mcp/writer")
	equal(t, "the schema asks", asks(c), true)
	equal(t, "unconfirmed", c.run("pay").Error.Code, "confirmation_required")
	equal(t, "denied", c.call("run_agent", `{"task":"pay","confirm_writes":false}`).Error.Code, "confirmation_required")
	equal(t, "pending", c.pending(), "")
	equal(t, "confirmed", c.call("run_agent", `{"task":"pay","confirm_writes":true}`).text, "pay")

	trusted := s.connect("ann", "/trusting/writer")
	equal(t, "the schema asks though confirmed in advance", asks(trusted), false)
	equal(t, "confirmed in advance", trusted.run("pay").text, "pay")
	equal(t, "the schema asks of a reader", asks(s.connect("ann", "/mcp/echo")), false)
}

func TestSecretsNeverComeBack(t *testing.T) {
	s := open(t)
	shaped := "ghp_" + strings.Repeat("a1B2c3D4e", 4)
	for _, leak := range []string{secret, tokenOf("ann"), shaped} {
		for _, body := range []string{
			toolCall("run_agent", `{"task":"use LEAK","context":{"LEAK":"LEAK"}}`),
			toolCall("run_agent", `{"task":"a","LEAK":1}`),
			toolCall("run_agent", `{"LEAK":1,"LEAK":2}`),
			toolCall("run_agent", `"LEAK"`),
			toolCall("resume_run", `{"handle":"LEAK"}`),
			toolCall("LEAK", `{}`),
			`{"jsonrpc":"2.0","id":1,"method":"LEAK"}`,
			`{"jsonrpc":"LEAK","id":1,"method":"tools/list"}`,
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":"LEAK"}`,
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":["a task that is long: LEAK"]}}`,
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":7,"arguments":{"a":"LEAK"}}}`,
			`{"jsonrpc":"2.0","id":1,"method":7,"params":{"a":"LEAK"}}`,
			`{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"LEAK"}}`,
		} {
			// Not even the start of it: an error may quote a cut piece of the request.
			if _, got := send(t, request(t, s.url+"/mcp/echo", strings.ReplaceAll(body, "LEAK", leak))); got == "" || strings.Contains(got, leak[:8]) {
				t.Errorf("%s\ngave %s", body, got)
			}
		}
	}
	keyed := s.connectWith(withoutHandshake, "ann", "/mcp/echo", http.Header{"Idempotency-Key": {"k"}})
	keyed.run(secret)
	equal(t, "another secret under one key", keyed.run(shaped).Error.Code, "key_conflict")
	equal(t, "a secret for a tool's name", keyed.call(secret, `{}`).Error.Code, "invalid_request")

	hasty := s.connect("ann", "/hasty/slow")
	hasty.run("use " + secret)
	equal(t, "pending", hasty.pending(), "use [REDACTED]")
	equal(t, "with shapes off", s.connect("ann", "/mcp/plain").run(shaped+" "+secret).text, shaped+" [REDACTED]")
}

func TestRefusedRequests(t *testing.T) {
	s := open(t, func(c *config.Config) { c.Limits.RequestBody = 1000 })
	call := toolCall("run_agent", `{"task":"a"}`)
	for _, c := range []struct {
		path, body, header, value string
		status                    int
		mention                   string
	}{
		{"/mcp/echo", call, "Authorization", "Bearer wrong", 401, "unauthenticated"},
		{"/mcp/echo", call, "Origin", "https://example.com", 403, "forbidden"},
		{"/mcp/nobody", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "", "", 404, "agent_unknown"},
		{"/mcp/nobody", call, "", "", 200, "agent_unknown"},
		{"/mcp/nobody", "\ufeff" + call + "\r\n", "", "", 200, "agent_unknown"},
		{"/mcp/echo/more", call, "", "", 404, "not_found"},
		{"/mcp/echo", "[" + call + "," + call + "]", "", "", 400, "must be a JSON object"},
		{"/mcp/echo", call[:20], "", "", 400, "not valid JSON"},
		{"/mcp/echo", call + strings.Repeat(" ", 1000), "", "", 413, "limits.request_body"},
		{"/mcp/echo", toolCall("run_agent", strings.Repeat("[", 70)+strings.Repeat("]", 70)), "", "", 413, "limits.json_depth"},
	} {
		r := request(t, s.url+c.path, c.body)
		if c.header != "" {
			r.Header.Set(c.header, c.value)
		}
		if status, body := send(t, r); status != c.status || !strings.Contains(body, c.mention) {
			t.Errorf("got %d %s; want %d and %q", status, body, c.status, c.mention)
		}
	}
	page, err := s.host.As(api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleOperator}).List(t.Context(), api.Filter{})
	if err != nil || len(page.Runs) > 0 {
		t.Errorf("refusals left %+v, %v", page.Runs, err)
	}
}

func TestAnotherHostNameMustBeInTheConfig(t *testing.T) {
	named := open(t, func(c *config.Config) { c.AllowedHosts = []string{"agents.example.com"} })
	for url, want := range map[string]int{named.url: http.StatusOK, open(t).url: http.StatusForbidden} {
		r := request(t, url+"/mcp/echo", toolCall("recover_runs", `{}`))
		r.Host = "agents.example.com"
		status, _ := send(t, r)
		equal(t, "the status", status, want)
	}
}

func TestAnAdapterThatMisbehaves(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rogue.wasm")
	if err := os.WriteFile(path, wasmtest.Build(t, wasmtest.Rogue), 0o600); err != nil {
		t.Fatal(err)
	}
	s := open(t, func(c *config.Config) { c.Adapters["rogue"] = config.Adapter{Plugin: config.Plugin{Source: path}} })
	for _, version := range generations {
		c := s.connectWith(version, "ann", "/rogue/echo", http.Header{})
		for _, task := range []string{"trap", "exit", "panic " + secret, "error " + secret} {
			_, err := c.try(t.Context(), "rogue", `{"task":"`+task+`"}`, nil)
			if err == nil || !strings.Contains(err.Error(), "plugin_failed") || !strings.Contains(err.Error(), "rogue") || strings.Contains(err.Error(), secret) {
				t.Errorf("%s gave %v", task, err)
			}
			equal(t, "the next call", c.call("rogue", `{"task":"say `+secret+`"}`).text, "say [REDACTED]")
		}
		if r := c.call("rogue", `{"task":"unknown-action"}`); !r.isError || !strings.Contains(r.text, "teleport") {
			t.Errorf("an unknown command gave %+v", r)
		}
	}
}

func TestAResultThatMayNoLongerBeReadIsNoEmptySuccess(t *testing.T) {
	var cfg config.Config
	s := open(t, func(c *config.Config) { cfg = *c })
	answered := make(chan string)
	go func() {
		resp, err := http.DefaultClient.Do(request(t, s.url+"/mcp/slow", toolCall("run_agent", `{"task":"a"}`)))
		var body []byte
		if err == nil {
			body, _ = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		answered <- string(body)
	}()
	<-s.called
	cfg.Tokens["ann"] = config.Token{Secret: config.Secret{Value: "a-newer-token"}, Tenant: "acme"}
	if err := s.host.Reload(t.Context(), cfg); err != nil {
		t.Error(err)
	}
	s.release()
	if body := <-answered; !strings.Contains(body, `"isError":true`) || !strings.Contains(body, "took effect as run_") || strings.Contains(body, slowAnswer) {
		t.Errorf("got %s", body)
	}
}
