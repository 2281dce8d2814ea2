// A Holdfast provider. With no config it answers by itself, and with a model it
// asks a Chat Completions service.
package main

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

var plugin = guest.Plugin{
	Name:    "PLUGIN_NAME",
	Version: "0.1.0",
	// `holdfast plugin test` uses the first example as the config.
	ConfigSchema: `{
		"type": "object",
		"additionalProperties": false,
		"properties": {"model": {"type": "string", "minLength": 1}},
		"examples": [{"model": "small"}]
	}`,
	Provider: provider{},
}

func init() { guest.Register(plugin) }

func main() {} // The host never runs it.

type provider struct{}

// Step turns one event into actions. The next event may go to another instance,
// so whatever it will need goes in State.
func (provider) Step(call *guest.Call, step *abi.Step) (*abi.StepResult, error) {
	status := string(step.State)
	switch event := step.Event; {
	case event.Kind == abi.EventStart && event.Turn != nil && len(event.Turn.Messages) > 0:
		return start(call.Config, event.Turn)
	case event.Kind == abi.EventResponse && event.Response != nil:
		return &abi.StepResult{State: []byte(strconv.Itoa(event.Response.Status))}, nil
	case event.Kind == abi.EventFrames && len(event.Frames) > 0:
		return readAnswer(status, event.Frames[0].Data), nil
	case event.Kind == abi.EventEnd && event.Error != nil:
		return fail(event.Error.Message), nil
	case event.Kind == abi.EventEnd:
		return readAnswer(status, nil), nil
	case event.Kind == abi.EventCancel:
		return &abi.StepResult{}, nil
	}
	return nil, abi.Errorf(abi.Unsupported, "the event %q is unexpected or incomplete", step.Event.Kind)
}

func start(configJSON string, turn *abi.Turn) (*abi.StepResult, error) {
	var config struct{ Model string }
	if err := json.Unmarshal([]byte(cmp.Or(configJSON, "{}")), &config); err != nil {
		return nil, abi.Errorf(abi.Invalid, "config: %v", err)
	}
	if config.Model == "" {
		return finish("You said: "+textOf(turn.Messages[0]), abi.Finish{}), nil
	}

	chat := chatRequest{Model: config.Model}
	if system := strings.TrimSpace(turn.Instructions + "\n\n" + turn.Context); system != "" {
		chat.Messages = append(chat.Messages, chatMessage{"system", system})
	}
	for _, message := range turn.Messages {
		chat.Messages = append(chat.Messages, chatMessage{string(message.Role), textOf(message)})
	}
	body, err := json.Marshal(chat)
	if err != nil {
		return nil, err
	}
	// The host sends this to the provider's url, and adds the credential.
	return &abi.StepResult{Actions: []abi.Action{{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{
		Method:  "POST",
		Path:    "/chat/completions",
		Headers: []abi.Header{{Name: "content-type", Value: "application/json"}},
		Body:    body,
		Framing: abi.FrameWhole,
	}}}}, nil
}

func readAnswer(status string, body []byte) *abi.StepResult {
	var chat chatResponse
	if status != "200" || json.Unmarshal(body, &chat) != nil || len(chat.Choices) == 0 {
		return fail("the service answered " + status + " with no completion: " + string(body))
	}
	return finish(chat.Choices[0].Message.Content, abi.Finish{
		Truncated:    chat.Choices[0].FinishReason != "stop",
		InputTokens:  chat.Usage.PromptTokens,
		OutputTokens: chat.Usage.CompletionTokens,
	})
}

func finish(text string, end abi.Finish) *abi.StepResult {
	return &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: text}}},
		{Kind: abi.ActionFinish, Finish: &end},
	}}
}

func fail(message string) *abi.StepResult {
	return &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionFail, Error: &abi.Error{Code: abi.Unavailable, Message: message}},
	}}
}

func textOf(message abi.Message) string {
	var text strings.Builder
	for _, part := range message.Parts {
		if part.Kind == abi.PartText {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

type chatRequest struct {
	Model    string        `json:"model"`
	Messages []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatResponse struct {
	Choices []struct {
		Message      chatMessage `json:"message"`
		FinishReason string      `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		PromptTokens     int64 `json:"prompt_tokens"`
		CompletionTokens int64 `json:"completion_tokens"`
	} `json:"usage"`
}
