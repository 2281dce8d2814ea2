package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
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
//	history  list the tasks that it has seen
//
// A task from [calls] makes those tool calls at once, and then reports their results.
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
	say := func(text, finish string) { send(`{"content":`+quote(text)+`}`, finish) }

	switch last := req.Messages[len(req.Messages)-1]; {
	case last.Role == "tool":
		var results []string
		for i := len(req.Messages) - 1; req.Messages[i].Role == "tool"; i-- {
			results = slices.Insert(results, 0, req.Messages[i].Content)
		}
		say("The tool said: "+strings.Join(results, " and "), `"stop"`)
	case strings.HasPrefix(last.Content, callsPrefix):
		send(strings.TrimPrefix(last.Content, callsPrefix), `"tool_calls"`)
	case last.Content == "history":
		var tasks []string
		for _, m := range req.Messages {
			if m.Role == "user" {
				tasks = append(tasks, m.Content)
			}
		}
		say(strings.Join(tasks, ", "), `"stop"`)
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

const callsPrefix = "call "

// calls returns a task for pairs of a tool's name and its arguments.
func calls(pairs ...string) string {
	var list []string
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, fmt.Sprintf(`{"index":%d,"id":"c%[1]d","function":{"name":%q,"arguments":%s}}`, i/2, pairs[i], quote(pairs[i+1])))
	}
	return callsPrefix + `{"tool_calls":[` + strings.Join(list, ",") + `]}`
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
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
