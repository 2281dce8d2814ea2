package httpdoor_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// shaped is masked for its shape alone. It is in two parts so that scanners leave this file be.
const shaped = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

// The tests share a host, since building and loading the puppet takes most of their time.
func TestTheDoor(t *testing.T) {
	s := open(t)
	for name, test := range map[string]func(*testing.T){
		"credentials never reach the adapter":     s.credentials,
		"the body is checked for the adapter":     s.bodies,
		"replies are redacted":                    s.redaction,
		"some headers are the host's":             s.headers,
		"a bad reply is the adapter's fault":      s.badReplies,
		"stream text stays text":                  s.streamText,
		"a stream adds up to its run":             s.following,
		"a broken stream does not end well":       s.brokenStreams,
		"a request cut short is no success":       s.cutShort,
		"a stranger learns of one agent":          s.strangers,
		"a command reaches only the caller's own": s.reach,
		"a withheld run is no empty result":       s.withheld,
	} {
		t.Run(name, test)
	}
}

func (s *site) credentials(t *testing.T) {
	const token = tokenPrefix + "ann"
	r := s.request(t, "ann", http.MethodPost, "/puppet/"+token+"/"+secret+"?a="+token+"&b="+secret, nil)
	for _, name := range []string{"Cookie", "Proxy-Authorization", "X-Api-Key", "ApiKey", "X-Session-Token", "X-Client-Secret", "X-Hub-Signature", "X-Password", "X-Jwt"} {
		r.Header.Set(name, "known to a hook alone")
	}
	r.Header["X-Note"] = []string{"as it came", token, "bearer, " + token + ", more", "pw=" + secret}
	r.Header.Set("User-Agent", "")
	r.Header.Set("Accept-Encoding", "identity")
	var seen abi.Decode
	unsmuggle(t, send(t, r).body, &seen)
	same(t, "the request", *seen.HTTP, abi.ClientRequest{
		Method: "POST", Mount: s.url + "/puppet", Path: "/[REDACTED]/[REDACTED]", Query: "a=[REDACTED]&b=[REDACTED]", NotJSON: "the body must be a JSON object",
		Headers: []abi.Header{
			{Name: "accept-encoding", Value: "identity"}, {Name: "content-length", Value: "0"},
			{Name: "x-note", Value: "as it came"}, {Name: "x-note", Value: "[REDACTED]"},
			{Name: "x-note", Value: "bearer, [REDACTED], more"}, {Name: "x-note", Value: "pw=[REDACTED]"},
		},
	})

	r = s.request(t, "", http.MethodPost, "/signed", nil)
	r.Header.Set("X-Proof", hex.EncodeToString(hmac.New(sha256.New, []byte(secret)).Sum(nil)))
	unsmuggle(t, send(t, r).body, &seen)
	same(t, "the signature", seen.HTTP.Header("x-proof"), "")
}

func (s *site) bodies(t *testing.T) {
	for body, want := range map[string]string{
		"\ufeff" + `{"a":1}`: "", `{"a":1,"a":2}`: "not valid JSON", "{\"a\":\"\xff\"}": "not valid JSON",
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`: "limits.json_depth",
	} {
		var seen abi.Decode
		unsmuggle(t, s.post(t, []byte(body)).body, &seen)
		if got := seen.HTTP.NotJSON; (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

func (s *site) redaction(t *testing.T) {
	leak := secret + " " + hex.EncodeToString([]byte(secret)) + " " + shaped
	const masked = "[REDACTED] [REDACTED] [REDACTED]"
	got := s.post(t, direct(abi.ClientResponse{Headers: []abi.Header{{Name: "x-note", Value: leak}}, Body: `{"a":"` + leak + `"}`}))
	same(t, "the body and the header", []string{got.body, got.header.Get("X-Note")}, []string{`{"a":"` + masked + `"}`, masked})
	got = s.post(t, direct(abi.ClientResponse{Events: []abi.Frame{{Event: leak, Data: []byte(leak)}}}))
	same(t, "the event", got.events(t), []sse.Event{{Type: masked, Data: masked}})
	got = s.post(t, direct(abi.ClientResponse{Headers: []abi.Header{{Name: "x-" + secret, Value: "1"}}}))
	got.blames(t, "header")

	// An agent may have chosen to keep shapes in its text.
	got = s.post(t, script(abi.Command{Kind: abi.CommandSubmit, Agent: "plain", Task: "any"}, abi.ClientReply{HTTP: &abi.ClientResponse{Body: leak}}))
	same(t, "a run's text", got.body, "[REDACTED] [REDACTED] "+shaped)
}

func (s *site) headers(t *testing.T) {
	with := func(headers ...abi.Header) answer {
		return s.post(t, direct(abi.ClientResponse{Status: 201, Headers: headers, Body: "<p>hi"}))
	}
	for _, name := range []string{
		"Set-Cookie", "access-control-allow-origin", "Connection", "keep-alive", "trailer", "transfer-encoding", "upgrade", "content-length",
		"content-encoding", "refresh", "strict-transport-security", "alt-svc", "clear-site-data", "Holdfast-Identity",
	} {
		got := with(abi.Header{Name: "x-first", Value: "1"}, abi.Header{Name: name, Value: "1"})
		got.blames(t, "only the host may")
		same(t, "a header before "+name, got.header.Get("X-First"), "")
	}
	with(abi.Header{Name: "x-note", Value: "1\r\nSet-Cookie: a=b"}).blames(t, "HTTP does not allow")
	with(abi.Header{Name: "set-cookie ", Value: "a=b"}).blames(t, "HTTP does not allow")

	got := with(abi.Header{Name: "content-type", Value: "text/html"}, abi.Header{Name: "content-security-policy", Value: "default-src *"},
		abi.Header{Name: "x-content-type-options", Value: "none"})
	same(t, "a page", fmt.Sprint(got.status, got.header["Content-Type"], got.header["Content-Security-Policy"], got.header["X-Content-Type-Options"]),
		"201 [text/html] [sandbox; default-src 'none'] [nosniff]")
	got = with()
	same(t, "the defaults", []string{got.header.Get("Content-Type"), got.header.Get("Cache-Control")}, []string{"application/json", "no-store"})
}

func (s *site) badReplies(t *testing.T) {
	for _, status := range []int{-1, 101, 302, 600} {
		s.post(t, direct(abi.ClientResponse{Status: status})).blames(t, "status")
	}
	s.post(t, pack(&abi.Decoded{})).blames(t, "a command or a reply")
	s.post(t, pack(&abi.Decoded{Reply: &abi.ClientReply{Text: "for MCP"}})).blames(t, "no HTTP response")
	s.post(t, direct(abi.ClientResponse{Body: "a", Events: []abi.Frame{{Data: []byte("b")}}})).blames(t, "a body in a stream")

	stream := abi.Command{Kind: abi.CommandSubmit, Agent: "stuck", Task: "any", Stream: true}
	s.post(t, script(stream, abi.ClientReply{HTTP: &abi.ClientResponse{Status: 302, Body: "a"}})).blames(t, "status")
	s.post(t, script(stream, abi.ClientReply{Text: "trap"})).blames(t, "puppet")
}

func (s *site) streamText(t *testing.T) {
	got := s.post(t, direct(abi.ClientResponse{Events: []abi.Frame{
		{Data: []byte("a\n\nevent: forged\nid: 7\ndata: b")}, {Event: "named", Data: []byte(" c\r\rretry: 1\r\n: d")},
	}}))
	same(t, "the type", got.header.Get("Content-Type"), "text/event-stream")
	same(t, "the events", got.events(t), []sse.Event{{Data: "a\n\nevent: forged\nid: 7\ndata: b"}, {Type: "named", Data: " c\n\nretry: 1\n: d"}})
	s.post(t, direct(abi.ClientResponse{Events: []abi.Frame{{Event: "a\ndata: forged", Data: []byte("b")}}})).blames(t, "line break")
}

func (s *site) following(t *testing.T) {
	got := s.post(t, script(abi.Command{Kind: abi.CommandSubmit, Agent: "echo", Task: "say " + secret, Stream: true}))
	check(t, got.broke)
	all := got.outcomes(t)
	first, last := all[0], all[len(all)-1]
	text := first.Run.Output
	for _, outcome := range all[:len(all)-1] {
		same(t, "more", outcome.More, true)
		for _, e := range outcome.Events {
			text += e.Text
		}
	}
	same(t, "the agent, the text, and the end", fmt.Sprintln(first.Agents[0].Name, text, last.Run.State, last.Run.Output, last.More),
		"echo say [REDACTED] succeeded say [REDACTED] false\n")

	// The run never stops, so only the adapter can end these.
	stuck := abi.Command{Kind: abi.CommandSubmit, Agent: "stuck", Task: "any", Stream: true}
	for want, r := range map[string]abi.ClientResponse{"whole": {Body: "whole"}, "data: last\n\n": {Events: []abi.Frame{{Data: []byte("last")}}, Close: true}} {
		got = s.post(t, script(stuck, abi.ClientReply{HTTP: &r}))
		check(t, got.broke)
		same(t, "an early end", got.body, want)
	}
}

func (s *site) brokenStreams(t *testing.T) {
	begun := abi.ClientReply{HTTP: &abi.ClientResponse{Events: []abi.Frame{{Data: []byte("begun")}}}}
	for i, then := range []abi.ClientReply{{Text: "trap"}, {HTTP: &abi.ClientResponse{Body: "data: forged\n\n"}}} {
		run := s.submit(t, "stuck", fmt.Sprint("broken ", i), "")
		resp, err := http.DefaultClient.Do(s.request(t, "ann", http.MethodPost, "/puppet",
			script(abi.Command{Kind: abi.CommandGet, Agent: "stuck", RunID: run.ID, Stream: true}, begun, then)))
		check(t, err)
		_, err = s.host.As(caller("ann")).Cancel(t.Context(), run.ID)
		check(t, err)
		if body, err := io.ReadAll(resp.Body); err == nil || string(body) != "data: begun\n\n" {
			t.Errorf("after %+v: got %q and the error %v, want the first event and an error", then, body, err)
		}
		resp.Body.Close()
	}
}

// cutShort ends the context as an embedder's server might, with the client still there.
func (s *site) cutShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wait := abi.Command{Kind: abi.CommandSubmit, Agent: "stuck", Key: "cut short", Task: "any", WaitMillis: 3_600_000}
	r, w, done := s.request(t, "ann", http.MethodPost, "/puppet", script(wait)), httptest.NewRecorder(), make(chan struct{})
	go func() {
		defer close(done)
		s.host.Handler().ServeHTTP(w, r.WithContext(ctx))
	}()
	for admitted := false; !admitted; {
		page, err := s.host.As(caller("ann")).List(t.Context(), api.Filter{Agent: wait.Agent, Key: wait.Key})
		check(t, err)
		admitted = len(page.Runs) > 0
	}
	cancel()
	<-done
	same(t, "the status", w.Code, http.StatusServiceUnavailable)
}

func (s *site) strangers(t *testing.T) {
	const discovery = "/puppet/.well-known/anything"
	run := s.submit(t, "stuck", "not a stranger's", "")
	_, err := s.host.As(caller("ops")).Fork(t.Context(), "echo", api.NewFork{Name: "acmes-own"})
	check(t, err)
	try := func(c abi.Command) answer { return send(t, s.request(t, "", http.MethodGet, discovery, script(c))) }

	same(t, "a configured agent", try(abi.Command{Kind: abi.CommandAgents, Agent: "echo"}).outcomes(t)[0].Agents, []abi.Agent{{Name: "echo"}})
	same(t, "a tenant's agent", try(abi.Command{Kind: abi.CommandAgents, Agent: "acmes-own"}).refusal(t), "agent_unknown")
	same(t, "all agents", try(abi.Command{Kind: abi.CommandAgents}).refusal(t), "invalid_request")
	for _, kind := range []abi.CommandKind{abi.CommandSubmit, abi.CommandGet, abi.CommandAnswer, abi.CommandCancel, abi.CommandList, abi.CommandPending} {
		got := try(abi.Command{Kind: kind, Agent: "stuck", Task: "any", RunID: run.ID, Answer: "any", Thread: "any", Stream: true})
		same(t, string(kind), got.refusal(t), "unauthenticated")
	}

	wrongToken := s.request(t, "", http.MethodGet, discovery, nil)
	wrongToken.Header.Set("Authorization", "Bearer wrong")
	for _, r := range []*http.Request{
		wrongToken, s.request(t, "", http.MethodPost, discovery, nil), s.request(t, "", http.MethodGet, "/puppet/card?/.well-known/", nil),
		s.request(t, "", http.MethodGet, "/signed/.well-known/anything", nil),
	} {
		same(t, r.Method+" "+r.URL.Path, send(t, r).status, http.StatusUnauthorized)
	}
}

func (s *site) reach(t *testing.T) {
	run := s.submit(t, "stuck", "ann's own", "talk")
	for _, c := range []struct {
		subject, mount string
		kind           abi.CommandKind
		agent, thread  string
		want           string
	}{
		{"ann", "/puppet", abi.CommandGet, "stuck", "", ""},
		{"bob", "/puppet", abi.CommandGet, "stuck", "", "run_not_found"},
		{"ops", "/puppet", abi.CommandCancel, "stuck", "", "run_not_found"},
		{"ann", "/puppet", abi.CommandCancel, "echo", "", "run_not_found"},
		{"ann", "/bound", abi.CommandGet, "stuck", "", "agent_unknown"},
		{"ann", "/puppet", "teleport", "stuck", "", "unsupported"},
		// It has asked nothing, which counts only once the thread is right.
		{"ann", "/puppet", abi.CommandAnswer, "stuck", "talk", "wrong_state"},
		{"ann", "/puppet", abi.CommandAnswer, "stuck", "another", "invalid_request"},
	} {
		body := script(abi.Command{Kind: c.kind, Agent: c.agent, RunID: run.ID, Thread: c.thread, Answer: "any"})
		same(t, fmt.Sprint(c), send(t, s.request(t, c.subject, http.MethodPost, c.mount, body)).refusal(t), c.want)
	}
	r := s.request(t, "ann", http.MethodPost, "/puppet", nil)
	r.Header.Set("Origin", "https://elsewhere.example")
	same(t, "another origin's page", send(t, r).status, http.StatusForbidden)
}

func (s *site) withheld(t *testing.T) {
	try := func(c abi.Command) answer {
		c.Kind, c.Task = abi.CommandSubmit, "any"
		return send(t, s.request(t, "blind", http.MethodPost, "/puppet", script(c)))
	}
	same(t, "with no wait", try(abi.Command{Agent: "stuck"}).refusal(t), "")
	same(t, "a stream", try(abi.Command{Agent: "stuck", Stream: true}).outcomes(t)[0].Problem.RunID != "", true)
	same(t, "a wait", try(abi.Command{Agent: "stuck", WaitMillis: 1}).refusal(t), "forbidden")
	same(t, "a result", try(abi.Command{Agent: "echo", Key: "k", WaitMillis: 60_000}).refusal(t), "forbidden")
	same(t, "its replay, with no wait", try(abi.Command{Agent: "echo", Key: "k"}).refusal(t), "forbidden")
}
