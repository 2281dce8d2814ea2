package anthropic_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
)

// outcome puts a decision in words.
func outcome(a abi.Action) string {
	switch {
	case a.Kind == abi.ActionSleep:
		return "retried"
	case a.Kind == abi.ActionFail:
		return "failed: " + a.Error.Message
	case a.Finish.Truncated:
		return "truncated"
	}
	return "complete"
}

func TestEndings(t *testing.T) {
	text := says(0, "a")
	const spent = `{"type":"error","error":{"type":"rate_limit_error","message":"no","details":{"error_code":"enforced_spend_limit_reached"}}}`
	var tooMany []string
	for i := range 1025 {
		tooMany = append(tooMany, says(i, "a")[0])
	}
	for name, tc := range map[string]struct {
		frames []abi.Frame
		want   string
	}{
		"end_turn":           {events(text, stops("end_turn")), "complete"},
		"stop_sequence":      {events(text, stops("stop_sequence")), "complete"},
		"tool_use":           {events(text, stops("tool_use")), "complete"},
		"no message_stop":    {events(text, stops("end_turn")[:1]), "complete"},
		"max_tokens":         {events(text, stops("max_tokens")), "truncated"},
		"context window":     {events(text, stops("model_context_window_exceeded")), "truncated"},
		"truncated, then ok": {events(text, stops("max_tokens")[:1], stops("end_turn")), "truncated"},
		"refusal":            {events([]string{`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"explanation":"why"}}}`}), "(stop reason refusal): why"},
		"pause_turn":         {events(text, stops("pause_turn")), "(stop reason pause_turn)"},
		"schema":             {events(text, stops("schema_enforcement_failed")), "(stop reason schema_enforcement_failed)"},
		"unknown reason":     {events(text, stops("eclipse")), "unknown stop reason (see the server's documentation): eclipse"},
		"no reason":          {events(text, stops("")), "retried"},
		"no ending":          {events(text), "retried"},
		"nothing":            {nil, "retried"},
		"broken JSON":        {events(text[:1], []string{text[1][:40]}, text[2:], stops("end_turn")), "retried"},
		"a block is missing": {events(says(1, "b")[:1], stops("end_turn")), "retried"},
		"a block repeats":    {events(text, text[:1], stops("end_turn")), "retried"},
		"a delta is astray":  {events(text, text[1:2], stops("end_turn")), "retried"},
		"too many open":      {events(tooMany), "more than 1024 content blocks"},
		"unknown events":     {slices.Concat([]abi.Frame{{Event: "ping", Data: []byte("pong")}}, events([]string{`{"type":"new"}`}, stops("end_turn"))), "complete"},
		"overloaded":         {events(text, []string{complaint("overloaded_error", "busy")}, stops("end_turn")), "retried"},
		"internal error":     {events([]string{complaint("api_error", "oops")}, stops("end_turn")), "retried"},
		"timeout":            {events([]string{complaint("timeout_error", "slow")}, stops("end_turn")), "retried"},
		"rate limit":         {events([]string{complaint("rate_limit_error", "wait")}, stops("end_turn")), "retried"},
		"spend limit":        {events([]string{spent}), "spend limit): no"},
		"another error":      {events(text, []string{complaint("invalid_request_error", "bad")}), "error under HTTP 200: bad"},
		"an untyped error":   {events(text, []string{`{"error":{"message":"bad"}}`}, stops("end_turn")), "error under HTTP 200: bad"},
		"a page":             {events([]string{"<html>"}), "must not end in /v1): <html>"},
		"another API":        {events([]string{`{"choices":[]}`}), "not from the Messages API"},
	} {
		if got := outcome(begun(t).Respond(accepted, tc.frames...)); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, tc := range []struct {
		status     int
		body, want string
	}{
		{429, complaint("rate_limit_error", "wait"), "retried"},
		{529, complaint("overloaded_error", "busy"), "retried"},
		{502, "<html>", "retried"},
		{429, `{"error":{"message":"no","details":{"error_code":"enforced_spend_limit_reached"}}}`, "HTTP 429 (the account has reached its spend limit): no"},
		{400, complaint("invalid_request_error", "prompt is too long"), "larger context): prompt is too long"},
		{400, complaint("invalid_request_error", "Invalid `signature` in `thinking` block"), "HTTP 400: Invalid"}, // though none was sent
		{401, complaint("authentication_error", "bad key"), "secret, and that it may use this model): bad key"},
		{404, "Not Found", "must not end in /v1, and the model's name): Not Found"},
	} {
		if got := outcome(begun(t).Respond(abi.Response{Status: tc.status}, abi.Frame{Data: []byte(tc.body)})); !strings.Contains(got, tc.want) {
			t.Errorf("%d %s: got %q, want %q", tc.status, tc.body, got, tc.want)
		}
	}
}

func TestRetriesWaitAsToldAndEnd(t *testing.T) {
	c, turn := newCall(t, `{"model":"m","max_retries":2}`), pt.Turn(pt.User("hi"))
	first := c.Start(turn)
	limited := abi.Response{Status: 429, Headers: []abi.Header{{Name: "retry-after", Value: "7"}}}
	for range 2 {
		if got := c.Respond(limited); got.Kind != abi.ActionSleep || got.Millis != 7000 {
			t.Fatalf("got %+v", got)
		}
		if diff := cmp.Diff(first, c.Step(abi.Event{Kind: abi.EventTimer, Turn: &turn}).Request); diff != "" {
			t.Fatal(diff)
		}
	}
	if got := outcome(c.Respond(limited)); !strings.HasPrefix(got, "failed: after 3 attempts") {
		t.Error(got)
	}
}

func TestOnlyToolUseBlocksAreCalls(t *testing.T) {
	c, turn := newCall(t, `{"model":"m"}`), pt.Turn(pt.User("hi"))
	turn.Tools = []abi.Tool{{Name: "fs.read"}}
	c.Start(turn)
	const input = `{"type":"input_json_delta","partial_json":"{\"n\":1}"}`
	c.Respond(accepted, events(
		block(0, `{"type":"server_tool_use","id":"a","name":"fs_read","input":{}}`, input),
		block(1, `{"type":"tool_use","id":"b","name":"fs_read","input":{}}`, input),
		stops("tool_use"))...)
	if diff := cmp.Diff([]abi.Part{pt.ToolCall("b", "fs.read", `{"n":1}`)}, c.Reply); diff != "" {
		t.Error(diff)
	}
}

func TestAMessageThatComesWhole(t *testing.T) {
	c := begun(t)
	got := c.Respond(accepted, abi.Frame{Data: []byte(`{"type":"message","stop_reason":"tool_use","usage":{"input_tokens":2,"output_tokens":3},
		"content":[{"type":"text","text":"a"},{"type":"tool_use","id":"b","name":"f","input":{"n":1}}]}`)})
	if diff := cmp.Diff([]abi.Part{pt.Text("a"), pt.ToolCall("b", "f", `{"n":1}`)}, c.Reply); diff != "" || *got.Finish != (abi.Finish{InputTokens: 2, OutputTokens: 3}) {
		t.Error(got.Finish, diff)
	}
}

func TestStateStaysSmall(t *testing.T) {
	c := begun(t)
	c.Step(abi.Event{Kind: abi.EventResponse, Response: &accepted})
	for i := 0; i < 1000; i += 2 {
		c.Step(abi.Event{Kind: abi.EventFrames, Frames: events(thinks(i, "hm"), says(i+1, fmt.Sprint(i)))})
	}
	if len(c.Reply) != 1000 || len(c.State) > 40 {
		t.Errorf("the state has %d bytes after %d parts", len(c.State), len(c.Reply))
	}
}
