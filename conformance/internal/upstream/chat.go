package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

var markerPattern = regexp.MustCompile(`#[a-z][a-z0-9-]*`)

// A Message is one of a model call's.
type Message struct {
	Role, Text string
}

// readChat fills in a call from a Chat Completions request, and checks it as a
// real service would. For beyondCore, see [Options].
func readChat(r *http.Request, body []byte, call *Received, beyondCore bool) error {
	chat := gjson.ParseBytes(body)
	switch {
	case r.URL.Path != "/v1/chat/completions":
		return fmt.Errorf("the path is %s, not /v1/chat/completions", r.URL.Path)
	case !gjson.ValidBytes(body):
		return errors.New("the body is not JSON")
	case chat.Get("model").String() != fixture.ModelName:
		return fmt.Errorf(`"model" is not %q`, fixture.ModelName)
	case chat.Get("stream").Type != gjson.True:
		return errors.New(`"stream" is not true`)
	}
	for _, name := range chat.Get("tools.#.function.name").Array() {
		call.Tools = append(call.Tools, name.String())
	}
	messages := chat.Get("messages").Array()
	call.findTask(messages, beyondCore)
	if beyondCore {
		if err := checkCalls(messages); err != nil {
			return err
		}
	}
	if err := call.readMessages(messages); err != nil {
		return err
	}
	if call.Task == "" {
		return errors.New("no user message holds the task")
	}
	return nil
}

// findTask sets the task and the turn. With a history, the task is the last one.
func (call *Received) findTask(messages []gjson.Result, history bool) {
	call.Turn = 1
	for _, message := range messages {
		switch message.Get("role").String() {
		case "assistant":
			call.Turn++
		case "user":
			switch markers := markerPattern.FindAllString(content(message), -1); {
			case len(markers) == 0:
			case history:
				call.Task, call.Turn = markers[len(markers)-1], 1
			case call.Task == "":
				call.Task = markers[0]
			}
		}
	}
}

// readMessages checks that each tool call has one result, straight after its reply.
func (call *Received) readMessages(messages []gjson.Result) error {
	var unanswered []string
	place := map[string]int{} // in call.Messages, of each open call's result
	for _, message := range messages {
		m := Message{message.Get("role").String(), content(message)}
		call.Text += m.Text + "\n"
		if m.Role == "tool" {
			id := message.Get("tool_call_id").String()
			i := slices.Index(unanswered, id)
			if i < 0 {
				return fmt.Errorf("the tool result %q answers no open call of the message before it", id)
			}
			unanswered, call.Messages[place[id]] = slices.Delete(unanswered, i, i+1), m
			continue
		}
		if len(unanswered) > 0 {
			break
		}
		call.Messages = append(call.Messages, m)
		if m.Role == "assistant" {
			for _, id := range message.Get("tool_calls.#.id").Array() {
				unanswered, place[id.String()] = append(unanswered, id.String()), len(call.Messages)
				call.Messages = append(call.Messages, Message{})
			}
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("the tool calls %q have no result", unanswered)
	}
	return nil
}

// checkCalls refuses the tool calls in a history that the stricter services do.
func checkCalls(messages []gjson.Result) error {
	seen := map[string]bool{}
	for _, message := range messages {
		for _, call := range message.Get("tool_calls").Array() {
			id, arguments := call.Get("id").String(), call.Get("function.arguments").String()
			switch {
			case id == "":
				return errors.New("a tool call in the history has no id")
			case seen[id]:
				return fmt.Errorf("two tool calls in the history have the id %q", id)
			case !isObject(arguments):
				return fmt.Errorf("the arguments of the tool call %q in the history are not a JSON object", id)
			}
			seen[id] = true
		}
	}
	return nil
}

func isObject(text string) bool { return gjson.Valid(text) && gjson.Parse(text).IsObject() }

// content returns a message's text, which is a string or a list of parts.
func content(message gjson.Result) string {
	c := message.Get("content")
	if !c.IsArray() {
		return c.String()
	}
	var text strings.Builder
	for _, part := range c.Get("#.text").Array() {
		text.WriteString(part.String())
	}
	return text.String()
}
