package effect_test

import (
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// A stream is a body under HTTP 200, and what must come of it.
type stream struct {
	name, body string

	output    string
	calls     []abi.Part // an empty CallID stands for a minted one
	truncated bool
	tokens    [2]int64
	masks     int
	code      api.Code
	words     string // in the error
	retried   bool
}

const (
	done    = "data: [DONE]\n\n"
	expired = `{"code":401,"message":"token expired"}`
)

func data(json string) string { return "data: " + json + "\n\n" }

func change(delta string) string { return data(`{"choices":[{"delta":` + delta + `}]}`) }

func content(s string) string { return change(`{"content":"` + s + `"}`) }

func calling(calls string) string { return change(`{"tool_calls":[` + calls + `]}`) }

func ending(reason string) string {
	return data(`{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`)
}

var (
	stop     = ending("stop") + done
	longLine = strings.Repeat("x", 70_000)
	addOne   = `{"index":0,"id":"a","function":{"name":"add","arguments":"{\"n\":1}"}}`
	addedOne = toolCall("a", "add", `{"n":1}`)
)

var streams = []stream{
	// The SSE standard, and bodies that stray from it.
	{name: "comment-only frames", body: ": OPENROUTER PROCESSING\n\n" + content("a") + ":\n\n" + stop, output: "a"},
	{name: "no space after the colon", body: strings.ReplaceAll(content("a")+stop, "data: ", "data:"), output: "a"},
	{name: "CRLF", body: strings.ReplaceAll(content("a")+stop, "\n", "\r\n"), output: "a"},
	{name: "CR", body: strings.ReplaceAll(content("a")+stop, "\n", "\r"), output: "a"},
	{name: "byte order mark", body: "\uFEFF" + content("a") + stop, output: "a"},
	{name: "data on several lines", body: change("\ndata: {\"content\":\"a\"}") + stop, output: "a"},
	{name: "named events", body: "event: ping\ndata: 12:00\n\ndata:\n\nevent: message\n" + content("a") + stop, output: "a"},
	{name: "a line over 64 KiB", body: content(longLine) + stop, output: longLine},
	{name: "no last blank line", body: content("a") + strings.TrimSpace(ending("stop")), output: "a"},
	{name: "no DONE", body: content("a") + ending("stop"), output: "a"},
	{name: "data after DONE", body: content("a") + stop + content("b"), output: "a"},
	{name: "usage cut short", body: content("a") + ending("stop") + `data: {"usa`, output: "a"},
	{
		name: "plain JSON", output: "a", calls: []abi.Part{addedOne, toolCall("", "now", "{}")}, tokens: [2]int64{3, 4},
		body: `{"choices":[{"message":{"content":"a","tool_calls":[` + addOne + ",\n" + `{"index":0,"function":{"name":"now"}}]},` +
			`"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":3,"completion_tokens":4}}`,
	},
	{name: "a web page", body: "<html>\n<p>Welcome</p>\n", code: api.CodeUpstreamFailed, words: "check the provider's url"},

	// Text.
	{name: "a character split across reads", body: content("é€😀") + stop, output: "é€😀"},
	{name: "a character split across chunks", body: content("a\xf0\x9f") + content("\x98") + content("\x80b") + stop, output: "a😀b"},
	{name: "a surrogate pair split across chunks", body: content(`a\ud83d`) + content("") + content(`\ude00\\ud83d`) + stop, output: `a😀\ud83d`},
	{name: "halves of characters", body: content("\xe2") + content(`a\ud83d`) + stop, output: "\uFFFDa\uFFFD"},
	{name: "refusal", body: change(`{"content":null,"refusal":"No."}`) + stop, output: "No."},
	{name: "content in blocks", body: change(`{"content":[{"type":"thinking"},{"type":"text","text":"a"}]}`) + stop, output: "a"},
	{name: "an empty reply", body: stop},
	{name: "text cut by length", body: content("one two.") + ending("length") + done, output: "one two.", truncated: true},
	{
		name: "OpenAI", output: "a", tokens: [2]int64{7, 1},
		body: data(`{"object":"chat.completion.chunk","choices":[],"error":null}`) +
			data(`{"choices":[{"index":0,"delta":{"role":"assistant","content":"a","tool_calls":null},"finish_reason":null}],"usage":null,"obfuscation":"x"}`) +
			ending("stop") + data(`{"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":1}}`) + done,
	},

	// Tool calls.
	{
		name: "interleaved calls", calls: []abi.Part{addedOne, toolCall("b", "now", `{"e":"😀"}`)},
		body: calling(`{"index":0,"id":"a","type":"function","function":{"name":"add","arguments":""}}`) +
			calling(`{"index":1,"id":"b","function":{"name":"now"}},{"index":0,"function":{"arguments":"{\"n\""}}`) +
			calling(`{"index":1,"function":{"arguments":"{\"e\":\"\ud83d"}}`) + calling(`{"index":1,"function":{"arguments":"\ude00\"}"}}`) +
			calling(`{"index":0,"function":{"arguments":":1}"}}`) + ending("tool_calls") + done,
	},
	{
		name: "empty arguments", calls: []abi.Part{toolCall("a", "now", "{}")},
		body: calling(`{"index":0,"id":"a","function":{"name":"now","arguments":""}}`) + ending("tool_calls") + done,
	},
	{name: "calls that finish with stop", body: calling(addOne) + stop, calls: []abi.Part{addedOne}},
	{
		name: "calls cut by length", body: content("So.") + calling(addOne) + ending("length") + done,
		output: "So.", truncated: true, code: api.CodeTruncated, words: "raise the token limit",
	},
	{
		name: "index -1", calls: []abi.Part{addedOne, toolCall("b", "now", "{}")},
		body: calling(`{"index":-1,"id":"a","function":{"name":"add","arguments":"{\"n\""}}`) +
			calling(`{"index":-1,"function":{"arguments":":1}"}}`) + calling(`{"index":-1,"id":"b","function":{"name":"now"}}`) + stop,
	},
	{
		name: "no index and no id", calls: []abi.Part{toolCall("", "now", "{}"), toolCall("", "now", "{}")},
		body: strings.Repeat(calling(`{"function":{"name":"now","arguments":"{}"}}`), 2) + stop,
	},
	{
		name: "id and name in every chunk", calls: []abi.Part{addedOne},
		body: calling(`{"index":0,"id":"a","function":{"name":"add","arguments":"{\"n\""}}`) +
			calling(`{"index":0,"id":"a","function":{"name":"add","arguments":":1}"}}`) + stop,
	},
	{name: "arguments as an object", body: calling(`{"id":"a","function":{"name":"add","arguments":{"n":1}}}`) + stop, calls: []abi.Part{addedOne}},
	{name: "function_call", body: change(`{"function_call":{"name":"now"}}`) + ending("function_call") + done, calls: []abi.Part{toolCall("", "now", "{}")}},

	// Failures.
	{
		name: "an error object", body: content("So.") + data(`{"error":{"message":"boom","type":"server_error"}}`),
		output: "So.", code: api.CodeUpstreamFailed, words: "HTTP 200: boom",
	},
	{name: "an error as plain JSON", body: `{"error":"boom"}`, code: api.CodeUpstreamFailed, words: ": boom"},
	{name: "an error event", body: "event: error\ndata: boom\n\n", code: api.CodeUpstreamFailed, words: ": boom"},
	{name: "an error after the finish", body: ending("stop") + data(`{"object":"error","message":"boom"}`), code: api.CodeUpstreamFailed, words: ": boom"},
	{name: "no finish reason", body: content("So.") + done, output: "So.", code: api.CodeUpstreamFailed, words: "no finish reason", retried: true},
	{name: "an empty body", code: api.CodeUpstreamFailed, words: "no finish reason", retried: true},
	{name: "a damaged chunk", body: data(`{"choices":[{"del`) + stop, code: api.CodeUpstreamFailed, words: "not valid JSON", retried: true},
	{name: "content_filter", body: content("So.") + ending("content_filter") + done, output: "So.", code: api.CodeUpstreamFailed, words: "content filter"},
	{name: "finish reason error", body: ending("error") + done, code: api.CodeUpstreamFailed, words: "finish reason error"},
	{name: "calls with an unknown finish reason", body: calling(addOne) + ending("Eclipse") + stop, code: api.CodeUpstreamFailed, words: ": Eclipse"},
	{name: "null as a string", body: ending("null") + content("a") + stop, output: "a"},
	{name: "only null as a string", body: ending("null") + done, code: api.CodeUpstreamFailed, words: "no finish reason", retried: true},
	{name: "a body with no choices", body: expired, code: api.CodeUpstreamFailed, words: "may use this model): " + expired},
	{name: "a body with empty choices", body: `{"choices":[],"msg":"log in"}`, code: api.CodeUpstreamFailed, words: `"log in"`},
	{name: "one event with no choices", body: data(expired) + done, code: api.CodeUpstreamFailed, words: expired},
	{name: "a last event with no choices", body: content("So.") + data(expired), output: "So.", code: api.CodeUpstreamFailed, words: expired, retried: true},
	{name: "a first event with no choices", body: data(`{"type":"ping"}`) + content("a") + stop, output: "a"},
	{
		name: "a stream that ends before its choices", body: data(`{"object":"chat.completion.chunk","choices":[]}`),
		code: api.CodeUpstreamFailed, words: "no finish reason", retried: true,
	},

	// Compatible servers.
	{
		name: "vLLM", output: "ab", tokens: [2]int64{5, 3},
		body: data(`{"choices":[{"delta":{"reasoning":"hm","content":"a"}}],"usage":{"prompt_tokens":5,"completion_tokens":2}}`) +
			data(`{"choices":[{"delta":{"content":"b"},"finish_reason":"stop","stop_reason":7}],"usage":{"prompt_tokens":5,"completion_tokens":3}}`) + done,
	},
	{name: "vLLM error, then DONE", body: data(`{"error":{"message":"boom","code":400}}`) + done, code: api.CodeUpstreamFailed, words: ": boom"},
	{
		name: "llama.cpp", calls: []abi.Part{addedOne},
		body: change(`{"role":"assistant","content":null}`) + change(`{"reasoning_content":"hm"}`) +
			calling(`{"index":0,"id":"a","function":{"name":"add","arguments":"{"}}`) +
			calling(`{"index":0,"function":{"arguments":"\"n\":1}"}}`) + ending("tool_calls") + done,
	},
	{
		name: "llama.cpp error line", code: api.CodeUpstreamFailed, words: "larger context): too long",
		body: `error: {"code":400,"message":"too long","type":"exceed_context_size_error"}` + "\n\n" + done,
	},
	{
		name: "Ollama whole calls", calls: []abi.Part{addedOne, toolCall("b", "now", "{}")},
		body: calling(addOne) + calling(`{"index":0,"id":"b","function":{"name":"now","arguments":"{}"}}`) + ending("tool_calls") + done,
	},
	{name: "Ollama's own finish reason", body: ending("unload") + done, code: api.CodeUpstreamFailed, words: ": unload"},
	{name: "Together's eos", body: content("a") + calling(addOne) + ending("eos") + done, output: "a", calls: []abi.Part{addedOne}},
	{
		name: "Mistral's model_length", truncated: true, code: api.CodeTruncated, words: "were not run",
		body: calling(`{"index":0,"id":"a","function":{"name":"now","arguments":""}}`) + ending("model_length") + done,
	},
	{
		name: "DeepSeek out of resources", body: content("So.") + ending("insufficient_system_resource") + done,
		output: "So.", code: api.CodeUpstreamFailed, words: "finish reason insufficient_system_resource", retried: true,
	},
	{name: "Ollama error", body: content("So.") + content(""), output: "So.", code: api.CodeUpstreamFailed, words: "after 2 attempts", retried: true},
	{
		name: "OpenRouter error by name", code: api.CodeUpstreamFailed, words: ": gone",
		body: data(`{"error":{"code":"server_error","message":"gone"},"choices":[{"delta":{"content":""},"finish_reason":"error"}]}`),
	},
	{
		name: "OpenRouter error by number", code: api.CodeUpstreamFailed, words: ": gone", retried: true,
		body: data(`{"error":{"code":502,"message":"gone"},"choices":[{"delta":{"content":""},"finish_reason":"error"}]}`),
	},

	// Secrets.
	{name: "a whole secret", body: content("a "+secret+" b") + stop, output: "a " + redact.Mask + " b", masks: 1},
	{name: "a secret across chunks", body: content("a "+secret[:3]) + content(secret[3:15]) + content(secret[15:]+" b") + stop, output: "a " + redact.Mask + " b", masks: 1},
	{
		name: "a secret across arguments", calls: []abi.Part{toolCall("a", "add", `{"k":"`+redact.Mask+`"}`)}, masks: 1,
		body: calling(`{"index":0,"id":"a","function":{"name":"add","arguments":"{\"k\":\"`+secret[:9]+`"}}`) +
			calling(`{"index":0,"function":{"arguments":"`+secret[9:]+`\"}"}}`) + stop,
	},
	{name: "a secret in an error", body: data(`{"error":"bad ` + secret + `"}`), masks: 1, code: api.CodeUpstreamFailed, words: "bad " + redact.Mask},
}
