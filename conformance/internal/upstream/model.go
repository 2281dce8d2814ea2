package upstream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

func (u *Upstream) serveModel(w http.ResponseWriter, r *http.Request, body []byte) {
	bearer := u.credentials.expected(r, u.credentials.Model)
	call := &Received{Party: Model, Bearer: bearer, Raw: raw(r, body, bearer)}
	err := cmp.Or(checkPost(r, bearer), readChat(r, body, call, u.beyondCore))
	script := u.receive(call)
	if err != nil {
		u.refuse(w, call, err)
		return
	}
	out := stream{w: w}
	finish := "stop"
	for _, line := range script.linesFor(call.Turn, call.Try, "Done.") {
		switch line.Action {
		case Say:
			out.delta(delta{Content: line.Value})
		case Spell:
			for _, c := range line.Value {
				out.delta(delta{Content: string(c)})
			}
		case Call, Reuse:
			name, arguments, _ := strings.Cut(line.Value, " ")
			out.call(name, cmp.Or(arguments, "{}"), line.Action == Reuse)
			finish = "tool_calls"
		case Truncate:
			out.finish("length")
			return
		case Error:
			out.event(errorBody(line.Value))
			return
		case End:
			return
		default:
			if u.interfere(w, r, call, line) {
				return
			}
		}
	}
	out.finish(finish)
}

// The parts of a Chat Completions stream that the model sends.
type (
	chunk struct {
		ID      string   `json:"id"`
		Object  string   `json:"object"`
		Model   string   `json:"model"`
		Choices []choice `json:"choices"`
		Usage   *usage   `json:"usage,omitempty"`
	}
	choice struct {
		Index        int     `json:"index"`
		Delta        delta   `json:"delta"`
		FinishReason *string `json:"finish_reason"`
	}
	delta struct {
		Role      string      `json:"role,omitempty"`
		Content   string      `json:"content,omitempty"`
		ToolCalls []callDelta `json:"tool_calls,omitempty"`
	}
	callDelta struct {
		Index    int      `json:"index"`
		ID       string   `json:"id,omitempty"`
		Type     string   `json:"type,omitempty"`
		Function function `json:"function"`
	}
	function struct {
		Name      string `json:"name,omitempty"`
		Arguments string `json:"arguments"`
	}
	usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Total      int `json:"total_tokens"`
	}
)

// A stream writes one reply.
type stream struct {
	w     http.ResponseWriter
	begun bool
	calls int
}

func (s *stream) event(data string) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	send(s.w, "data: "+data+"\n\n")
}

func (s *stream) chunk(c chunk) {
	c.ID, c.Object, c.Model = "chatcmpl-1", "chat.completion.chunk", fixture.ModelName
	data, _ := json.Marshal(c) // strings and integers always encode
	s.event(string(data))
}

func (s *stream) delta(d delta) {
	if !s.begun {
		s.begun, d.Role = true, "assistant"
	}
	s.chunk(chunk{Choices: []choice{{Delta: d}}})
}

// call sends a tool call with its arguments in two pieces. Ids begin again in
// each reply, as some real models' do.
func (s *stream) call(name, arguments string, reuseID bool) {
	characters := []rune(arguments)
	head, tail := string(characters[:len(characters)/2]), string(characters[len(characters)/2:])
	id := fmt.Sprintf("call_%d", s.calls+1)
	if reuseID {
		id = "call_1"
	}
	s.delta(delta{ToolCalls: []callDelta{{Index: s.calls, ID: id, Type: "function", Function: function{Name: name, Arguments: head}}}})
	s.delta(delta{ToolCalls: []callDelta{{Index: s.calls, Function: function{Arguments: tail}}}})
	s.calls++
}

func (s *stream) finish(reason string) {
	s.chunk(chunk{Choices: []choice{{FinishReason: &reason}}})
	s.chunk(chunk{Choices: []choice{}, Usage: &usage{Prompt: 10, Completion: 5, Total: 15}})
	s.event("[DONE]")
}

func errorBody(message string) string {
	quoted, _ := json.Marshal(message) // a string always encodes
	return fmt.Sprintf(`{"error":{"message":%s,"type":"scripted_error"}}`, quoted)
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	send(w, errorBody(message))
}
