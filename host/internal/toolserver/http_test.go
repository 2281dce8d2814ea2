package toolserver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/internal/effect"
)

const aCall = `"tools/call"`

func TestHeadersAndCapabilities(t *testing.T) {
	each(t, httpKinds, func(t *testing.T, r *rig) {
		r.opts.Credential = "the-credential"
		header, want := "Authorization", "Bearer the-credential"
		if r.kind == "http-json" {
			r.opts.CredentialHeader, header, want = "X-Key", "X-Key", "the-credential"
		}
		r.start()
		once := toolCall("{}")
		once.Once = true
		r.expect(r.Call(t.Context(), "echo", once), result, "{}")
		r.Close(t.Context())
		from := r.received(aCall)[0].from
		for _, req := range r.received("") {
			isCall := strings.Contains(req.body, aCall)
			if req.header.Get(header) != want || isCall != (req.header.Get("Idempotency-Key") == "key-1") || isCall != (req.from == from) {
				t.Errorf("wrong credential, key or connection: %+v", req)
			}
			for _, capability := range []string{"roots", "sampling", "elicitation"} {
				if strings.Contains(req.body, capability) {
					t.Errorf("%s is offered in %s", capability, req.body)
				}
			}
		}
	})
}

func TestStatusesAreJudgedAndHarmNoOtherCall(t *testing.T) {
	each(t, httpKinds, func(t *testing.T, r *rig) {
		var followed atomic.Bool
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
		defer elsewhere.Close()
		r.start()
		other := r.waiting()
		cases := []struct {
			status  int
			inDoubt bool
			want    effect.ToolOutcome
		}{
			{500, false, lost}, {501, false, lost}, {503, false, lost}, {307, false, refused}, {302, false, refused},
			{400, true, refused}, {401, false, refused}, {429, false, refused}, {429, true, lost}, {409, true, lost},
		}
		for _, c := range cases {
			r.answer(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", elsewhere.URL)
				http.Error(w, "about "+secret, c.status)
			})
			call := toolCall("{}")
			call.InDoubt = c.inDoubt
			r.expect(r.Call(t.Context(), "echo", call), c.want, effect.WithStatus(c.status, "about [REDACTED]"))
		}
		r.add("go", "")
		r.expect(<-other, result, "waited")
		if n := len(r.received(aCall)); n != len(cases)+1 || followed.Load() {
			t.Errorf("%d calls were sent, want %d; a redirect was followed: %t", n, len(cases)+1, followed.Load())
		}
	})
}

func TestABrokenAnswerIsLostAndNotResent(t *testing.T) {
	each(t, httpKinds, func(t *testing.T, r *rig) {
		r.start()
		answers := []string{"", "application/json", "text/event-stream"}
		for _, contentType := range answers {
			r.answer(func(w http.ResponseWriter, _ *http.Request) {
				if contentType != "" {
					w.Header().Set("Content-Type", contentType)
					_ = http.NewResponseController(w).Flush()
				}
				panic(http.ErrAbortHandler)
			})
			r.expect(r.call("echo", "{}"), lost, "")
		}
		if n := len(r.received(aCall)); n != len(answers) {
			t.Errorf("%d calls were sent, want %d", n, len(answers))
		}
		r.answer(nil)
		r.expect(r.call("echo", "{}"), result, "{}")
	})
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	each(t, []string{"http", "http-legacy"}, func(_ *testing.T, r *rig) {
		r.start()
		for _, contentType := range []string{"application/json", "text/event-stream"} {
			r.answer(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				_, err := io.WriteString(w, "data: ")
				for piece := bytes.Repeat([]byte("x"), 1<<16); err == nil; {
					_, err = w.Write(piece)
				}
			})
			r.expect(r.call("echo", "{}"), refused, "limits.tool_result")
		}
	})
}

func TestAnAnswerIsResumedWithoutResending(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http-legacy")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Last-Event-ID") != "first" {
			r.ServeHTTP(w, req)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":{"structuredContent":{"late":1}}}`+"\n\n",
			gjson.Get(r.received(aCall)[0].body, "id").Raw)
	}))
	t.Cleanup(web.Close)
	r.opts.URL = web.URL
	r.start()
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "id: first\nretry: 1\ndata:\n\n")
	})
	r.expect(r.call("echo", "{}"), result, `{"late":1}`)
	if n := len(r.received(aCall)); n != 1 {
		t.Errorf("%d calls were sent, want 1", n)
	}
}

func TestARedeployedServerIsListedAgain(t *testing.T) {
	each(t, httpKinds, func(_ *testing.T, r *rig) {
		r.start()
		r.add("reshaped", "")
		r.redeploy()
		r.web.CloseClientConnections()
		r.until("the list changes", func() bool { return r.changes.Load() > 0 && !r.offers("fleeting") })
		// Any other call may be lost on one of the connections that were just cut.
		grow := toolCall(`{"text":"extra"}`)
		grow.Once = true
		r.expect(r.Call(r.t.Context(), "grow", grow), result, "")
		r.until("change notices flow again", func() bool { return r.offers("extra") })
	})
}

func TestAForgottenSessionRefusesOneCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http-legacy")
	r.start()
	r.answer(http.NotFound)
	r.expect(r.call("echo", "{}"), refused, "no longer knows the session")
	doubted := toolCall("{}")
	doubted.InDoubt = true
	r.expect(r.Call(t.Context(), "echo", doubted), lost, "no longer knows the session")
	r.answer(nil)
	r.expect(r.call("echo", "{}"), result, "{}")
	if n := len(r.received(`"initialize"`)); n != 3 {
		t.Errorf("%d sessions were opened, want 3", n)
	}
}

func TestAnUnreachableServerIsNotSentTo(t *testing.T) {
	each(t, httpKinds, func(t *testing.T, r *rig) {
		r.startQuick()
		r.web.Listener.Close()
		once := toolCall("{}")
		once.Once = true
		r.expect(r.Call(t.Context(), "echo", once), notSent, "could not connect")
	})
}

func TestAFailedConnectionIsExplained(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/moved":
			http.Redirect(w, req, "/here", http.StatusTemporaryRedirect)
		case "/here":
			followed.Store(true)
		default:
			http.Error(w, req.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	}))
	defer web.Close()
	for url, want := range map[string]string{
		web.URL + "/moved":       "HTTP 307 Temporary Redirect; check its url",
		web.URL + "/?key=hidden": "HTTP 401 Unauthorized; check its url and secret",
		"hidden":                 "url must be an http://",
	} {
		s := Start(t.Context(), Options{URL: url, Credential: "hidden-credential"})
		if _, err := s.Tools(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s gave %v, want %q", url, err, want)
		}
		s.Close(t.Context())
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestAStreamThatNeverOpensHoldsUpNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "http-legacy")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			r.ServeHTTP(w, req)
			return
		}
		<-req.Context().Done()
	}))
	defer web.Close()
	r.opts.URL, r.opts.Timeout = web.URL, 300*time.Millisecond
	r.start()
	if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.Close(ended)
	<-r.done
}
