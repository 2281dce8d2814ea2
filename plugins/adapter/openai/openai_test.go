package openai_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/openai"
)

// The official client meets this adapter, on a real host, in ../../sdkcheck.

const hi = `"messages":[{"role":"user","content":"hi"}]`

var withKey = abi.Header{Name: "idempotency-key", Value: "k"}

func chat(members string, headers ...abi.Header) *abi.ClientRequest {
	return &abi.ClientRequest{Method: "POST", Path: "/v1/chat/completions", Headers: headers, Body: []byte(`{"model":"helper",` + members + `}`)}
}

// A client takes one request through the adapter, and puts a stream together.
type client struct {
	t rapid.TB
	*abi.Decoded

	text, finish string
	failure      gjson.Result
	done         bool
}

func send(t rapid.TB, r *abi.ClientRequest) *client {
	t.Helper()
	decoded, err := openai.Plugin().Adapter.Decode(&guest.Call{}, &abi.Decode{HTTP: r})
	if err != nil {
		t.Fatal(err)
	}
	return &client{t: t, Decoded: decoded}
}

func (c *client) parse(text string) gjson.Result {
	if !json.Valid([]byte(text)) {
		c.t.Fatalf("%q is not JSON", text)
	}
	return gjson.Parse(text)
}

func (c *client) give(e abi.Encode) *abi.ClientResponse {
	e.State = c.State
	reply, err := openai.Plugin().Adapter.Encode(&guest.Call{}, &e)
	if err != nil {
		c.t.Fatal(err)
	}
	c.State = reply.State
	for _, frame := range reply.HTTP.Events {
		if c.done = string(frame.Data) == "[DONE]"; !c.done {
			chunk := c.parse(string(frame.Data))
			c.text += chunk.Get("choices.0.delta.content").Str
			c.finish, c.failure = chunk.Get("choices.0.finish_reason").Str, chunk.Get("error")
		}
	}
	return reply.HTTP
}

func TestRequestsBecomeCommands(t *testing.T) {
	const asked = `{"role":"user","content":"go"},{"role":"assistant","content":"Which?\n\n[Reply to answer. Question q of run_1]\n"},{"role":"user","content":"red"}`
	for members, want := range map[string]abi.Command{
		hi + `,"temperature":0.1,"max_tokens":5,"n":1,"tools":[ ],"tool_choice":"auto","stop":null,"logprobs":false,"logit_bias":{},` +
			`"response_format":{"type":"text"},"modalities":["text"],"audio":null,"metadata":{"a":"b"}`: {Kind: "submit", Task: "hi"},
		`"stream":true,"confirm_writes":true,"context":{"n":9007199254740993},"messages":[{"role":"system","content":"One."},` +
			`{"role":"user","name":"ann","content":"a"},{"role":"assistant","content":null},{"role":"developer","content":[{"type":"text","text":"Two."}]},` +
			`{"role":"user","content":[{"type":"text","text":"b"},{"type":"text","text":"c"}]}]`: {
			Kind: "submit", Task: "One.\n\nTwo.\n\nb\nc", Stream: true, ConfirmWrites: true,
			Context: `{"n":9007199254740993,"earlier_messages":[{"role":"user","name":"ann","content":"a"},{"role":"assistant","content":""}]}`,
		},
		`"messages":[` + asked + `]`:                                   {Kind: "answer", RunID: "run_1", Question: "q", Key: "q", Answer: "red"},
		`"messages":[` + strings.ReplaceAll(asked, `\n`, `\r\n`) + `]`: {Kind: "answer", RunID: "run_1", Question: "q", Key: "q", Answer: "red"},
	} {
		want.Agent, want.WaitMillis = "helper", 540_000
		if diff := cmp.Diff(&want, send(t, chat(members)).Command); diff != "" {
			t.Errorf("%s (-want +got):\n%s", members, diff)
		}
	}
	// Only the message just after a question answers it, and only the assistant asks.
	for _, messages := range []string{asked + `,{"role":"assistant","content":"Done."},{"role":"user","content":"more"}`, strings.Replace(asked, "assistant", "user", 1)} {
		if got := send(t, chat(`"messages":[`+messages+`]`)).Command; got.Kind != abi.CommandSubmit {
			t.Errorf("%s: got %+v", messages, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	retry := abi.Header{Name: "x-stainless-retry-count", Value: "1"}
	for _, c := range []struct {
		request *abi.ClientRequest
		want    string
	}{
		{chat(hi + `,"tools":[{"type":"function"}]`), `400 unsupported_parameter "tools" is not supported`},
		{chat(hi + `,"functions":[{"name":"f"}]`), `400 unsupported_parameter "functions"`},
		{chat(hi + `,"tool_choice":"required"`), `400 unsupported_parameter "tool_choice"`},
		{chat(hi + `,"n":2`), `400 unsupported_parameter "n"`},
		{chat(hi + `,"n":0`), `400 unsupported_parameter "n"`},
		{chat(hi + `,"stop":["x"]`), `400 unsupported_parameter "stop"`},
		{chat(hi + `,"logprobs":true`), `400 unsupported_parameter "logprobs"`},
		{chat(hi + `,"response_format":{"type":"json_object"}`), `400 unsupported_parameter "response_format"`},
		{chat(hi + `,"modalities":["text","audio"]`), `400 unsupported_parameter "modalities"`},
		{chat(hi + `,"web_search_options":{}`), `400 unsupported_parameter "web_search_options"`},
		{chat(hi + `,"stream":"true"`), `400 invalid_request "stream" must be true or false`},
		{chat(hi + `,"context":"{}"`), `400 invalid_request "context" must be an object`},
		{chat(`"messages":[]`), `400 invalid_request the "messages" must end with one from the user`},
		{chat(`"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]`), `400 invalid_request the "messages" must end`},
		{chat(`"messages":[{"role":"user","content":7}]`), `400 invalid_request "content" must be a string`},
		{chat(`"messages":["hi"]`), `400 invalid_request a message's "role"`},
		{chat(`"messages":[{"role":"tool","content":"a"},{"role":"user","content":"b"}]`), `400 invalid_request the messages have a tool's`},
		{chat(`"messages":[{"role":"assistant","tool_calls":[{}]},{"role":"user","content":"b"}]`), `400 invalid_request the messages have a tool's`},
		{chat(`"messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"image_url"}]}]`), `400 invalid_request only text`},
		{chat(hi, retry), `400 key_required this is a retry`},
		{chat(hi, retry, abi.Header{Name: "idempotency-key", Value: `""`}), `400 key_required this is a retry`},
		{&abi.ClientRequest{Method: "POST", Path: "/v1/chat/completions", Body: []byte(`{` + hi + `}`)}, `400 invalid_request the request needs a "model"`},
		{&abi.ClientRequest{Method: "POST", Path: "/v1/chat/completions", NotJSON: "the host's reason"}, `400 invalid_request the host's reason`},
		{&abi.ClientRequest{Method: "GET", Path: "/v1/chat/completions"}, `405 method_not_allowed this route takes POST`},
		{&abi.ClientRequest{Method: "DELETE", Path: "/v1/models/helper"}, `405 method_not_allowed this route takes GET`},
		{&abi.ClientRequest{Method: "GET", Path: "/v1/models/.well-known/x"}, `404 model_not_found no agent's name has a slash`},
		{&abi.ClientRequest{Method: "POST", Path: "/v1/responses"}, `404 not_found there is no such route`},
	} {
		got, sent := "a command", send(t, c.request)
		if sent.Reply != nil {
			e := sent.parse(sent.Reply.HTTP.Body).Get("error")
			got = fmt.Sprint(sent.Reply.HTTP.Status, " ", e.Get("code"), " ", e.Get("message"))
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.request.Path, c.request.Body, got, c.want)
		}
	}
}

func TestOnlyARequestWithAKeyIsToBeRetried(t *testing.T) {
	run := func(state string, e *abi.Problem) abi.Encode {
		return abi.Encode{Run: &abi.Run{ID: "run_1", State: state, Output: "so far", Error: e}}
	}
	for _, c := range []struct {
		outcome abi.Encode
		status  int
		passing bool
	}{
		{abi.Encode{Problem: &abi.Problem{Code: "storage_failed", Status: 503}}, 503, true},
		{abi.Encode{Problem: &abi.Problem{Code: "overloaded", Status: 429}}, 429, true},
		{abi.Encode{Problem: &abi.Problem{Code: "internal", Status: 500}}, 500, false},
		{run("running", nil), 504, true},
		{run("paused", nil), 409, false},
		{run("unknown", nil), 409, false},
		{run("cancelled", &abi.Problem{Code: "cancelled"}), 409, false},
		{run("failed", &abi.Problem{Code: "budget_exhausted"}), 502, false},
	} {
		for keyed, r := range map[bool]*abi.ClientRequest{false: chat(hi), true: chat(hi, withKey)} {
			sent := send(t, r)
			got := sent.give(c.outcome)
			about := sent.parse(got.Body).Get("[error.run_id,error.output]").Raw
			if got.Status != c.status || got.Headers[0] != (abi.Header{Name: "x-should-retry", Value: fmt.Sprint(keyed && c.passing)}) ||
				c.outcome.Run != nil && about != `["run_1","so far"]` {
				t.Errorf("%+v, keyed %v: got %+v", c, keyed, got)
			}
		}
	}
}

func TestALengthLimitShows(t *testing.T) {
	cut := abi.Encode{Run: &abi.Run{State: "succeeded", Output: "so far", Truncated: true, CreatedAt: "1970-01-01T00:01:00Z"}}
	whole, streamed := send(t, chat(hi)), send(t, chat(hi+`,"stream":true`))
	streamed.give(cut)
	if got := whole.parse(whole.give(cut).Body).Get("[created,choices.0.finish_reason]").Raw; got != `[60,"length"]` || streamed.finish != "length" {
		t.Errorf("got %s, and in a stream %q", got, streamed.finish)
	}
}

func TestOutputFromBeforeAnInterruptionIsNotSent(t *testing.T) {
	c := send(t, chat(hi+`,"stream":true`))
	c.give(abi.Encode{Run: &abi.Run{State: "queued", Output: "stale"}, Agents: []abi.Agent{{}}, More: true})
	c.give(abi.Encode{Events: []abi.RunEvent{{Type: "text_voided"}, {Type: "text", Text: "fresh"}}, More: true})
	if c.text != "fresh" {
		t.Errorf("got %q", c.text)
	}
}

func TestAModelThatBeginsAgain(t *testing.T) {
	for result, want := range map[string]string{"Begun, ended.": "Begun, ended. ", "Other, ended.": "Begun output_replaced", "Beg": "Begun output_replaced"} {
		c := send(t, chat(hi+`,"stream":true`))
		c.give(abi.Encode{Run: &abi.Run{State: "running", Output: "Begun"}, Agents: []abi.Agent{{}}, More: true})
		c.give(abi.Encode{Events: []abi.RunEvent{{Type: "text_voided"}, {Type: "text", Text: result}}, More: true})
		c.give(abi.Encode{Run: &abi.Run{State: "succeeded", Output: result}})
		if got := c.text + " " + c.failure.Get("code").Str; got != want {
			t.Errorf("%s: got %q, want %q", result, got, want)
		}
	}
}

func TestAStreamIsTheResultOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// With so few letters, a text often begins as a voided one did.
		texts := rapid.StringOfN(rapid.RuneFrom([]rune("é\"")), 0, 2, -1)
		c, usesTools, output := send(t, chat(hi+`,"stream":true`)), rapid.Bool().Draw(t, "tools"), texts.Draw(t, "output")
		state := rapid.SampledFrom([]string{"queued", "running"}).Draw(t, "state")
		c.give(abi.Encode{Run: &abi.Run{State: state, Output: output}, Agents: []abi.Agent{{UsesTools: usesTools}}, More: true})
		kinds := rapid.SampledFrom([]string{"text", "text", "text", "model_called", "text_voided", "tool_called"})
		for _, batch := range rapid.SliceOfN(rapid.SliceOfN(kinds, 1, 3), 0, 5).Draw(t, "batches") {
			events := make([]abi.RunEvent, len(batch))
			for i, kind := range batch {
				if events[i].Type = kind; kind == "text" {
					events[i].Text = texts.Draw(t, "text")
					output += events[i].Text
				} else if kind != "tool_called" {
					output = ""
				}
			}
			c.give(abi.Encode{Events: events, More: true})
		}
		if usesTools && c.text != "" {
			t.Fatalf("%q was sent before the end", c.text)
		}

		canEndWell := strings.HasPrefix(output, c.text)
		c.give(abi.Encode{Run: &abi.Run{State: "succeeded", Output: output}})
		if canEndWell && (c.text != output || c.finish != "stop" || !c.done) ||
			!canEndWell && (c.failure.Get("code").Str != "output_replaced" || c.failure.Get("output").Str != output || c.done) {
			t.Fatalf("for the result %q the client has %+v", output, c)
		}
	})
}
