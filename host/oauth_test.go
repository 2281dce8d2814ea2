package host_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/oauth/oauthtest"
)

// publicURL has the Host of httptest's requests, and a path that a proxy takes off.
const publicURL = "https://example.com/agents"

func newOAuthFixture(t *testing.T) (*fixture, *oauthtest.Issuer) {
	f, issuer := newFixture(t), oauthtest.New(t)
	f.cfg.PublicURL, f.cfg.OAuth = publicURL, &config.OAuth{Issuer: issuer.URL, Scopes: []string{"agents"}, Tenant: "acme"}
	f.cfg.Apps = map[string]config.App{"parrot": {Agent: "echo", Description: "Repeats " + secret + "."}}
	return f, issuer
}

func bearerOf(issuer *oauthtest.Issuer, changes oauthtest.Claims) string {
	return "Authorization: Bearer " + issuer.Token(oauthtest.Claims{"aud": publicURL, "scope": "agents"}, changes)
}

func TestTheMCPSDKSignsInAndRuns(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	f.cfg.PublicURL = "http://" + server.Listener.Addr().String()
	ops := f.open()
	server.Config.Handler = f.host.Handler()
	server.Start()

	signIn, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient: &oauthex.ClientCredentials{ClientID: "client"}, RedirectURL: server.URL + "/unused", Client: server.Client(),
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			u, err := url.Parse(args.URL)
			return &auth.AuthorizationResult{Code: u.RawQuery, State: u.Query().Get("state")}, err
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	transport := &mcp.StreamableClientTransport{Endpoint: server.URL + "/chatgpt/echo", OAuthHandler: signIn, HTTPClient: server.Client()}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_agent", Arguments: json.RawMessage(`{"task":"hello"}`)})
	if err != nil || result.IsError || result.Content[0].(*mcp.TextContent).Text != "hello" {
		t.Fatalf("got %+v, %v", result, err)
	}
	if page, err := ops.List(t.Context(), api.Filter{}); err != nil || len(page.Runs) != 1 || page.Runs[0].Subject != issuer.URL+"#ann" {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestChallengesMetadataAndForeignRequests(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	f.cfg.AllowedHosts = []string{"agents.internal"}
	f.open()
	const (
		metadata  = "/.well-known/oauth-protected-resource/agents"
		call      = "POST /chatgpt/echo"
		challenge = `Bearer resource_metadata="https://example.com` + metadata + `/chatgpt/echo", scope="agents"`
		atRoot    = `Bearer resource_metadata="https://example.com` + metadata + `", scope="agents"`
		invalid   = `, error="invalid_token"`
		anonymous = "Authorization: "
	)
	forEcho := bearerOf(issuer, oauthtest.Claims{"aud": publicURL + "/chatgpt/echo"})
	for _, tc := range []struct {
		line, header       string
		status             int
		challenge, mention string
	}{
		{call, anonymous, 401, challenge, "Bearer"},
		{call, "Authorization: Bearer wrong", 401, challenge + invalid, "JWT"},
		{call, bearerOf(issuer, oauthtest.Claims{"scope": "other"}), 403, challenge + `, error="insufficient_scope"`, "scope agents"},
		{call, forEcho, 200, "", "run_agent"},
		{call, "", 200, "", "run_agent"},
		{"POST /chatgpt/helper", forEcho, 401, strings.Replace(challenge, "echo", "helper", 1) + invalid, "audience"},
		{`POST /chatgpt/a%22b`, anonymous, 401, atRoot, "Bearer"},
		{"GET /v1/runs", forEcho, 401, atRoot + invalid, "audience"},
		{"GET /v1/runs", bearerOf(issuer, nil), 200, "", "runs"},
		{"GET /v1/plugins", bearerOf(issuer, nil), 403, "", "admin"},

		{"GET " + metadata, anonymous, 200, "", `{"resource":"` + publicURL + `","authorization_servers":["` + issuer.URL + `"],"scopes_supported":["agents"]`},
		{"GET " + metadata + "/chatgpt/echo", anonymous, 200, "", `"holdfast_app":{"name":"parrot","agent":"echo","actions":["run","resume","recover"]`},
		{"GET " + metadata + "/chatgpt/echo", anonymous, 200, "", `"Repeats [REDACTED]."`},
		{"GET " + metadata + "/mcp/echo", anonymous, 200, "", `["header"]}`},
		{"GET " + metadata + "/mcp/nobody", anonymous, 200, "", `["header"]}`},
		{"GET " + metadata + "/nothing/echo", anonymous, 404, "", "not_found"},

		{call, "Origin: https://example.org", 403, "", "cross-origin"},
		{"POST http://127.0.0.1/chatgpt/echo", "Origin: https://example.com", 200, "", "run_agent"},
		{"POST http://example.org/chatgpt/echo", "Origin: http://example.org", 403, "", "allowed_hosts"},
		{"GET http://example.org/v1/runs", "", 403, "", "allowed_hosts"},
		{"GET http://AGENTS.internal:8080/v1/runs", "", 200, "", "runs"},
		{"GET http://localhost/v1/runs", "", 200, "", "runs"},
		{"GET http://[::1]:7420/v1/runs", "", 200, "", "runs"},
		{"GET http://example.org/healthz", "", 200, "", "ok"},
	} {
		w := request(f.host.Handler(), tc.line, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`),
			"Content-Type: application/json", "Accept: application/json, text/event-stream", tc.header)
		if got := w.Header().Get("WWW-Authenticate"); w.Code != tc.status || got != tc.challenge || !strings.Contains(w.Body.String(), tc.mention) {
			t.Errorf("%s with %.40q: got %d, %s, %s\nwant %d, %s, %s", tc.line, tc.header, w.Code, got, w.Body, tc.status, tc.challenge, tc.mention)
		}
	}

	// A user whom the issuer calls "ops" is not the config's token of that name.
	theirs := f.submit(f.host.As(operator), "echo", "private")
	if w := request(f.host.Handler(), "GET /v1/runs/"+theirs.ID, nil, bearerOf(issuer, oauthtest.Claims{"sub": operator.Subject})); w.Code != http.StatusNotFound {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestAnIssuerThatIsDownStopsNothingElse(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	issuer.Down.Store(true)
	f.open()
	w := request(f.host.Handler(), "GET /v1/runs", nil, bearerOf(issuer, nil))
	if w.Code != http.StatusServiceUnavailable || w.Header().Get("WWW-Authenticate") != "" || w.Header().Get("Retry-After") == "" {
		t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
	}
	if w := request(f.host.Handler(), "GET /v1/runs", nil); w.Code != http.StatusOK {
		t.Errorf("the config's token got %d %s", w.Code, w.Body)
	}
}

func TestAnIssuersTokenIsKeptNowhere(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	var written bytes.Buffer
	f.opts.Logger = slog.New(slog.NewTextHandler(&written, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.agent("echo", func(a *config.Agent) { a.MaskShapes = new(false) })
	f.open()
	header := bearerOf(issuer, nil)
	_, token, _ := strings.Cut(header, "Bearer ")
	for _, tc := range []struct {
		query, task string
		status      int
	}{
		{"", "hello", 201}, {"", "remember " + token, 400}, {"&access_token=" + token, "hello", 400},
		{"", strings.ReplaceAll(token, ".", `\u002e`), 400}, {"", base64.StdEncoding.EncodeToString([]byte("Bearer " + token)), 400},
	} {
		w := request(f.host.Handler(), "POST /v1/runs?wait=1m"+tc.query, strings.NewReader(`{"agent":"echo","task":"`+tc.task+`"}`), header)
		if w.Code != tc.status || strings.Contains(w.Body.String(), token) {
			t.Errorf("got %d %s, want %d", w.Code, w.Body, tc.status)
		}
	}
	f.close()
	err := filepath.WalkDir(f.cfg.DataDir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			var contents []byte
			contents, err = os.ReadFile(path)
			written.Write(contents)
		}
		return err
	})
	if err != nil || strings.Contains(written.String(), token[strings.LastIndex(token, "."):]) {
		t.Errorf("the token is in the log or the data directory, or else: %v", err)
	}
}

// submitAndWait returns once the model has the run, or the request has been answered without that.
func submitAndWait(f *fixture, task, bearer string) (reply chan *httptest.ResponseRecorder, admitted bool) {
	reply = make(chan *httptest.ResponseRecorder, 1)
	go func() {
		body := strings.NewReader(`{"agent":"helper","confirm_writes":true,"task":"` + task + `"}`)
		reply <- request(f.host.Handler(), "POST /v1/runs?wait=10m", body, bearer)
	}()
	select {
	case <-f.arrived:
		return reply, true
	case w := <-reply:
		if w.Code != http.StatusUnauthorized {
			f.t.Fatalf("got %d %s", w.Code, w.Body)
		}
		return nil, false
	}
}

func withheldRun(t *testing.T, w *httptest.ResponseRecorder) (run api.Run) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &run); err != nil || !run.Withheld || run.Output != "" {
		t.Fatalf("got %d %s", w.Code, w.Body)
	}
	return run
}

func TestATokenThatExpiresDuringAWaitGetsNoOutput(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	f.open()
	release := f.hold(modelPath)
	// On a busy machine, a token may expire before it has let anything in.
	for life := time.Second; ; life *= 2 {
		expiry := time.Now().Add(life).Truncate(time.Second)
		bearer := bearerOf(issuer, oauthtest.Claims{"exp": expiry.Unix()})
		reply, admitted := submitAndWait(f, "charge", bearer)
		if !admitted {
			continue
		}
		time.Sleep(time.Until(expiry))
		release()
		// The run itself goes on, and the user's next token collects it.
		w := request(f.host.Handler(), "GET /v1/runs/"+withheldRun(t, <-reply).ID, nil, bearerOf(issuer, nil))
		if !strings.Contains(w.Body.String(), toolResult) {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
		return
	}
}

func TestAWithdrawnIssuersRunsPause(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	ops, trusted := f.open(), f.cfg
	reload := func(oauth *config.OAuth) {
		t.Helper()
		cfg := trusted
		if cfg.OAuth, cfg.Apps = oauth, nil; f.host.Reload(t.Context(), cfg) != nil {
			t.Fatalf("cannot reload with %+v", oauth)
		}
	}
	release := f.hold(modelPath)
	reply, admitted := submitAndWait(f, "charge", bearerOf(issuer, nil))
	if !admitted {
		t.Fatal("the token was refused")
	}
	reload(nil)
	release()
	id := withheldRun(t, <-reply).ID
	for _, oauth := range []*config.OAuth{nil, {Issuer: issuer.URL + "/other", Tenant: "acme"}, {Issuer: issuer.URL, Tenant: "other"}} {
		reload(oauth)
		if _, err := ops.Resume(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		if run := f.wait(ops, id, api.Paused); !strings.Contains(run.Note, issuer.URL) || len(f.got(toolPath)) > 0 {
			t.Fatalf("with %+v the note is %q, after %d tool calls", oauth, run.Note, len(f.got(toolPath)))
		}
	}
	reload(trusted.OAuth)
	if _, err := ops.Resume(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	f.wait(ops, id, api.Succeeded)
}

func TestAGrantThatEndsDuringARequestIsChallenged(t *testing.T) {
	f, issuer := newOAuthFixture(t)
	f.open()
	// The body is read after the token has been checked.
	body := readerFunc(func(p []byte) (int, error) {
		f.cfg.OAuth = &config.OAuth{Issuer: issuer.URL, Scopes: []string{"more"}}
		return copy(p, `{"agent":"echo","task":"hello"}`), cmp.Or(f.host.Reload(t.Context(), f.cfg), io.EOF)
	})
	w := request(f.host.Handler(), "POST /v1/runs", body, bearerOf(issuer, nil))
	if w.Code != http.StatusUnauthorized || !strings.HasSuffix(w.Header().Get("WWW-Authenticate"), `scope="more", error="invalid_token"`) {
		t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
	}
}
