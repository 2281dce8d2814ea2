package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/setup"
)

var markerPattern = regexp.MustCompile(`#[a-z][a-z0-9-]*`)

// readChat fills in a call from a Chat Completions request, and checks it as a
// real service would.
func readChat(r *http.Request, body []byte, call *Received) error {
	chat := gjson.ParseBytes(body)
	switch {
	case r.URL.Path != "/v1/chat/completions":
		return fmt.Errorf("the path is %s, not /v1/chat/completions", r.URL.Path)
	case !gjson.ValidBytes(body):
		return errors.New("the body is not JSON")
	case chat.Get("model").String() != setup.ModelName:
		return fmt.Errorf(`"model" is not %q`, setup.ModelName)
	case chat.Get("stream").Type != gjson.True:
		return errors.New(`"stream" is not true`)
	}
	call.Turn = 1
	var unanswered []string
	for _, message := range chat.Get("messages").Array() {
		role, text := message.Get("role").String(), content(message)
		call.Text += text + "\n"
		if role == "tool" {
			id := message.Get("tool_call_id").String()
			i := slices.Index(unanswered, id)
			if i < 0 {
				return fmt.Errorf("the tool result %q answers no open call of the message before it", id)
			}
			unanswered = slices.Delete(unanswered, i, i+1)
			continue
		}
		if len(unanswered) > 0 {
			break
		}
		if role == "user" && call.Task == "" {
			call.Task = markerPattern.FindString(text)
		}
		if role == "assistant" {
			call.Turn++
			for _, id := range message.Get("tool_calls.#.id").Array() {
				unanswered = append(unanswered, id.String())
			}
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("the tool calls %q have no result", unanswered)
	}
	if call.Task == "" {
		return errors.New("no user message holds the task")
	}
	return nil
}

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
