package a2a_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/a2a"
)

// The official client meets this adapter, on a real host, in ../../sdkcheck.

func post(body string) *abi.ClientRequest {
	return &abi.ClientRequest{Method: "POST", Mount: "https://host/a2a", Path: "/helper", Headers: []abi.Header{{Name: "a2a-version", Value: "1.0"}}, Body: []byte(body)}
}

func call(method, params string) *abi.ClientRequest {
	return post(`{"jsonrpc":"2.0","id":9007199254740993,"method":"` + method + `","params":` + params + `}`)
}

// message is the params of a send, with these members in its message.
func message(members string) string {
	return `{"message":{"messageId":"m","role":"ROLE_USER",` + members + `}}`
}

const hi = `"parts":[{"text":"hi"}]`

func decode(t rapid.TB, r *abi.ClientRequest) *abi.Decoded {
	t.Helper()
	decoded, err := a2a.Plugin().Adapter.Decode(&guest.Call{}, &abi.Decode{HTTP: r})
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func encode(t rapid.TB, e abi.Encode) *abi.ClientReply {
	t.Helper()
	reply, err := a2a.Plugin().Adapter.Encode(&guest.Call{}, &e)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func parse(t rapid.TB, text string) gjson.Result {
	t.Helper()
	if !json.Valid([]byte(text)) {
		t.Fatalf("%q is not JSON", text)
	}
	return gjson.Parse(text)
}

func TestCallsBecomeCommands(t *testing.T) {
	// Stored keys stand for requests that have this name in them, so it must never change.
	const derived = "a2a-6a8d6c2004659b0fc2e0ed0078c3beb5"
	for _, c := range []struct {
		method, params string
		want           abi.Command
	}{
		{"SendMessage", message(hi + `,"taskId":null,"metadata":{"trace":1}`), abi.Command{Kind: "submit", Key: "m", Task: "hi", Thread: derived, WaitMillis: 3_600_000}},
		{
			"SendStreamingMessage",
			message(`"contextId":"c","referenceTaskIds":["t"],"metadata":{"holdfast/confirm-writes":true},` +
				`"parts":[{"text":"a\u00e9"},{"data":{"n":9007199254740993}},{"data":{ }},{"text":"b","mediaType":"text/markdown"}]`),
			abi.Command{Kind: "submit", Key: "m", Task: "aé\nb", Thread: "c", Context: `{"n":9007199254740993,"referenceTaskIds":["t"]}`, ConfirmWrites: true, Stream: true},
		},
		{
			"SendMessage", `{"configuration":{"returnImmediately":true,"acceptedOutputModes":["image/png","text/*"]},"metadata":{"holdfast/question":"q"},` + message(hi + `,"taskId":"t"`)[1:],
			abi.Command{Kind: "answer", Key: "m", RunID: "t", Question: "q", Answer: "hi"},
		},
		{"GetTask", `{"id":"t","historyLength":0}`, abi.Command{Kind: "get", RunID: "t"}},
		{"SubscribeToTask", `{"id":"t"}`, abi.Command{Kind: "get", RunID: "t", Stream: true}},
		{"CancelTask", `{"id":"t"}`, abi.Command{Kind: "cancel", RunID: "t"}},
		{"ListTasks", `null`, abi.Command{Kind: "list", Limit: 50}},
		{"ListTasks", `{"contextId":"c","status":"TASK_STATE_CANCELED","pageSize":2,"pageToken":"p"}`, abi.Command{Kind: "list", Thread: "c", State: "cancelled", Limit: 2, Cursor: "p"}},
	} {
		c.want.Agent = "helper"
		if diff := cmp.Diff(&c.want, decode(t, call(c.method, c.params)).Command); diff != "" {
			t.Errorf("%s %s (-want +got):\n%s", c.method, c.params, diff)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	with := func(r *abi.ClientRequest, change func(*abi.ClientRequest)) *abi.ClientRequest {
		change(r)
		return r
	}
	notJSON := func(r *abi.ClientRequest) { r.NotJSON = "the host's reason" }
	send := func(params string) *abi.ClientRequest { return call("SendMessage", params) }
	configured := func(members string) *abi.ClientRequest {
		return send(`{"configuration":{` + members + `},` + message(hi)[1:])
	}
	for _, c := range []struct {
		request *abi.ClientRequest
		code    int64
		words   string
	}{
		{with(post(`{`), notJSON), -32700, "the host's reason"},
		{with(post(` [{}]`), notJSON), -32600, "batches"},
		{post(`{"jsonrpc":"2.0","method":"GetTask"}`), -32600, `"id"`},
		{post(`{"id":"x","method":"GetTask"}`), -32600, `"jsonrpc"`},
		{with(send(message(hi)), func(r *abi.ClientRequest) { r.Headers = nil }), -32009, "A2A 0.3"},
		{with(send(message(hi)), func(r *abi.ClientRequest) { r.Headers[0].Value = "1.01" }), -32009, "A2A-Version: 1.0"},
		{call(`message/\"send`, `{}`), -32601, "no method"},
		{call("card", `{}`), -32601, "no method"},
		{call("ListTaskPushNotificationConfigs", `{}`), -32003, "push"},
		{call("GetExtendedAgentCard", `{}`), -32004, "extended"},
		{call("GetTask", `[]`), -32602, `"params" must be an object`},
		{call("GetTask", `{}`), -32602, `"id"`},
		{call("GetTask", `{"id":"t","tenant":"other"}`), -32602, "tenant"},
		{call("GetTask", `{"id":"t","historyLength":-1}`), -32602, "historyLength"},
		{call("ListTasks", `{"pageSize":101}`), -32602, "1 to 100"},
		{call("ListTasks", `{"pageSize":1.5}`), -32602, "whole number"},
		{call("ListTasks", `{"status":"running"}`), -32602, `"status"`},
		{call("ListTasks", `{"statusTimestampAfter":"today"}`), -32602, "must be a time"},
		{send(`{}`), -32602, "messageId"},
		{send(`{"message":{"messageId":"m","role":"ROLE_AGENT",` + hi + `}}`), -32602, "ROLE_USER"},
		{send(message(hi + `,"taskId":7`)), -32602, `"taskId" must be a string`},
		{send(message(hi + `,"contextId":"thr_1"`)), -32602, "thr_"},
		{send(message(hi + `,"metadata":{"holdfast/confirm_writes":true}`)), -32602, "the keys are"},
		{send(message(hi + `,"metadata":{"holdfast/confirm-writes":"true"}`)), -32602, "true or false"},
		{send(message(hi + `,"metadata":{"holdfast/question":"q"}`)), -32602, `"taskId"`},
		{send(message(`"parts":[{"data":{"a":1}}]`)), -32602, "text part"},
		{send(message(`"parts":[{"text":"a","data":{}}]`)), -32602, "either"},
		{send(message(`"parts":[{"text":"a"},"b"]`)), -32602, "either"},
		{send(message(`"taskId":"t","parts":[{"text":"a"},{"data":{"a":1}}]`)), -32602, "only text"},
		{send(message(`"parts":[{"text":"a"},{"data":[1]}]`)), -32005, "object"},
		{send(message(`"parts":[{"text":"a"},{"raw":"aGk="}]`)), -32005, "file"},
		{send(message(`"parts":[{"text":"a"},{"url":"https://example.com/a"}]`)), -32005, "file"},
		{send(message(`"parts":[{"text":"a","filename":"a.txt"}]`)), -32005, "file"},
		{configured(`"acceptedOutputModes":["image/png"]`), -32005, "text/plain"},
		{configured(`"taskPushNotificationConfig":{}`), -32003, "push"},
	} {
		reply := decode(t, c.request).Reply
		if reply == nil {
			t.Errorf("%s was not refused", c.request.Body)
		} else if got := parse(t, reply.HTTP.Body).Get("error"); reply.HTTP.Status != 0 || got.Get("code").Int() != c.code || !strings.Contains(got.Get("message").Str, c.words) {
			t.Errorf("%s: got %+v, want %d with %q", c.request.Body, reply.HTTP, c.code, c.words)
		}
	}
}

func TestRoutes(t *testing.T) {
	const card = "/.well-known/agent-card.json"
	for _, c := range []struct {
		method, path, bound string
		status              int
	}{
		{"POST", "/helper/", "", 0}, {"GET", "/helper" + card, "", 0}, {"POST", "", "helper", 0}, {"GET", card, "helper", 0},
		{"POST", "", "", 404}, {"GET", card, "", 404}, {"POST", "/helper/more", "", 404}, {"GET", "/helper", "", 405}, {"POST", "/helper" + card, "", 405},
	} {
		r := call("GetTask", `{"id":"t"}`)
		r.Method, r.Path, r.Headers, r.Query = c.method, c.path, nil, "a=b&A2A-Version=1.0.1"
		got, err := a2a.Plugin().Adapter.Decode(&guest.Call{}, &abi.Decode{Agent: abi.Agent{Name: c.bound}, HTTP: r})
		if err != nil || got.Reply != nil && (c.status == 0 || got.Reply.HTTP.Status != c.status) || got.Command != nil && (c.status != 0 || got.Command.Agent != "helper") {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestOnlyARefusalThatMayPassHasAStatus(t *testing.T) {
	state := decode(t, call("SendStreamingMessage", message(hi))).State
	for _, c := range []struct {
		problem      abi.Problem
		status, code int
	}{
		{abi.Problem{Code: "overloaded", Status: 429}, 429, -32000},
		{abi.Problem{Code: "storage_failed", Status: 503}, 503, -32603},
		{abi.Problem{Code: "record_damaged", Status: 500}, 0, -32603},
		{abi.Problem{Code: "forbidden", Status: 403}, 0, -32000},
		{abi.Problem{Code: "agent_sealed", Status: 410}, 0, -32004},
		{abi.Problem{Code: "key_conflict", Status: 422, RunID: "t"}, 0, -32602},
	} {
		r := encode(t, abi.Encode{State: state, Problem: &c.problem}).HTTP
		body := parse(t, r.Body)
		about := body.Get("error.data.0.metadata")
		got := []any{r.Status, len(r.Headers) > 0, body.Get("id").Raw, int(body.Get("error.code").Int()), about.Get("holdfast/code").Str, about.Get("taskId").Str}
		if diff := cmp.Diff([]any{c.status, c.status != 0, "9007199254740993", c.code, c.problem.Code, c.problem.RunID}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.problem.Code, diff)
		}
	}
}

func TestARefusedKeyIsCalledTheMessageID(t *testing.T) {
	problem := &abi.Problem{Code: "invalid_request", Status: 400, Message: "an idempotency key may hold only printable ASCII"}
	if body := encode(t, abi.Encode{State: []byte(`[1]`), Problem: problem}).HTTP.Body; !strings.Contains(body, "the messageId is the key") {
		t.Errorf("got %s", body)
	}
}

func TestAClientAlwaysHoldsTheOutputSoFar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state, output := decode(t, call("SubscribeToTask", `{"id":"t"}`)).State, rapid.String().Draw(t, "output")
		var held *string
		give := func(e abi.Encode) (last gjson.Result) {
			e.State = state
			reply := encode(t, e)
			state = reply.State
			for _, frame := range reply.HTTP.Events {
				last = parse(t, string(frame.Data)).Get("result")
				if text := last.Get("task.artifacts.0.parts.0.text"); text.Exists() {
					held = &text.Str
				} else if text := last.Get("artifactUpdate.artifact.parts.0.text"); last.Get("artifactUpdate.append").Bool() {
					*held += text.Str
				} else if text.Exists() {
					held = &text.Str
				}
			}
			if held == nil && output != "" || held != nil && *held != output {
				t.Fatalf("after %+v the client does not hold %q", e, output)
			}
			return last
		}
		give(abi.Encode{Run: &abi.Run{ID: "t", State: "queued", Output: output}, More: true})
		kinds := rapid.SampledFrom([]string{"text", "text", "model_called", "text_voided", "started", "tool_called"})
		for _, batch := range rapid.SliceOf(rapid.SliceOfN(kinds, 1, 4)).Draw(t, "batches") {
			var events []abi.RunEvent
			for _, kind := range batch {
				e := abi.RunEvent{Type: kind}
				switch kind {
				case "text":
					e.Text = rapid.String().Draw(t, "text")
					output += e.Text
				case "model_called", "text_voided":
					output = ""
				}
				events = append(events, e)
			}
			give(abi.Encode{Events: events, More: true})
		}
		last := give(abi.Encode{Run: &abi.Run{ID: "t", State: "succeeded", Output: output, Truncated: true}}).Get("statusUpdate")
		if last.Get("status.state").Str != "TASK_STATE_COMPLETED" || !last.Get("metadata.holdfast/truncated").Bool() {
			t.Fatalf("the stream ends with %s", last.Raw)
		}
	})
}
