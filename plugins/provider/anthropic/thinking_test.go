package anthropic_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
)

// converse adds a reply that thinks the words and then speaks, and a task after it.
func converse(c *pt.Call, turn *abi.Turn, words string) {
	c.Respond(accepted, events(thinks(0, words), says(1, "Yes."), stops("end_turn"))...)
	turn.Messages = append(turn.Messages, pt.Assistant(c.Reply...), pt.User("And?"))
}

// thinkingIn lists the words of a request's thinking blocks.
func thinkingIn(request *abi.HTTPRequest) string {
	var words []string
	for _, w := range gjson.GetBytes(request.Body, "messages.#.content.#.thinking|@flatten").Array() {
		words = append(words, w.Str)
	}
	return strings.Join(words, " ")
}

func TestThinkingGoesBackAsItCameAndWhereItWas(t *testing.T) {
	c := begun(t)
	const redacted = `{"type":"redacted_thinking","data":"a\/b=="}`
	c.Respond(accepted, events(
		thinks(0, `\u00e9 é <\/> open-`, `sesame \ud83d`, `\ude00\n`), says(1, "One."), block(2, redacted),
		block(3, `{"type":"thinking","thinking":"","new":[1]}`, `{"type":"signature_delta","signature":"x"}`, `{"type":"signature_delta","signature":"y"}`),
		block(4, `{"type":"tool_use","id":"a","name":"f","input":{}}`, `{"type":"input_json_delta","partial_json":"{}"}`), stops("tool_use"))...)
	if !bytes.Contains(c.Reply[0].Opaque, []byte("open-sesame")) {
		t.Errorf("the host could not find a secret in %q", c.Reply[0].Opaque)
	}
	body := c.Start(pt.Turn(pt.User("hi"), pt.Assistant(c.Reply...), pt.Results(pt.Result("a", "ok", false)))).Body
	want := `[{"type":"thinking","thinking":"\u00e9 é <\/> open-sesame \ud83d\ude00\n","signature":"c2ln"},{"type":"text","text":"One."},` + redacted +
		`,{"type":"thinking","new":[1],"thinking":"","signature":"xy"},{"type":"tool_use","id":"a","name":"f","input":{}}]`
	if got := gjson.GetBytes(body, "messages.1.content").Raw; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestThinkingGoesBackOnlyAfterItsOwnPrefix(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*abi.Turn)
		want   string
	}{
		"nothing":      {func(*abi.Turn) {}, "one two"},
		"instructions": {func(turn *abi.Turn) { turn.Instructions = "New." }, ""},
		"tools":        {func(turn *abi.Turn) { turn.Tools = []abi.Tool{{Name: "f"}} }, ""},
		"a later task": {func(turn *abi.Turn) { turn.Messages[2] = pt.User("Or?") }, "one"},
		"a thought":    {func(turn *abi.Turn) { turn.Messages[1].Parts = turn.Messages[1].Parts[1:] }, ""},
	} {
		c, turn := newCall(t, `{"model":"m"}`), pt.Turn(pt.User("hi"))
		for _, words := range []string{"one", "two"} {
			c.Start(turn)
			converse(c, &turn, words)
		}
		tc.change(&turn)
		c.Config = `{"model":"other","max_tokens":9}`
		if got := thinkingIn(c.Start(turn)); got != tc.want {
			t.Errorf("after a change to %s: got %q, want %q", name, got, tc.want)
		}
		converse(c, &turn, "three")
		if got, want := thinkingIn(c.Start(turn)), strings.TrimSpace(tc.want+" three"); got != want {
			t.Errorf("one reply after a change to %s: got %q, want %q", name, got, want)
		}
	}
}

func TestThinkingThatTheServerWouldRefuseStaysBehind(t *testing.T) {
	whole := events(thinks(0, "one"), thinks(1, "two"), says(2, "Yes."), stops("end_turn"))
	for name, tc := range map[string]struct {
		frames []abi.Frame
		change func([]abi.Part) []abi.Part
	}{
		"truncated":      {events(thinks(0, "one"), says(1, "Ye"), stops("max_tokens")), slices.Clone[[]abi.Part]},
		"never stopped":  {events(thinks(0, "one")[:2], says(1, "Yes."), stops("end_turn")), slices.Clone[[]abi.Part]},
		"last":           {events(says(0, "Yes."), thinks(1, "one"), says(2, " "), stops("end_turn")), slices.Clone[[]abi.Part]},
		"one is dropped": {whole, func(parts []abi.Part) []abi.Part { return parts[1:] }},
		"one is damaged": {whole, func(parts []abi.Part) []abi.Part { parts[0].Opaque = append(parts[0].Opaque, '"'); return parts }},
	} {
		c := begun(t)
		c.Respond(accepted, tc.frames...)
		body := c.Start(pt.Turn(pt.User("hi"), pt.Assistant(tc.change(c.Reply)...), pt.User("And?"))).Body
		if got := gjson.GetBytes(body, "messages.1.content.#.type").Raw; got != `["text"]` {
			t.Errorf("%s: got %s", name, body)
		}
	}
}

func TestRefusedThinkingIsWithheldFromThenOn(t *testing.T) {
	for _, message := range []string{
		"messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
		"messages.1.content.0: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
	} {
		c, turn := newCall(t, `{"model":"m","max_retries":0}`), pt.Turn(pt.User("hi"))
		refuse := func() string {
			return outcome(c.Respond(abi.Response{Status: 400}, abi.Frame{Data: []byte(complaint("invalid_request_error", message))}))
		}
		resend := func() {
			c.Start(turn)
			if got := refuse(); got != "retried" {
				t.Fatal(got)
			}
			if got := thinkingIn(c.Step(abi.Event{Kind: abi.EventTimer, Turn: &turn}).Request); got != "" {
				t.Fatalf("%q went again", got)
			}
		}
		c.Start(turn)
		converse(c, &turn, "one")
		resend()
		if got := refuse(); !strings.Contains(got, message) {
			t.Errorf("a second refusal: %s", got)
		}

		resend()
		c.Respond(accepted, events(says(0, "No thought."), stops("end_turn"))...)
		turn.Messages = append(turn.Messages, pt.Assistant(c.Reply...), pt.User("And?"))
		c.Start(turn)
		converse(c, &turn, "two")
		if got := thinkingIn(c.Start(turn)); got != "two" {
			t.Errorf("got %q", got)
		}
	}
}
