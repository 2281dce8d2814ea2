package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/metrics"
	"github.com/holdfast/holdfast/host/internal/share"
)

// These tests run net/http over pipes, on a simulated clock, with the default limits.

var limits = config.Default().Limits

type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	p <- theirs
	return ours, nil
}

// send writes the start of a request, and leaves the connection to the caller.
func (p pipes) send(t *testing.T, head string) net.Conn {
	conn, _ := p.dial(t.Context(), "", "")
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, head)
	return conn
}

func (p pipes) client(t *testing.T, http2 bool) *http.Client {
	transport := &http.Transport{DialContext: p.dial, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func observed(room int64, route func(http.ResponseWriter, *http.Request) error) http.Handler {
	s := &server{Options: Options{Limits: limits, Logger: slog.New(slog.DiscardHandler), Metrics: metrics.New(), Bodies: share.New(room)}}
	return s.observe(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		exchangeOf(r).tenant = r.Header.Get("Tenant")
		if refusal, ok := errors.AsType[*api.Error](route(w, r)); ok {
			writeProblem(w, r, refusal)
		}
	}))
}

func listen(t *testing.T, handler http.Handler) pipes {
	p, web := make(pipes), &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	go web.Serve(p) //nolint:errcheck // it ends with the test
	t.Cleanup(func() {
		web.Close()
		time.Sleep(time.Minute) // net/http lingers over a connection that it closes
	})
	return p
}

func replyOn(t *testing.T, conn net.Conn) string {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.Status + " " + string(body)
}

func post(length int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n", length)
}

func TestABodyThatTricklesIsCutOff(t *testing.T) {
	for _, first := range []int{0, 2 * smallBody} {
		synctest.Test(t, func(t *testing.T) {
			p := listen(t, observed(1<<20, func(_ http.ResponseWriter, r *http.Request) error {
				_, err := readBody(r)
				return err
			}))
			conn := p.send(t, post(first+100)+strings.Repeat("x", first))
			go func() {
				for err := error(nil); err == nil; _, err = conn.Write([]byte("x")) {
					time.Sleep(7 * time.Second)
				}
			}()
			if reply := replyOn(t, conn); !strings.HasPrefix(reply, "400") || !strings.Contains(reply, "limits.client_body") {
				t.Errorf("after %d bytes at once, got %s", first, reply)
			}
		})
	}
}

func TestARefusedClientCannotKeepItsConnectionByOwingABody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := listen(t, observed(1, func(http.ResponseWriter, *http.Request) error { return api.Errorf(api.CodeUnauthenticated, "no") }))
		if _, err := io.ReadAll(p.send(t, post(100))); err != nil {
			t.Error(err)
		}
	})
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	for name, write := range map[string]func(http.ResponseWriter) error{
		"a large reply": func(w http.ResponseWriter) error { _, err := w.Write(make([]byte, 1<<20)); return err },
		"a stream":      func(w http.ResponseWriter) error { return http.NewResponseController(w).Flush() },
	} {
		synctest.Test(t, func(t *testing.T) {
			ended := make(chan error, 1)
			p := listen(t, observed(1, func(w http.ResponseWriter, _ *http.Request) error { ended <- write(w); return nil }))
			p.send(t, post(0))
			if err := <-ended; !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s ended with %v", name, err)
			}
		})
	}
	// This one is sent only after the handler has returned.
	synctest.Test(t, func(t *testing.T) {
		p := listen(t, observed(1, func(w http.ResponseWriter, _ *http.Request) error { fmt.Fprint(w, "short"); return nil }))
		conn := p.send(t, post(0))
		time.Sleep(time.Hour)
		if got, _ := io.ReadAll(io.LimitReader(conn, 10)); len(got) > 0 {
			t.Errorf("a short reply was still waiting: %q", got)
		}
	})
}

func TestWaitsQuietStreamsAndSteadyReadersAreLeftAlone(t *testing.T) {
	const size = 8 << 20
	route := func(w http.ResponseWriter, r *http.Request) error {
		if _, err := readBody(r); err != nil {
			return err
		}
		for range 2 {
			select {
			case <-time.After(time.Hour):
			case <-r.Context().Done():
				return nil
			}
			if _, err := w.Write(make([]byte, size/2)); err != nil || http.NewResponseController(w).Flush() != nil {
				return nil
			}
		}
		return nil
	}
	for _, tc := range []struct {
		name, body      string
		http2, buffered bool
	}{
		{name: "no body"},
		{name: "a body", body: "{}"},
		{name: "a large body", body: strings.Repeat("x", 4*smallBody)},
		{name: "HTTP/2", body: "{}", http2: true},
		{name: "a body that an embedder has read", body: "{}", buffered: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := observed(1<<20, route)
			p := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if tc.buffered {
					body, _ := io.ReadAll(r.Body)
					r.Body = io.NopCloser(strings.NewReader(string(body)))
				}
				handler.ServeHTTP(w, r)
			}))
			resp, err := p.client(t, tc.http2).Post("http://h/", "", strings.NewReader(tc.body))
			if err != nil {
				t.Fatalf("%s: %v", tc.name, err)
			}
			defer resp.Body.Close()
			for got := 0; got < size; got += piece {
				time.Sleep(time.Duration(limits.ClientRead) / 3)
				if _, err := io.CopyN(io.Discard, resp.Body, piece); err != nil {
					t.Fatalf("%s: after %d bytes: %v", tc.name, got, err)
				}
			}
		})
	}
}

func TestLargeBodiesWaitForRoomAndHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const large = 100 << 10
		read, proceed := make(chan string, 10), make(chan struct{})
		p := listen(t, observed(2*large, func(_ http.ResponseWriter, r *http.Request) error {
			_, err := readBody(r)
			read <- fmt.Sprint(r.URL.Path, " ", err)
			<-proceed
			return err
		}))
		client := p.client(t, false)
		send := func(tenant, path string, size int) {
			req, _ := http.NewRequest(http.MethodPost, "http://h"+path, strings.NewReader(strings.Repeat("x", size)))
			req.Header.Set("Tenant", tenant)
			go func() {
				if resp, err := client.Do(req); err == nil {
					resp.Body.Close()
				}
			}()
			synctest.Wait()
		}
		send("a", "/first", large)
		send("a", "/second", large)
		send("a", "/small", smallBody)
		send("b", "/other", large)
		// Far longer than a client has for its body.
		time.Sleep(time.Hour)
		read <- "room"
		close(proceed)
		for _, want := range []string{"/first <nil>", "/small <nil>", "/other <nil>", "room", "/second <nil>"} {
			if got := <-read; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		synctest.Wait()
	})
}

func TestRetryAfterIsAddedWhoeverWritesTheStatus(t *testing.T) {
	for _, tc := range []struct {
		status    int
		own, want string
	}{{429, "", "1"}, {503, "", "1"}, {429, "30", "30"}, {500, "", ""}} {
		w := httptest.NewRecorder()
		observed(1, func(w http.ResponseWriter, _ *http.Request) error {
			if tc.own != "" {
				w.Header().Set("Retry-After", tc.own)
			}
			w.WriteHeader(tc.status)
			return nil
		}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		if got := w.Header().Get("Retry-After"); got != tc.want {
			t.Errorf("a %d has Retry-After %q, want %q", tc.status, got, tc.want)
		}
	}
}
