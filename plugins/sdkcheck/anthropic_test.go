package sdkcheck

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/anthropic"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
)

const anthropicConfig = `{"model":"m","extra_body":{"thinking":{"type":"adaptive"},"cache_control":{"type":"ephemeral"}}}`

// askAnthropicSDK decodes a request into the SDK's type, sends that, and accumulates the reply.
func (s *server) askAnthropicSDK(t pt.Fataler, body []byte) (message sdk.Message, err error) {
	var params sdk.MessageNewParams
	check(t, json.Unmarshal(body, &params))
	service := sdk.NewMessageService(option.WithBaseURL(s.URL), option.WithHTTPClient(s.Client()), option.WithAPIKey(key), option.WithMaxRetries(0))
	stream := service.NewStreaming(context.Background(), params)
	defer stream.Close()
	for stream.Next() {
		check(t, message.Accumulate(stream.Current()))
	}
	return message, stream.Err()
}

func anthropicScript(events ...string) string {
	var script strings.Builder
	for _, data := range events {
		fmt.Fprintf(&script, "event: %s\ndata: %s\n\n", gjson.Get(data, "type").Str, data)
	}
	return script.String()
}

func drawAnthropicBlock(t *rapid.T, index int, kind string) (events []string) {
	start := func(content string) {
		events = append(events, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, content))
	}
	stream := func(kind, field, text string) {
		for _, piece := range pieces(t, text) {
			events = append(events, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":%q,%q:%s}}`, index, kind, field, quote(piece)))
		}
	}
	switch kind {
	case "text":
		start(`{"type":"text","text":` + quote(words.Draw(t, "text")) + `}`)
		stream("text_delta", "text", anyText.Draw(t, "more"))
	case "tool_use":
		start(fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":"f%d","input":{}}`, index, index))
		stream("input_json_delta", "partial_json", rapid.OneOf(arguments, rapid.Just("")).Draw(t, "input"))
	case "thinking":
		start(`{"type":"thinking","thinking":"","signature":""}`)
		stream("thinking_delta", "thinking", anyText.Draw(t, "thinking"))
		stream("signature_delta", "signature", words.Draw(t, "signature"))
	default:
		start(`{"type":"redacted_thinking","data":` + quote(words.Draw(t, "data")) + `}`)
	}
	return append(events, `{"type":"ping"}`, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
}

// drawAnthropicStream makes a reply as the service does: it ends in text or a call, and two texts never touch.
func drawAnthropicStream(t *rapid.T, stopReason string) []string {
	kinds := rapid.SliceOfN(rapid.SampledFrom([]string{"text", "tool_use", "thinking", "redacted_thinking"}), 0, 5).Draw(t, "kinds")
	kinds = append(kinds, rapid.SampledFrom([]string{"text", "tool_use"}).Draw(t, "last"))
	var blocks [][]string
	for i, kind := range slices.CompactFunc(kinds, func(a, b string) bool { return a == "text" && b == "text" }) {
		blocks = append(blocks, drawAnthropicBlock(t, i, kind))
	}
	usage := func() string {
		members := fmt.Sprintf(`"output_tokens":%d`, tokens.Draw(t, "output"))
		for _, name := range []string{"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"} {
			given := fmt.Sprintf(`,%q:%d`, name, tokens.Draw(t, name))
			members += rapid.SampledFrom([]string{given, `,"` + name + `":null`, ""}).Draw(t, "count")
		}
		return `"usage":{` + members + `}`
	}
	return slices.Concat(
		[]string{`{"type":"message_start","message":{"type":"message","role":"assistant","content":[],"stop_reason":null,` + usage() + `}}`},
		interleave(t, blocks),
		[]string{
			`{"type":"message_delta","delta":{"stop_reason":null},` + usage() + `}`,
			`{"type":"message_delta","delta":{"stop_reason":"` + stopReason + `"},` + usage() + `}`,
			`{"type":"message_stop"}`,
		})
}

// A reply is compared in the form in which each side would send it back, as that shows its thinking too.
func TestAnthropicReplies(t *testing.T) {
	s := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		s.play(anthropicScript(drawAnthropicStream(t, rapid.SampledFrom([]string{"end_turn", "tool_use"}).Draw(t, "reason"))...))
		c, turn := &pt.Call{T: t, Plugin: anthropic.Plugin(), Config: anthropicConfig}, pt.Turn(pt.User("hi"))
		ours := s.ask(c, "", turn)
		theirs, err := s.askAnthropicSDK(t, s.got().body)
		check(t, err)

		u := theirs.Usage
		same(t, ours.Finish, &abi.Finish{InputTokens: u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens, OutputTokens: u.OutputTokens})
		want, err := json.Marshal(theirs.ToParam())
		check(t, err)
		turn.Messages = append(turn.Messages, pt.Assistant(c.Reply...))
		same(t, parse(t, []byte(gjson.GetBytes(c.Start(turn).Body, "messages.1").Raw)), parse(t, want))
	})
}

func TestAnthropicStopReasons(t *testing.T) {
	s := newServer(t)
	for reason, want := range map[sdk.StopReason]*abi.Finish{
		sdk.StopReasonEndTurn: {}, sdk.StopReasonStopSequence: {}, sdk.StopReasonToolUse: {},
		sdk.StopReasonMaxTokens: {Truncated: true}, sdk.StopReasonModelContextWindowExceeded: {Truncated: true},
		sdk.StopReasonPauseTurn: nil, sdk.StopReasonRefusal: nil, sdk.StopReasonSchemaEnforcementFailed: nil,
	} {
		s.play(anthropicScript(`{"type":"message_delta","delta":{"stop_reason":"` + string(reason) + `"}}`))
		got := s.ask(&pt.Call{T: t, Plugin: anthropic.Plugin(), Config: anthropicConfig}, "", pt.Turn(pt.User("hi")))
		if same(t, got.Finish, want); want == nil && !strings.Contains(got.Error.Message, "(stop reason "+string(reason)) {
			t.Errorf("%s is not known: %v", reason, got.Error)
		}
	}
}

func TestAnthropicErrorsInAStream(t *testing.T) {
	s := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		events := drawAnthropicStream(t, "end_turn")
		at := rapid.IntRange(0, len(events)-1).Draw(t, "at")
		s.play(anthropicScript(slices.Insert(events, at, `{"type":"error","error":{"type":"overloaded_error","message":"too busy"}}`)...))
		ours := s.ask(&pt.Call{T: t, Plugin: anthropic.Plugin(), Config: `{"model":"m","max_retries":0}`}, "", pt.Turn(pt.User("hi")))
		_, theirs := s.askAnthropicSDK(t, s.got().body)
		require(t, strings.Contains(fmt.Sprint(ours.Error), "too busy") && strings.Contains(fmt.Sprint(theirs), "too busy"), "got %+v and %v", ours, theirs)
	})
}

func TestAnthropicRequests(t *testing.T) {
	s := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		turn := withReasoning(t, drawTurn(t))
		s.ask(&pt.Call{T: t, Plugin: anthropic.Plugin(), Config: anthropicConfig}, "", turn)
		ours := s.got()
		_, err := s.askAnthropicSDK(t, ours.body)
		check(t, err)
		sameRequest(t, ours, s.got(), "Anthropic-Version")
		require(t, !strings.Contains(string(ours.body), "openai's"), "another provider's reasoning was sent")
		anthropicAccepts(t, gjson.ParseBytes(ours.body)).hasAllOf(t, turn)
	})
}

// The comparison of requests would prove nothing if the SDK kept what it does not know.
func TestAnthropicSDKDropsUnknownMembers(t *testing.T) {
	s := newServer(t)
	_, err := s.askAnthropicSDK(t, []byte(`{"odd":1,"messages":[{"role":"user","odd":1,"content":[{"type":"text","text":"kept","odd":1}]}]}`))
	if body := string(s.got().body); err != nil || strings.Contains(body, "odd") || !strings.Contains(body, "kept") {
		t.Error(body, err)
	}
}

// anthropicAccepts holds a request to the service's rules that the SDK's types do not express.
func anthropicAccepts(t *rapid.T, body gjson.Result) *transcript {
	text := func(block gjson.Result) string {
		require(t, strings.TrimSpace(block.Get("text").Str) != "", "a text block is blank")
		return block.Get("text").Str
	}
	for _, block := range body.Get("system").Array() {
		text(block)
	}
	distinctPlainNames(t, body.Get("tools.#.name"))
	distinctPlainNames(t, body.Get(`messages.#.content.#(type=="tool_use")#.id|@flatten`))

	got, messages := new(transcript), body.Get("messages").Array()
	require(t, len(messages)%2 == 1, "the last message is not the user's")
	var due []string
	for i, m := range messages {
		same(t, m.Get("role").Str, []string{"user", "assistant"}[i%2])
		blocks := m.Get("content").Array()
		require(t, len(blocks) > 0 && blocks[len(blocks)-1].Get("type").Str != "thinking", "message %d is empty or ends in thinking", i)
		for _, b := range blocks {
			kind := b.Get("type").Str
			require(t, i%2 == 1 || (kind == "tool_result") == (len(due) > 0), "message %d does not begin with exactly the results", i)
			switch kind {
			case "text":
				if got.texts = append(got.texts, text(b)); i%2 == 0 {
					got.lastTask = text(b)
				}
			case "tool_use":
				require(t, plainName.MatchString(b.Get("name").Str), "the name in %s", b)
				due, got.arguments = append(due, b.Get("id").Str), append(got.arguments, b.Get("input").Raw)
			case "tool_result":
				same(t, b.Get("tool_use_id").Str, due[0])
				if due = due[1:]; b.Get("content").Exists() || b.Get("is_error").Bool() {
					got.results = append(got.results, text(b.Get("content.0")))
				}
			}
		}
		require(t, i%2 == 1 || len(due) == 0, "the calls %q have no result", due)
	}
	return got
}
