package sdkcheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tmaxmax/go-sse"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
)

const key = "key-for-loopback"

// A server answers every request with its script, and remembers the last one.
type server struct {
	*httptest.Server

	mu     sync.Mutex
	script string
	last   received
}

type received struct {
	method, path string
	header       http.Header
	body         []byte
}

func newServer(t *testing.T) *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.last = received{r.Method, r.URL.Path, r.Header, body}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, s.script)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) play(script string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

func (s *server) got() received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// ask makes a plugin's first attempt at a turn, and returns its decision.
func (s *server) ask(c *pt.Call, base string, turn abi.Turn) abi.Action {
	request := c.Start(turn)
	req, err := http.NewRequest(request.Method, s.URL+base+request.Path, bytes.NewReader(request.Body))
	check(c.T, err)
	req.Header.Set("Authorization", "Bearer "+key) // as the host does by default
	for _, h := range request.Headers {
		req.Header.Set(h.Name, h.Value)
	}
	resp, err := s.Client().Do(req)
	check(c.T, err)
	defer resp.Body.Close()
	var frames []abi.Frame
	for event, err := range sse.Read(resp.Body, nil) {
		check(c.T, err)
		frames = append(frames, abi.Frame{Event: event.Type, Data: []byte(event.Data)})
	}
	return c.Respond(abi.Response{Status: resp.StatusCode}, frames...)
}

// sameRequest compares the plugin's request with the one that an SDK made of it.
func sameRequest(t pt.Fataler, ours, theirs received, headers ...string) {
	t.Helper()
	same(t, ours.method+" "+ours.path, theirs.method+" "+theirs.path)
	for _, name := range append(headers, "Authorization", "Content-Type") {
		same(t, ours.header.Get(name), theirs.header.Get(name))
	}
	same(t, parse(t, ours.body), parse(t, theirs.body))
}

func same[T any](t pt.Fataler, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func check(t pt.Fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func parse(t pt.Fataler, text []byte) (value any) {
	t.Helper()
	check(t, json.Unmarshal(text, &value))
	return value
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// pieces cuts text between characters. Some pieces are empty.
func pieces(t *rapid.T, text string) (list []string) {
	for rest := []rune(text); len(rest) > 0; {
		n := rapid.IntRange(0, len(rest)).Draw(t, "piece")
		list, rest = append(list, string(rest[:n])), rest[n:]
	}
	return list
}

// interleave mixes queues, and keeps the order within each. No queue begins before an earlier one.
func interleave(t *rapid.T, queues [][]string) (mixed []string) {
	for begun := 0; len(queues) > 0; {
		i := rapid.IntRange(0, min(begun, len(queues)-1)).Draw(t, "queue")
		mixed, queues[i], begun = append(mixed, queues[i][0]), queues[i][1:], max(begun, i+1)
		if len(queues[i]) == 0 {
			queues, begun = append(queues[:i], queues[i+1:]...), begun-1
		}
	}
	return mixed
}

var (
	words     = rapid.Map(rapid.String(), func(s string) string { return s + "." })
	arguments = rapid.Map(rapid.String(), func(s string) string { return `{"s": ` + quote(s) + `, "n": [1.5, null]}` })
	tokens    = rapid.IntRange(0, 1_000_000)
)
