package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	firstHalf   = "The first half,\n"
	wholeAnswer = firstHalf + "and the second."
)

// An upstream is a model and a tool. The model does as its task says:
//
//	slow     stop after firstHalf until release
//	charge   call the tool, which waits for release, and then report its result
//	refuse   answer with status 400
//	ramble   end at the length limit
//
// Any other task gets wholeAnswer at once.
type upstream struct {
	modelCalls, toolCalls atomic.Int64
	released              chan struct{}
	release               func()
}

// newUpstream returns an upstream, and a workspace whose agent "helper" uses the
// model and whose agent "cashier" also has the tool.
func newUpstream(t *testing.T) (*upstream, *workspace) {
	u := &upstream{released: make(chan struct{})}
	u.release = sync.OnceFunc(func() { close(u.released) })
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", u.model)
	mux.HandleFunc("POST /charge", u.tool)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return u, newWorkspace(t, fmt.Sprintf(`
[providers.model]
plugin = "openai"
url = "%[1]s/v1"
config = { model = "scripted" }

[tools.charge]
url = "%[1]s/charge"
effect = "once"

[agents.helper]
provider = "model"
sealable = true

[agents.cashier]
provider = "model"
tools = ["charge"]
`, server.URL))
}

func (u *upstream) model(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Messages []struct{ Role, Content string }
	}
	body, _ := io.ReadAll(r.Body)
	if json.Unmarshal(body, &req) != nil || len(req.Messages) == 0 {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	u.modelCalls.Add(1)
	send := func(delta, finish string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":%s}]}\n\n", delta, finish)
		_ = http.NewResponseController(w).Flush()
	}
	say := func(text, finish string) { send(fmt.Sprintf(`{"content":%q}`, text), finish) }

	switch last := req.Messages[len(req.Messages)-1]; {
	case last.Role == "tool":
		say("The tool said: "+last.Content, `"stop"`)
	case last.Content == "charge":
		send(`{"tool_calls":[{"index":0,"id":"c","function":{"name":"charge","arguments":"{}"}}]}`, `"tool_calls"`)
	case last.Content == "refuse":
		http.Error(w, `{"error":{"message":"no such model"}}`, http.StatusBadRequest)
		return
	case last.Content == "ramble":
		say(firstHalf, `"length"`)
	default:
		say(firstHalf, "null")
		if last.Content == "slow" && !u.hold(r) {
			return
		}
		say(wholeAnswer[len(firstHalf):], `"stop"`)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (u *upstream) tool(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or the server would not see a hang-up
	u.toolCalls.Add(1)
	if u.hold(r) {
		fmt.Fprint(w, "charged")
	}
}

// hold reports false if the caller hung up first.
func (u *upstream) hold(r *http.Request) bool {
	select {
	case <-u.released:
		return true
	case <-r.Context().Done():
		return false
	}
}

// awaitCalls waits for one of an upstream's counts to reach n.
func awaitCalls(t *testing.T, calls *atomic.Int64, n int64) {
	t.Helper()
	for deadline := time.Now().Add(testPatience); calls.Load() < n; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the upstream had %d calls, and not %d", calls.Load(), n)
		}
	}
}
