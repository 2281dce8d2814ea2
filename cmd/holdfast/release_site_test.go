package main

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

// These stand in a recorded config for servers that get a new port each time.
const (
	modelURL   = "http://model.invalid"
	shouterURL = "http://shouter.invalid"
)

// A site is a workspace whose data is recorded, or was by an earlier release, and the servers around it.
type site struct {
	*workspace
	model  *upstream
	places *strings.Replacer
	server *process
	url    string
}

func newSite(t *testing.T) *site {
	s := new(site)
	s.model, s.workspace = newUpstream(t)
	model := regexp.MustCompile(`http://[\d.:]+`).FindString(s.read(defaultConfigFile))
	s.places = strings.NewReplacer(modelURL, model, shouterURL, newShouter(t))
	s.env = []string{"STAYS=" + tokenOf("stays"), "LEAVES=" + tokenOf("leaves"), "HOLDFAST_TOKEN=" + tokenOf("stays")}
	return s
}

func tokenOf(tenant string) string { return "the-token-of-the-tenant-that-" + tenant }

func (s *site) configure(text string) { s.write(defaultConfigFile, s.places.Replace(text)) }

func (s *site) open() {
	s.t.Helper()
	s.server, s.url = s.serve()
}

// An exchange is a request over HTTP, and what came of it.
type exchange struct {
	// Tenant is "stays" if it is empty.
	Tenant string `json:",omitempty"`
	Route  string
	Key    string `json:",omitempty"`
	Body   string `json:",omitempty"`
	Status int
	Reply  json.RawMessage
}

// send returns the exchange with the server's status and reply.
func (s *site) send(e exchange) exchange {
	s.t.Helper()
	method, path, _ := strings.Cut(e.Route, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(e.Body))
	must(s.t, err)
	req.Header.Set("Authorization", "Bearer "+tokenOf(cmp.Or(e.Tenant, "stays")))
	if e.Key != "" {
		req.Header.Set("Idempotency-Key", e.Key)
	}
	resp, err := http.DefaultClient.Do(req)
	must(s.t, err)
	defer resp.Body.Close()
	e.Status = resp.StatusCode
	e.Reply, err = io.ReadAll(resp.Body)
	must(s.t, err)
	return e
}

// do returns the reply to a request that must succeed.
func (s *site) do(e exchange) string {
	s.t.Helper()
	if e = s.send(e); e.Status >= http.StatusBadRequest {
		s.t.Fatalf("%s: %s\n%s", e.Route, e.Reply, &s.server.stderr)
	}
	return string(e.Reply)
}

// submission is the request for a run, which does not wait for it.
func (s *site) submission(key string, sub api.Submission) exchange {
	body, err := json.Marshal(sub)
	must(s.t, err)
	return exchange{Route: "POST /v1/runs", Key: key, Body: string(body)}
}

func (s *site) submit(key string, sub api.Submission) (id string) {
	s.t.Helper()
	return decode[api.Run](s.t, s.do(s.submission(key, sub))).ID
}

// stops waits for a run to stop, which it must in the given state.
func (s *site) stops(id string, state api.State) api.Run {
	s.t.Helper()
	run := decode[api.Run](s.t, s.do(exchange{Route: "GET /v1/runs/" + id + "?wait=" + testPatience.String()}))
	if run.State != state {
		s.t.Fatalf("want a run that is %s, and got %+v, %v", state, run, run.Error)
	}
	return run
}

func (s *site) sync() *process {
	return s.start("sync", "claude", "--dir", ".", "--url", s.url)
}
