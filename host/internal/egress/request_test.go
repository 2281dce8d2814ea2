package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/abi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func endpoint(t *testing.T, url, secret, header string) *Endpoint {
	t.Helper()
	client := NewClient()
	t.Cleanup(client.Close)
	e, err := client.Endpoint(url, secret, header, 0)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func send(t *testing.T, e *Endpoint, r abi.HTTPRequest) (*Response, error) {
	t.Helper()
	req, err := e.Prepare(&r)
	if err != nil {
		t.Fatal(err)
	}
	return req.Send(t.Context(), 1<<20)
}

// fetch sends a request and reads all its frames.
func fetch(t *testing.T, e *Endpoint, r abi.HTTPRequest) (status int, frames []string, err error) {
	t.Helper()
	resp, err := send(t, e, r)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Close()
	for err == nil {
		var batch Batch
		batch, err = resp.Next()
		for _, f := range batch.Frames {
			frames = append(frames, string(f.Data))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return resp.Head.Status, frames, err
}

func TestBadEndpoints(t *testing.T) {
	const ok = "http://127.0.0.1/"
	client := NewClient()
	defer client.Close()
	for _, tc := range []struct{ url, secret, header, want string }{
		{url: "localhost:8080/v1", want: "http://"},
		{url: "ftp://127.0.0.1/", want: "http://"},
		{url: "http:///v1", want: "http://"},
		{url: "http://me:hunter2@127.0.0.1:port/", want: "http://"},
		{url: "http://me:hunter2@127.0.0.1/", want: "as a secret"},
		{url: ok + "#x", want: "fragment"},
		{url: ok + "?a=b c", want: "%20"},
		{url: ok, secret: "hunter2\n", want: "line break"},
		{url: ok, header: "X Key", want: "secret_header"},
		{url: ok, header: "Host", want: "secret_header"},
	} {
		_, err := client.Endpoint(tc.url, tc.secret, tc.header, 0)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}

func TestPathsStayUnderTheURL(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	for _, tc := range []struct{ base, path, want string }{
		{"/v1", "/chat", "/v1/chat"},
		{"/v1/", "/chat", "/v1/chat"},
		{"/v1", "chat", "/v1/chat"},
		{"/v1", "", "/v1"},
		{"/v1", "0/x", "/v1/0/x"},
		{"/v1", "?a=../b", "/v1?a=../b"},
		{"/v1?version=1", "/chat?a=b", "/v1/chat?version=1&a=b"},
		{"/a%2Fb", "/c%2Fd/..e", "/a%2Fb/c%2Fd/..e"},
		{"", "@other.invalid/x", "/@other.invalid/x"},
		{"", "/http://other.invalid/x", "/http://other.invalid/x"},
	} {
		e := endpoint(t, server.URL+tc.base, "", "")
		r := abi.HTTPRequest{Method: "GET", Path: tc.path}
		if req, err := e.Prepare(&r); err != nil || "http://"+req.url.Host != server.URL {
			t.Fatalf("%+v: %+v, %v", tc, req, err)
		}
		if _, got, err := fetch(t, e, r); err != nil || got[0] != tc.want {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestRefusedRequests(t *testing.T) {
	e := endpoint(t, "http://127.0.0.1/v1?version=1", "value", "X-Api-Key")
	refused := []abi.HTTPRequest{{}, {Method: "CONNECT"}, {Method: "TRACE"}, {Method: "GET", Framing: "morse"}}
	for _, path := range []string{
		"..", "/../admin", "/a/../../admin", "/%2e%2E/admin", "/.%2e%2fadmin", `/..\admin`, "/..%5Cadmin", "/..;x/admin",
		"/%252e%252e/admin", "/a b", "/a\r\nb", "/a#b", "/%zz", "?version=2", "?%76ersion=2", "?a=1;version=2",
		"//other.invalid/x", "http://other.invalid/x", "HTTPS://other.invalid",
	} {
		refused = append(refused, abi.HTTPRequest{Method: "GET", Path: path})
	}
	for _, name := range []string{
		"Host", "authorization", "X-API-KEY", "x_api_key", "Connection", "Keep-Alive", "TE", "Trailer", "Transfer-Encoding",
		"Upgrade", "Proxy-Authorization", "Content-Length", "Accept-Encoding", "Host ", "a:b", "",
	} {
		refused = append(refused, abi.HTTPRequest{Method: "GET", Headers: []abi.Header{{Name: name, Value: "x"}}})
	}
	refused = append(refused, abi.HTTPRequest{Method: "GET", Headers: []abi.Header{{Name: "a", Value: "x\r\nHost: y"}}})
	for _, r := range refused {
		if _, err := e.Prepare(&r); err == nil {
			t.Errorf("%+v was accepted", r)
		}
	}
}

func TestCredential(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization")+"|"+r.Header.Get("X-Key")+"|"+r.Header.Get("X-Own"))
	})
	for _, tc := range []struct{ secret, header, want string }{
		{"value", "", "Bearer value||own"},
		{"value", "x-key", "|value|own"},
		{"Basic abc", "Authorization", "Basic abc||own"},
		{"", "", "||own"},
	} {
		r := abi.HTTPRequest{Method: "GET", Headers: []abi.Header{{Name: "x-own", Value: "own"}}}
		if _, got, err := fetch(t, endpoint(t, server.URL, tc.secret, tc.header), r); err != nil || got[0] != tc.want {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, status := range []int{301, 302, 303, 307, 308} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.URL, status) })
		e := endpoint(t, server.URL, "value", "X-Key")
		if got, _, err := fetch(t, e, abi.HTTPRequest{Method: "GET"}); got != status || err != nil {
			t.Errorf("Send: %d, %v", got, err)
		}
		if got, _, err := e.Post(t.Context(), Post{JSON: "{}", MaxBody: 100}); got != status || err != nil {
			t.Errorf("Post: %d, %v", got, err)
		}
	}
}
