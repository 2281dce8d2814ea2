package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
)

// hangsUpOnSecond reads its second request and closes the connection unanswered.
func hangsUpOnSecond(t *testing.T) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	return serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	}).URL, requests
}

// This shows that the server of TestNothingIsResent does provoke a resend.
func TestPlainNetHTTPResends(t *testing.T) {
	url, requests := hangsUpOnSecond(t)
	transport := new(http.Transport)
	defer transport.CloseIdleConnections()
	for range 2 {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("{}"))
		req.Header.Set("Idempotency-Key", "k")
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	if n := requests.Load(); n != 3 {
		t.Errorf("the server saw %d requests", n)
	}
}

func TestNothingIsResent(t *testing.T) {
	key := []abi.Header{{Name: "Idempotency-Key", Value: "k"}}
	plugin := func(r abi.HTTPRequest) func(*Endpoint) error {
		return func(e *Endpoint) error { _, _, err := fetch(t, e, r); return err }
	}
	for name, attempt := range map[string]func(*Endpoint) error{
		"tool":          func(e *Endpoint) error { _, _, err := e.Post(t.Context(), Post{Key: "k", JSON: "{}"}); return err },
		"GET":           plugin(abi.HTTPRequest{Method: "GET"}),
		"GET with body": plugin(abi.HTTPRequest{Method: "GET", Body: []byte("x")}),
		"keyed POST":    plugin(abi.HTTPRequest{Method: "POST", Headers: key, Body: []byte("x")}),
		"empty POST":    plugin(abi.HTTPRequest{Method: "POST", Headers: key}),
	} {
		url, requests := hangsUpOnSecond(t)
		e := endpoint(t, url, "", "")
		if err := attempt(e); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if err := attempt(e); err == nil || errors.Is(err, ErrNotSent) || requests.Load() != 2 {
			t.Errorf("%s: %v, after %d requests", name, err, requests.Load())
		}
	}
}

func TestNotSent(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was sent") }))
	defer untrusted.Close()
	live := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("it was sent") })
	gone := serve(t, nil)
	gone.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for url, ctx := range map[string]context.Context{gone.URL: t.Context(), untrusted.URL: t.Context(), live.URL: ended} {
		if _, _, err := endpoint(t, url, "", "").Post(ctx, Post{JSON: "{}"}); !errors.Is(err, ErrNotSent) {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestOnlyFreshPostsAvoidIdleConnections(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto+" "+r.RemoteAddr)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	e := endpoint(t, server.URL, "", "")
	for _, rt := range []http.RoundTripper{e.client.pooled, e.client.fresh} {
		rt.(*http.Transport).TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	}
	var seen []string
	for _, fresh := range []bool{false, true, true, false} {
		_, body, err := e.Post(t.Context(), Post{JSON: "{}", Fresh: fresh, MaxBody: 100})
		if err != nil {
			t.Fatal(err)
		}
		seen = append(seen, string(body))
	}
	if seen[0] != seen[3] || seen[1] == seen[2] || !strings.HasPrefix(seen[0], "HTTP/2") || !strings.HasPrefix(seen[1], "HTTP/1") {
		t.Errorf("connections: %q", seen)
	}
}

func TestErrorBodiesComeWhole(t *testing.T) {
	const body = "data: a\n\ndata: b\n\n"
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, body)
	})
	_, got, err := fetch(t, endpoint(t, server.URL, "", ""), abi.HTTPRequest{Method: "GET", Framing: abi.FrameSSE})
	if err != nil || len(got) != 1 || got[0] != body {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBrokenBodyLosesOnlyItsLastEvent(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "data: a\n\ndata: b\n")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	_, got, err := fetch(t, endpoint(t, server.URL, "", ""), abi.HTTPRequest{Method: "GET", Framing: abi.FrameSSE})
	if err == nil || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReleaseSavesTheConnection(t *testing.T) {
	proceed := make(chan struct{}, 1)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Peer", r.RemoteAddr)
		w.(http.Flusher).Flush()
		<-proceed
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	e := endpoint(t, server.URL, "", "")
	peers := map[abi.Header]bool{}
	for range 3 {
		req, _ := e.Prepare(&abi.HTTPRequest{Method: "POST", Body: []byte("x")})
		ctx, cancel := context.WithCancel(t.Context())
		resp, err := req.Send(ctx, 100)
		if err != nil {
			t.Fatal(err)
		}
		peers[resp.Head.Headers[len(resp.Head.Headers)-1]] = true
		resp.Release()
		cancel()
		proceed <- struct{}{}
		<-resp.flight.ctx.Done()
	}
	if len(peers) != 1 {
		t.Errorf("connections: %v", peers)
	}
}

// A pipe is a transport whose one response's body is written by the test.
type pipe struct{ *io.PipeReader }

func (p pipe) RoundTrip(r *http.Request) (*http.Response, error) {
	context.AfterFunc(r.Context(), func() { p.Close() })
	return &http.Response{StatusCode: http.StatusOK, Body: p}, nil
}

func overPipe(t *testing.T) (*Client, *Response, *io.PipeWriter) {
	r, w := io.Pipe()
	client := NewClientOver(pipe{r})
	e, _ := client.Endpoint("http://127.0.0.1", "", "", time.Minute)
	resp, err := send(t, e, abi.HTTPRequest{Method: "GET", Framing: abi.FrameSSE})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(resp.Close)
	return client, resp, w
}

func TestReadAheadIsBoundedAndIsNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, resp, w := overPipe(t)
		go fmt.Fprint(w, strings.Repeat("data: x\n\n", maxBacklog))
		time.Sleep(time.Hour)
		batch, err := resp.Next()
		if err != nil || batch.Bytes < maxBacklog || batch.Bytes > maxBacklog+maxReadSize || len(batch.Frames) != int(batch.Bytes/9) {
			t.Errorf("%d frames in %d bytes, %v", len(batch.Frames), batch.Bytes, err)
		}
		if _, err := resp.Next(); err != nil {
			t.Error(err)
		}
	})
}

func TestTimeoutIsForSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, resp, w := overPipe(t)
		for range 5 {
			time.Sleep(59 * time.Second)
			fmt.Fprint(w, ": alive\n")
			if _, err := resp.Next(); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := resp.Next(); err == nil || !strings.Contains(err.Error(), "timeout of 1m0s") {
			t.Error(err)
		}
	})
}

func TestOpenResponsesEnd(t *testing.T) {
	for name, end := range map[string]func(*Client, *Response){
		"Close":        func(_ *Client, r *Response) { r.Close() },
		"Release":      func(_ *Client, r *Response) { r.Release(); time.Sleep(drainTime) },
		"Client.Close": func(c *Client, _ *Response) { c.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			client, resp, w := overPipe(t)
			end(client, resp)
			synctest.Wait()
			if _, err := io.WriteString(w, "x"); err == nil {
				t.Errorf("%s left the body open", name)
			}
		})
	}
}
