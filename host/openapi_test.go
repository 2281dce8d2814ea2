package host_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func init() { openapi3filter.RegisterBodyDecoder("text/event-stream", openapi3filter.PlainBodyDecoder) }

// A contract holds each exchange with a host to the document that the host serves.
type contract struct {
	t       *testing.T
	handler http.Handler
	doc     *openapi3.T
	// finder gives a request the pattern and the path values of its operation.
	finder *http.ServeMux
	// unseen has each operation's parameters, and its replies that are no refusal, until an exchange has had them.
	unseen map[string]bool
}

func newContract(t *testing.T, handler http.Handler) *contract {
	text := request(handler, "GET /openapi.json", nil, "Authorization: ").Body.Bytes()
	c := &contract{t: t, handler: handler, doc: ok(openapi3.NewLoader().LoadFromData(text))(t), finder: http.NewServeMux(), unseen: map[string]bool{}}
	if err := c.doc.Validate(t.Context()); err != nil || !c.doc.IsOpenAPI31OrLater() {
		t.Fatalf("it is not valid OpenAPI 3.1: %v", err)
	}
	// A client skips the members that it does not know, but here none may be missing.
	for _, s := range c.doc.Components.Schemas {
		if len(s.Value.Properties) > 0 {
			s.Value.WithoutAdditionalProperties()
		}
	}
	for path, item := range c.doc.Paths.Map() {
		for method, op := range item.Operations() {
			c.finder.Handle(method+" "+path, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			for status := range op.Responses.Map() {
				c.unseen[op.OperationID+" "+status] = status[0] == '2'
			}
			for _, p := range op.Parameters {
				c.unseen[op.OperationID+" "+p.Value.Name] = p.Value.In != "path" && p.Value.Name != "Holdfast-Identity"
			}
		}
	}
	return c
}

// input describes a request, which has the admin's token unless it names another.
func (c *contract) input(line, body string, headers []string) *openapi3filter.RequestValidationInput {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer token-of-the-admin")
	r.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	c.finder.ServeHTTP(httptest.NewRecorder(), r)
	_, path, found := strings.Cut(r.Pattern, " ")
	if !found {
		c.t.Fatalf("%s is not described", line)
	}
	item := c.doc.Paths.Value(path)
	in := &openapi3filter.RequestValidationInput{
		Request: r, PathParams: map[string]string{},
		Route:   &routers.Route{Spec: c.doc, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true},
	}
	for _, p := range in.Route.Operation.Parameters {
		in.PathParams[p.Value.Name] = r.PathValue(p.Value.Name)
	}
	return in
}

// gets checks the reply, whatever the request was, and returns its body.
func (c *contract) gets(status int, line, body string, headers ...string) string {
	c.t.Helper()
	in, w := c.input(line, body, headers), httptest.NewRecorder()
	c.handler.ServeHTTP(w, in.Request)
	text, described := w.Body.String(), in.Route.Operation.Responses.Status(status)
	if w.Code != status || described == nil {
		c.t.Fatalf("%s %q: got %d %.300s; want %d, and described", line, headers, w.Code, text, status)
	}
	out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: status, Header: w.Header(), Body: io.NopCloser(w.Body), Options: in.Options}
	if err := openapi3filter.ValidateResponse(c.t.Context(), out); err != nil {
		c.t.Errorf("%s: %v", line, err)
	}
	known := []string{"Content-Type", "Content-Length", "Cache-Control", "Vary", "X-Content-Type-Options", "Access-Control-Allow-Origin"}
	for name := range described.Value.Headers {
		known = append(known, http.CanonicalHeaderKey(name))
	}
	for name := range w.Header() {
		if !slices.Contains(known, name) {
			c.t.Errorf("%s: the header %s of its %d is not described", line, name, status)
		}
	}
	delete(c.unseen, fmt.Sprint(in.Route.Operation.OperationID, " ", status))
	return text
}

// send is gets for a request that fits the document. It first tries the roles below that which the document names.
func (c *contract) send(status int, line, body string, headers ...string) string {
	c.t.Helper()
	in := c.input(line, body, headers)
	if err := openapi3filter.ValidateRequest(c.t.Context(), in); err != nil {
		c.t.Errorf("%s: %v", line, err)
	}
	op := in.Route.Operation
	for _, p := range op.Parameters {
		if name := p.Value.Name; in.Request.URL.Query().Has(name) || in.Request.Header.Get(name) != "" {
			delete(c.unseen, op.OperationID+" "+name)
		}
	}
	as := func(token string) []string { return append(slices.Clip(headers), "Authorization: "+token) }
	if op.Security != nil {
		return c.gets(status, line, body, as("")...)
	}
	c.gets(401, line, body, as("")...)
	c.gets(412, line, body, append(slices.Clip(headers), "Holdfast-Identity: another")...)
	for _, role := range []string{"client", "operator"} {
		if strings.Contains(op.Description, "the role "+role) {
			return c.gets(status, line, body, as("Bearer token-of-the-"+role)...)
		}
		c.gets(403, line, body, as("Bearer token-of-the-"+role)...)
	}
	return c.gets(status, line, body, headers...)
}

// misfit is for a request that the document and the host both refuse.
func (c *contract) misfit(line, body string, headers ...string) {
	c.t.Helper()
	if openapi3filter.ValidateRequest(c.t.Context(), c.input(line, body, headers)) == nil {
		c.t.Errorf("%s %s fits the document", line, body)
	}
	c.gets(400, line, body, headers...)
}

func TestEveryOperationIsAsTheOpenAPIDocumentSays(t *testing.T) {
	f, _ := newOAuthFixture(t)
	f.cfg.PublicURL, f.cfg.Tokens, f.cfg.Limits.RequestBody = "https://example.com", map[string]config.Token{}, 1000
	for _, role := range []string{"client", "operator", "admin"} {
		f.cfg.Tokens[role] = config.Token{Secret: config.Secret{Value: "token-of-the-" + role}, Tenant: "acme", Role: role}
	}
	// A tool whose service hangs up leaves its call unknown.
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	f.cfg.Tools["charge"] = config.Tool{Endpoint: config.Endpoint{URL: rude.URL}, Effect: "once"}
	f.agent("helper", func(a *config.Agent) { a.Tools = append(a.Tools, "ask_user") })
	f.script("wonder", []call{`ask_user {"question":"Which?"}`})
	f.open()
	c := newContract(t, f.host.Handler())

	c.runs(f)
	c.threads()
	c.secrets()
	c.agentsAndPlugins()
	for _, path := range []string{"/healthz", "/livez", "/metrics", "/openapi.json", "/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/chatgpt/echo"} {
		c.send(200, "GET "+path, "")
	}
	c.send(404, "GET /.well-known/oauth-protected-resource/nothing/here", "")
	c.send(200, "POST /v1/backup", "")
	f.close()
	c.send(503, "GET /healthz", "")

	for what, missed := range c.unseen {
		if missed {
			t.Errorf("no exchange had %s", what)
		}
	}
}

func (c *contract) runs(f *fixture) {
	const submit, first = "POST /v1/runs?wait=1m", `{"agent":"echo","task":"hello","context":{"a":1},"budget":{"tokens":900},"thread":"talk","require_idle":true}`
	id := gjson.Get(c.send(201, submit, first, "Idempotency-Key: first"), "id").Str
	run := "/v1/runs/" + id
	c.send(200, submit, first, "Idempotency-Key: first")
	c.send(422, submit, `{"agent":"echo","task":"other"}`, "Idempotency-Key: first")
	c.send(404, submit, `{"agent":"nobody","task":"hello"}`, "Idempotency-Key: k")
	c.send(413, submit, first+strings.Repeat(" ", 1000), "Idempotency-Key: k")
	c.misfit(submit, first)
	for _, body := range []string{`{"agent":"echo"}`, `{"agent":"echo","task":"a","tusk":1}`, `{"agent":"echo","task":"a","context":[]}`} {
		c.misfit(submit, body, "Idempotency-Key: k")
	}
	c.send(200, "GET "+run+"?wait=1s", "")
	c.send(200, "POST "+run+"/cancel", "")
	c.send(200, "GET "+run+"/events?after=1", "")
	c.stream(c.send(200, "GET "+run+"/events", "", "Accept: text/event-stream", "Last-Event-ID: 1"))

	begin := func(task string, want api.State) string {
		got := c.send(201, submit, `{"agent":"helper","task":"`+task+`","confirm_writes":true}`, "Idempotency-Key: "+task)
		same(c.t, "the state", api.State(gjson.Get(got, "state").Str), want)
		return "/v1/runs/" + gjson.Get(got, "id").Str
	}
	asking, unknown := begin("wonder", api.Waiting), begin("charge", api.Unknown)
	c.send(409, "DELETE "+asking, "")
	c.send(200, "POST "+asking+"/leases/revoke", `{"resource":"secret:key","reason":"a test"}`)
	c.send(200, "GET "+asking+"/leases", "")
	c.send(200, "POST "+asking+"/resume", `{"answer":"That."}`, "Idempotency-Key: answer")
	c.misfit("POST "+unknown+"/resolve", `{"decision":"guess"}`)
	c.send(200, "POST "+unknown+"/resolve", `{"decision":"fail","note":"a test"}`)
	c.send(200, "GET "+unknown+"/events", "")

	release := f.hold(modelPath)
	held := "/v1/runs/" + gjson.Get(c.send(201, "POST /v1/runs", `{"agent":"helper","task":"held","confirm_writes":true}`, "Idempotency-Key: held"), "id").Str
	<-f.arrived
	same(c.t, "the leases in use", len(gjson.Get(c.send(200, "GET "+held+"/leases", ""), "leases").Array()), 1)
	c.send(200, "POST "+held+"/pause", "")
	c.send(200, "POST "+held+"/resume", "")
	release()

	c.send(200, "GET /v1/runs?limit=1&cursor="+gjson.Get(c.send(200, "GET /v1/runs?limit=1", ""), "next_cursor").Str, "")
	for _, filter := range []string{"agent=echo&key=first", "state=failed", "thread=talk", "parent=" + id} {
		c.send(200, "GET /v1/runs?"+filter, "")
	}
	c.misfit("GET /v1/runs?state=done", "")
	c.misfit("GET /v1/runs?limit=501", "")
	c.send(200, "DELETE "+unknown, "")
	c.send(410, "GET "+unknown, "")
	c.send(404, "GET /v1/runs/nothing", "")
}

func (c *contract) stream(text string) {
	offset := 1
	for e, err := range sse.Read(strings.NewReader(text), nil) {
		var event map[string]any
		if err == nil {
			err = json.Unmarshal([]byte(e.Data), &event)
		}
		if err == nil {
			err = c.doc.Components.Schemas["Event"].Value.VisitJSON(event, openapi3.EnableJSONSchema2020())
		}
		if offset++; err != nil || e.LastEventID != fmt.Sprint(offset) {
			c.t.Errorf("the event %d is %+v: %v", offset, e, err)
		}
	}
	same(c.t, "whether there were events", offset > 1, true)
}

func (c *contract) threads() {
	const body = `{"agent":"echo","name":"notes","title":"Notes"}`
	c.send(201, "POST /v1/threads", body)
	c.send(200, "POST /v1/threads", body)
	c.send(200, "GET /v1/threads/notes", "")
	const page = "GET /v1/threads?agent=echo&archived=false&limit=1"
	c.send(200, page+"&cursor="+gjson.Get(c.send(200, page, ""), "next_cursor").Str, "")
	c.send(200, "POST /v1/threads/notes/rename", `{"title":""}`)
	c.misfit("POST /v1/threads/notes/rename", `{}`)
	for _, action := range []string{"interrupt", "stop", "clear-queue", "archive", "unarchive"} {
		c.send(200, "POST /v1/threads/notes/"+action, "")
	}
	c.send(200, "DELETE /v1/threads/notes", "")
	c.send(404, "GET /v1/threads/nothing", "")
}

func (c *contract) secrets() {
	const card = "/v1/secrets/card?subject=client&if_version="
	c.send(200, "PUT "+card+"0", `{"value":"the first value of the card"}`)
	c.send(409, "PUT "+card+"0", `{"value":"the second value of the card"}`)
	c.send(200, "PUT "+card+"1", `{"fields":{"pin":"the third value of the card"}}`)
	c.send(200, "GET /v1/secrets/card?subject=client", "")
	c.send(200, "GET /v1/secrets", "")
	for range 2 {
		c.send(200, "POST /v1/secrets/rotate", "{}", "Idempotency-Key: rotation")
	}
	c.send(200, "DELETE "+card+"2", "")
	c.send(404, "GET /v1/secrets/nothing", "")
	c.misfit("POST /v1/secrets/shred", `{}`)
	c.send(200, "POST /v1/secrets/shred", `{"tenant":"acme","reason":"a test"}`)
	c.send(410, "PUT /v1/secrets/card", `{"value":"the last value of the card"}`)
}

func (c *contract) agentsAndPlugins() {
	c.send(201, "POST /v1/agents/echo/forks", `{"name":"twin"}`)
	c.send(200, "POST /v1/agents/echo/forks", `{"name":"twin"}`)
	c.send(200, "POST /v1/agents/twin/seal", `{"reason":"a test"}`)
	c.send(200, "GET /v1/agents/twin", "")
	c.send(200, "GET /v1/agents?remote=true", "")
	c.send(410, "POST /v1/runs", `{"agent":"twin","task":"hello"}`, "Idempotency-Key: late")

	const wasm = "Content-Type: application/wasm"
	module := string(wasmtest.Constant("mine", "text"))
	c.send(422, "POST /v1/plugins?sha256="+strings.Repeat("0", 64), module, wasm)
	c.send(200, "POST /v1/plugins", module, wasm)
	c.send(200, "GET /v1/plugins", "")
	c.send(200, "DELETE /v1/plugins/provider/mine", "")
	c.send(404, "DELETE /v1/plugins/provider/mine", "")
}
