//go:build linux

package clustertest

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// An upstream is a model and two tools, which record all that arrives. The
// model calls the tools that a task lists, in turn, and then repeats their results.
type upstream struct {
	url string

	mu      sync.Mutex
	arrived []arrival
	holds   map[call]*hold
}

// The callees. The tools are named for their class.
const (
	modelCallee = "model"
	onceTool    = "once"
	keyedTool   = "keyed"
)

// A call names a callee, and the idempotency key of the run that calls it.
type call struct{ key, callee string }

type arrival struct {
	call
	at   time.Time
	task string
	// effect is a tool's Idempotency-Key.
	effect string
	// history has the tasks that the model saw before this one.
	history []string
}

// A hold keeps the first arrival of a call waiting for its reply.
type hold struct {
	arrived chan struct{}
	release <-chan struct{}
}

// A task reads "<KEY BODY TOOL+TOOL>". BODY tells apart two requests under one key.
var taskPattern = regexp.MustCompile(`<(\S+) \d ([a-z+]+)>`)

func taskText(key string, body int, tools []string) string {
	return fmt.Sprintf("<%s %d %s>", key, body, strings.Join(tools, "+"))
}

func toolResult(tool, task string) string { return tool + " did " + strings.Trim(task, "<>") }

func finalText(results []string) string { return "Done: " + strings.Join(results, ", ") + "." }

func newUpstream(t testing.TB) *upstream {
	u := &upstream{holds: map[call]*hold{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", u.model)
	mux.HandleFunc("POST /tools/{tool}", u.tool)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	u.url = server.URL
	return u
}

// hold returns a channel that is closed when the call has arrived.
func (u *upstream) hold(c call, release <-chan struct{}) <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.holds[c] = &hold{arrived: make(chan struct{}), release: release}
	return u.holds[c].arrived
}

func (u *upstream) arrivals() []arrival {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clip(u.arrived)
}

func (u *upstream) arrive(r *http.Request, a arrival) {
	u.mu.Lock()
	a.at = time.Now()
	u.arrived = append(u.arrived, a)
	h := u.holds[a.call]
	delete(u.holds, a.call)
	u.mu.Unlock()
	if h != nil {
		close(h.arrived)
		select {
		case <-h.release:
		case <-r.Context().Done():
		}
	}
}

// linger takes up to 50 ms, so that faults find calls in flight.
func linger(text string) {
	time.Sleep(time.Duration(crc32.ChecksumIEEE([]byte(text))%50) * time.Millisecond)
}

// readJSON reads to the end, or the server would not see a hang-up. A body that was cut short leaves v empty.
func readJSON(r *http.Request, v any) {
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, v)
}

func (u *upstream) model(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Messages []struct{ Role, Content string }
	}
	readJSON(r, &req)
	var tasks, results []string
	for _, m := range req.Messages {
		switch m.Role {
		case "user":
			tasks, results = append(tasks, taskPattern.FindAllString(m.Content, -1)...), nil
		case "tool":
			results = append(results, m.Content)
		}
	}
	if len(tasks) == 0 {
		http.Error(w, "no task", http.StatusBadRequest)
		return
	}
	task := tasks[len(tasks)-1]
	parts := taskPattern.FindStringSubmatch(task)
	u.arrive(r, arrival{call: call{parts[1], modelCallee}, task: task, history: tasks[:len(tasks)-1]})

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta, finish string) {
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":%s}]}\n\n", delta, finish)
	}
	if tools := strings.Split(parts[2], "+"); len(results) < len(tools) {
		linger(task)
		arguments := fmt.Sprintf(`{"task":%q}`, task)
		send(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"c","function":{"name":%q,"arguments":%q}}]}`, tools[len(results)], arguments), `"tool_calls"`)
	} else {
		text := finalText(results)
		send(fmt.Sprintf(`{"content":%q}`, text[:len(text)/2]), "null")
		_ = http.NewResponseController(w).Flush()
		linger(text)
		send(fmt.Sprintf(`{"content":%q}`, text[len(text)/2:]), `"stop"`)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (u *upstream) tool(w http.ResponseWriter, r *http.Request) {
	var arguments struct{ Task string }
	readJSON(r, &arguments)
	parts := taskPattern.FindStringSubmatch(arguments.Task)
	if parts == nil {
		http.Error(w, "no task", http.StatusBadRequest)
		return
	}
	tool := r.PathValue("tool")
	u.arrive(r, arrival{call: call{parts[1], tool}, task: arguments.Task, effect: strings.Trim(r.Header.Get("Idempotency-Key"), `"`)})
	result := toolResult(tool, arguments.Task)
	linger(result)
	fmt.Fprint(w, result)
}
