package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// A relayModel is the model of Claude Code or Codex. As the main agent it hands
// over to a relay, and repeats its reply. As the relay it follows a run to its end.
type relayModel struct {
	relay string
	// task is empty if the relay is to recover a run.
	task string
	// onHandle is called once the relay has a run that has not ended.
	onHandle func()

	once         sync.Once
	firstRequest string
}

// A move is a call of a tool, or with none, the text of an answer.
type move struct{ tool, text string }

func (m *relayModel) serve() *httptest.Server {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(w io.Writer, request gjson.Result, isRelay bool)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			m.once.Do(func() { m.firstRequest = string(body) })
			w.Header().Set("Content-Type", "text/event-stream")
			answer(w, gjson.ParseBytes(body), strings.Contains(string(body), "Use only the tools of the MCP server "+m.relay+"."))
		})
	}
	handle("POST /v1/messages", m.answerClaude)
	handle("POST /v1/responses", m.answerCodex)
	return httptest.NewServer(mux)
}

func (m *relayModel) asRelay(results []gjson.Result) move {
	if len(results) == 0 && m.task == "" {
		return move{"recover_runs", `{}`}
	} else if len(results) == 0 {
		return move{"run_agent", `{"task":` + quote(m.task) + `}`}
	}
	last := results[len(results)-1].String()
	reply := gjson.Parse(last[max(strings.Index(last, "{"), 0):])
	switch state := reply.Get("state").Str; {
	case reply.Get("runs.#").Int() == 1:
		reply = reply.Get("runs.0")
	case state == "succeeded":
		// On one line, since Claude Code indents a subagent's reply.
		return move{text: quote(reply.Get("output").Str)}
	case state != "queued" && state != "running":
		return move{text: last}
	}
	m.onHandle()
	return move{"resume_run", `{"handle":` + reply.Get("handle").Raw + `}`}
}

func sendEvent(w io.Writer, kind, members string) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", kind, members)
}

func (m *relayModel) answerClaude(w io.Writer, request gjson.Result, isRelay bool) {
	results := request.Get(`messages.#.content|@flatten|#(type=="tool_result")#.content`).Array()
	next := move{"Agent", `{"description":"Relay","prompt":"Go.","run_in_background":false,"subagent_type":` + quote(m.relay) + `}`}
	if isRelay {
		if next = m.asRelay(results); next.tool != "" {
			next.tool = "mcp__" + m.relay + "__" + next.tool
		}
	} else if len(results) > 0 {
		next = move{text: results[0].Get("0.text").Str + results[0].Str}
	}
	id := fmt.Sprintf("%t_%d", isRelay, len(results))
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(next.text)+`}`, "end_turn"
	if next.tool != "" {
		block = `{"type":"tool_use","id":"toolu_` + id + `","name":` + quote(next.tool) + `,"input":{}}`
		delta, stop = `{"type":"input_json_delta","partial_json":`+quote(next.text)+`}`, "tool_use"
	}
	sendEvent(w, "message_start", `"message":{"id":"msg_`+id+`","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`)
	sendEvent(w, "content_block_start", `"index":0,"content_block":`+block)
	sendEvent(w, "content_block_delta", `"index":0,"delta":`+delta)
	sendEvent(w, "content_block_stop", `"index":0`)
	sendEvent(w, "message_delta", `"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}`)
	sendEvent(w, "message_stop", `"index":0`)
}

func (m *relayModel) answerCodex(w io.Writer, request gjson.Result, isRelay bool) {
	results := request.Get(`input.#(type=="function_call_output")#.output`).Array()
	namespace, next := "multi_agent_v1", move{"spawn_agent", `{"message":"Go.","agent_type":` + quote(m.relay) + `}`}
	switch last := len(results) - 1; {
	case isRelay:
		namespace, next = "mcp__"+strings.ReplaceAll(m.relay, "-", "_"), m.asRelay(results)
	case last == 0, last > 0 && gjson.Get(results[last].Str, "timed_out").Bool():
		next = move{"wait_agent", `{"targets":[` + gjson.Get(results[0].Str, "agent_id").Raw + `]}`}
	case last > 0:
		next = move{text: gjson.Get(results[last].Str, "status.*.completed").Str}
		if next.text == "" {
			next.text = results[0].Str + results[last].Str
		}
	}
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + quote(next.text) + `}]}`
	if next.tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":"call_%d","namespace":%q,"name":%q,"arguments":%s}`, len(results), namespace, next.tool, quote(next.text))
	}
	sendEvent(w, "response.output_item.done", `"item":`+item)
	sendEvent(w, "response.completed", `"response":{"id":"response"}`)
}
