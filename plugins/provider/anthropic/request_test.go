package anthropic_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/history"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
)

func TestRequest(t *testing.T) {
	request := newCall(t, `{"model":"m","max_tokens":5,"api_version":"2023-06-01","betas":["a","b"],"workspace_id":"w",
		"extra_body":{"tool_choice":{"type":"auto"}}}`).Start(abi.Turn{
		Instructions: "Be brief.",
		Tools:        []abi.Tool{{Name: "fs.read", Description: "Reads.", Schema: `{"type":"object","required":["n"]}`}, {Name: "fs_read"}},
		Messages: []abi.Message{
			pt.User(" "),
			pt.Assistant(abi.Part{Kind: abi.PartOpaque, Opaque: []byte("another provider's")}, pt.Text("Let"), pt.Text(" "), pt.Text("me."),
				pt.ToolCall("a", "fs.read", `{"n":1}`), pt.Text("\n"), pt.ToolCall("f.g:0", "made up!", `{}}],"x":[{`), pt.ToolCall("c", "", `[]`)),
			pt.Results(pt.Result("a", "read", false), pt.Result("f.g:0", "", true), pt.Result("c", "\n", false)),
			pt.User(`"Thanks."`),
		},
	})
	standIn := history.StandInID("f.g:0")
	sameJSON(t, string(request.Body), `{
		"model": "m", "stream": true, "max_tokens": 5, "tool_choice": {"type": "auto"},
		"system": [{"type": "text", "text": "Be brief."}],
		"tools": [
			{"name": "fs_read_2", "description": "Reads.", "input_schema": {"type": "object", "required": ["n"]}},
			{"name": "fs_read", "input_schema": {"type": "object"}}],
		"messages": [
			{"role": "user", "content": [{"type": "text", "text": "(This message is empty.)"}]},
			{"role": "assistant", "content": [
				{"type": "text", "text": "Let me."},
				{"type": "tool_use", "id": "a", "name": "fs_read_2", "input": {"n": 1}},
				{"type": "tool_use", "id": "`+standIn+`", "name": "made_up_", "input": {}},
				{"type": "tool_use", "id": "c", "name": "_", "input": {}}]},
			{"role": "user", "content": [
				{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "read"}]},
				{"type": "tool_result", "tool_use_id": "`+standIn+`", "is_error": true,
					"content": [{"type": "text", "text": "The tool failed, and gave no message."}]},
				{"type": "tool_result", "tool_use_id": "c"},
				{"type": "text", "text": "\"Thanks.\""}]}]}`)
	want := []abi.Header{
		{Name: "anthropic-version", Value: "2023-06-01"}, {Name: "anthropic-beta", Value: "a,b"}, {Name: "anthropic-workspace-id", Value: "w"},
	}
	if diff := cmp.Diff(want, request.Headers[2:]); diff != "" {
		t.Error(diff)
	}
}

func TestTheLeastRequest(t *testing.T) {
	turn := pt.Turn(pt.User("hi"))
	turn.Instructions = "\n"
	request := newCall(t, `{"model":"m","extra_body":{"tool_choice":{"type":"auto"}}}`).Start(turn)
	sameJSON(t, string(request.Body), `{"model":"m","stream":true,"max_tokens":16384,"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}]}`)
}
