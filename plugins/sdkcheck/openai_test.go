package sdkcheck

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
	"github.com/holdfast/holdfast/plugins/provider/openai"
)

const openAIConfig = `{"model":"m","max_completion_tokens":9,"temperature":0.5,"max_retries":0}`

// askOpenAISDK decodes a request into the SDK's type, sends that, and accumulates the reply.
func (s *server) askOpenAISDK(t pt.Fataler, body []byte) (sdk.ChatCompletion, error) {
	var params sdk.ChatCompletionNewParams
	check(t, json.Unmarshal(body, &params))
	service := sdk.NewChatCompletionService(option.WithBaseURL(s.URL+"/v1"), option.WithHTTPClient(s.Client()), option.WithAPIKey(key), option.WithMaxRetries(0))
	stream := service.NewStreaming(context.Background(), params)
	defer stream.Close()
	var reply sdk.ChatCompletionAccumulator
	for stream.Next() {
		if !reply.AddChunk(stream.Current()) {
			t.Fatalf("the SDK refused %s", stream.Current().RawJSON())
		}
	}
	return reply.ChatCompletion, stream.Err()
}

func openAIScript(chunks ...string) string {
	return "data: " + strings.Join(chunks, "\n\ndata: ") + "\n\ndata: [DONE]\n\n"
}

func drawOpenAIStream(t *rapid.T) (chunks []string) {
	const head = `{"id":"c","object":"chat.completion.chunk","choices":`
	chunk := func(delta, reason string) string {
		return head + `[{"index":0,"delta":` + delta + `,"finish_reason":` + reason + `}],"usage":null}`
	}
	chunks = append(chunks, chunk(`{"role":"assistant","content":null}`, "null"))
	member := rapid.SampledFrom([]string{"content", "refusal"}).Draw(t, "member")
	for _, piece := range pieces(t, anyText.Draw(t, "text")) {
		chunks = append(chunks, chunk(`{"`+member+`":`+quote(piece)+`}`, "null"))
	}
	calls := make([][]string, rapid.IntRange(0, 3).Draw(t, "calls"))
	for i := range calls {
		add := func(members string) {
			calls[i] = append(calls[i], chunk(fmt.Sprintf(`{"tool_calls":[{"index":%d,%s}]}`, i, members), "null"))
		}
		add(fmt.Sprintf(`"id":"call_%d","type":"function","function":{"name":"f%d","arguments":""}`, i, i))
		for _, piece := range pieces(t, arguments.Draw(t, "arguments")) {
			add(`"function":{"arguments":` + quote(piece) + `}`)
		}
	}
	return append(append(chunks, interleave(t, calls)...),
		chunk("{}", quote(rapid.SampledFrom([]string{"stop", "tool_calls", "length"}).Draw(t, "reason"))),
		fmt.Sprintf(`%s[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, head, tokens.Draw(t, "input"), tokens.Draw(t, "output")))
}

func TestOpenAIReplies(t *testing.T) {
	s := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		s.play(openAIScript(drawOpenAIStream(t)...))
		c := &pt.Call{T: t, Plugin: openai.Plugin(), Config: openAIConfig}
		ours := s.ask(c, "/v1", pt.Turn(pt.User("hi")))
		theirs, err := s.askOpenAISDK(t, s.got().body)
		check(t, err)

		choice, u := theirs.Choices[0], theirs.Usage
		same(t, ours.Finish, &abi.Finish{Truncated: choice.FinishReason == "length", InputTokens: u.PromptTokens, OutputTokens: u.CompletionTokens})
		var want []abi.Part
		if text := choice.Message.Content + choice.Message.Refusal; text != "" {
			want = append(want, pt.Text(text))
		}
		for _, call := range choice.Message.ToolCalls {
			want = append(want, pt.ToolCall(call.ID, call.Function.Name, call.Function.Arguments))
		}
		same(t, c.Reply, want)
	})
}

func TestOpenAIErrorsInAStream(t *testing.T) {
	s := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		chunks := drawOpenAIStream(t)
		s.play(openAIScript(slices.Insert(chunks, rapid.IntRange(0, len(chunks)).Draw(t, "at"), `{"error":{"message":"too busy"}}`)...))
		ours := s.ask(&pt.Call{T: t, Plugin: openai.Plugin(), Config: openAIConfig}, "/v1", pt.Turn(pt.User("hi")))
		_, theirs := s.askOpenAISDK(t, s.got().body)
		require(t, strings.Contains(fmt.Sprint(ours.Error), "too busy") && strings.Contains(fmt.Sprint(theirs), "too busy"), "got %+v and %v", ours, theirs)
	})
}

func TestOpenAIRequests(t *testing.T) {
	s := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		turn := drawTurn(t)
		s.ask(&pt.Call{T: t, Plugin: openai.Plugin(), Config: openAIConfig}, "/v1", turn)
		ours := s.got()
		_, err := s.askOpenAISDK(t, ours.body)
		check(t, err)
		// The API takes a null content and none alike. The SDK writes none, which some compatible servers refuse.
		ours.body = bytes.ReplaceAll(ours.body, []byte(`{"role":"assistant","content":null,`), []byte(`{"role":"assistant",`))
		sameRequest(t, ours, s.got())
		require(t, !strings.Contains(string(ours.body), "anthropic's"), "another provider's thinking was sent")
		openAIAccepts(t, gjson.ParseBytes(ours.body)).hasAllOf(t, turn)
	})
}

// The comparison of requests would prove nothing if the SDK kept what it does not know.
func TestOpenAISDKDropsUnknownMembers(t *testing.T) {
	s := newServer(t)
	_, err := s.askOpenAISDK(t, []byte(`{"odd":1,"messages":[{"role":"user","odd":1,"content":"kept"}]}`))
	if body := string(s.got().body); err != nil || strings.Contains(body, "odd") || !strings.Contains(body, "kept") {
		t.Error(body, err)
	}
}

// openAIAccepts holds a request to the service's rules that the SDK's types do not express.
func openAIAccepts(t *rapid.T, body gjson.Result) *transcript {
	require(t, body.Get("tools").Raw != "[]", "the list of tools is empty")
	distinctPlainNames(t, body.Get("tools.#.function.name"))
	var (
		got  = new(transcript)
		seen = map[string]bool{}
		due  []string
		last string
	)
	for i, m := range body.Get("messages").Array() {
		role, content := m.Get("role").Str, m.Get("content")
		require(t, (role == "tool") == (len(due) > 0), "message %d: calls must be followed by exactly their results", i)
		require(t, role == "tool" || role != last, "message %d repeats a role, which some chat templates refuse", i)
		require(t, content.Type == gjson.String || m.Get("tool_calls.0").Exists(), "message %d has no content", i)
		switch last = role; role {
		case "user":
			got.texts, got.lastTask = append(got.texts, content.Str), content.Str
		case "assistant":
			got.texts = append(got.texts, content.Str)
			for _, call := range m.Get("tool_calls").Array() {
				id := call.Get("id").Str
				require(t, id != "" && len(id) <= 40 && !seen[id] && plainName.MatchString(call.Get("function.name").Str), "the call %s", call)
				seen[id], due, got.arguments = true, append(due, id), append(got.arguments, call.Get("function.arguments").Str)
			}
		case "tool":
			same(t, m.Get("tool_call_id").Str, due[0])
			due, got.results = due[1:], append(got.results, content.Str)
		}
	}
	require(t, len(due) == 0 && last != "assistant", "the model has nothing to answer")
	return got
}
