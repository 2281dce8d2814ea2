package main

import (
	"fmt"
	"net/http"
)

// modelConfig takes the scripted model's URL. It ends in the agent's table, so that keys can be added.
const modelConfig = `
[providers.scripted]
plugin = "openai"
url = "%s/v1"
config = { model = "scripted" }

[agents.scripted]
provider = "scripted"
`

// A completion is a scripted model's reply, streamed as OpenAI's Chat Completions are.
// Its methods report no failure: the run would not succeed, and that is checked.
type completion struct{ w http.ResponseWriter }

func beginCompletion(w http.ResponseWriter) completion {
	w.Header().Set("Content-Type", "text/event-stream")
	return completion{w}
}

// say takes plain ASCII, which Go and JSON quote alike.
func (c completion) say(text string) { c.send(fmt.Sprintf(`{"content":%q}`, text), "null") }

func (c completion) callTool(id, name, arguments string) {
	c.send(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]}`, id, name, arguments), "null")
}

func (c completion) finish(reason string) {
	c.send("{}", `"`+reason+`"`)
	fmt.Fprint(c.w, "data: [DONE]\n\n")
}

func (c completion) send(delta, finishReason string) {
	fmt.Fprintf(c.w, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","model":"scripted",`+
		`"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`+"\n\n", delta, finishReason)
	_ = http.NewResponseController(c.w).Flush()
}
