package anthropic

import (
	"cmp"
	"hash"
	"hash/fnv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/history"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// The API refuses a blank text block, and a failed call with no content.
const (
	blankTask  = "(This message is empty.)"
	blankError = "The tool failed, and gave no message."
)

// send begins an attempt.
func (s *step) send(turn *abi.Turn) {
	config := gjson.Parse(s.config)
	r := &request{names: history.AliasesFor(turn.Tools), hash: fnv.New64a()}
	if s.replay == withheld {
		r.replay = withheld
	}
	r.settings(config, len(turn.Tools) > 0)
	r.hashed = len(r.Bytes) // the settings may change without harm to thinking
	if !history.Blank(turn.Instructions) {
		r.Raw(`,"system":[`)
		r.text(turn.Instructions)
		r.Raw("]")
	}
	r.tools(turn.Tools)
	r.Raw(`,"messages":[`)
	r.messages(history.Tidy(turn))

	s.state = state{attempt: s.attempt.Next(), aliases: r.names, replay: r.replay, prefix: r.fingerprint()}
	s.decide(abi.Action{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{
		Method: "POST", Path: "/v1/messages", Headers: headers(config), Body: r.Raw("]}").Bytes, Framing: abi.FrameSSE,
	}})
}

func headers(config gjson.Result) []abi.Header {
	list := []abi.Header{
		{Name: "content-type", Value: "application/json"},
		{Name: "accept", Value: "text/event-stream, application/json"},
		{Name: "anthropic-version", Value: cmp.Or(config.Get("api_version").Str, defaultVersion)},
	}
	var betas []string
	for _, beta := range config.Get("betas").Array() {
		betas = append(betas, beta.Str)
	}
	if len(betas) > 0 {
		list = append(list, abi.Header{Name: "anthropic-beta", Value: strings.Join(betas, ",")})
	}
	if id := config.Get("workspace_id").Str; id != "" {
		list = append(list, abi.Header{Name: "anthropic-workspace-id", Value: id})
	}
	return list
}

// A request is a body in the making.
type request struct {
	wire.JSON
	names  history.Aliases
	replay replay
	hash   hash.Hash64
	hashed int // bytes
}

// fingerprint identifies the instructions, the tools and the messages so far.
func (r *request) fingerprint() int64 {
	r.hash.Write(r.Bytes[r.hashed:])
	r.hashed = len(r.Bytes)
	return int64(r.hash.Sum64())
}

func (r *request) settings(config gjson.Result, hasTools bool) {
	r.Raw(`{"model":`).Str(config.Get("model").Str).Raw(`,"stream":true`)
	r.Raw(`,"max_tokens":`).Raw(cmp.Or(config.Get("max_tokens").Raw, defaultMaxTokens))
	config.Get("extra_body").ForEach(func(key, value gjson.Result) bool {
		if hasTools || key.Str != "tool_choice" {
			r.Member(key, value)
		}
		return true
	})
}

func (r *request) tools(tools []abi.Tool) {
	if len(tools) == 0 {
		return
	}
	r.Raw(`,"tools":[`)
	for _, t := range tools {
		r.Item(`{"name":`).Str(r.names.Function(t.Name))
		if t.Description != "" {
			r.Raw(`,"description":`).Str(t.Description)
		}
		r.Raw(`,"input_schema":`).Raw(cmp.Or(t.Schema, `{"type":"object"}`)).Raw("}")
	}
	r.Raw("]")
}

func (r *request) messages(messages []abi.Message) {
	firstReplay := len(messages)
	if r.replay != withheld {
		firstReplay = lastFreshStart(messages)
	}
	for i, m := range messages {
		if m.Role == abi.RoleAssistant {
			var thoughts []string
			if i >= firstReplay {
				thoughts = thoughtsOf(m.Parts, r.fingerprint())
			}
			r.reply(m.Parts, thoughts)
			continue
		}
		// Results, and a task that follows them, are one message of the user's.
		if i == 0 || messages[i-1].Role == abi.RoleAssistant {
			r.Item(`{"role":"user","content":[`)
		}
		for _, p := range m.Parts {
			switch {
			case p.Kind == abi.PartToolResult:
				r.result(p)
			case history.Blank(p.Text):
				r.text(blankTask)
			default:
				r.text(p.Text)
			}
		}
		if i+1 == len(messages) || messages[i+1].Role == abi.RoleAssistant {
			r.Raw("]}")
		}
	}
}

// reply writes an assistant's message. If there are thoughts, there is one for each part that is a thought.
func (r *request) reply(parts []abi.Part, thoughts []string) {
	r.Item(`{"role":"assistant","content":[`)
	from := 0 // the first part whose text is not written
	endText := func(to int) {
		if text := history.Text(parts[from:to]); !history.Blank(text) {
			r.text(text)
		}
		from = to
	}
	for i, p := range parts {
		switch {
		case p.Kind == abi.PartToolCall:
			endText(i)
			if !strings.HasPrefix(strings.TrimSpace(p.Text), "{") || !gjson.Valid(p.Text) {
				p.Text = "{}"
			}
			r.Item(`{"type":"tool_use","id":`).Str(callID(p.CallID)).Raw(`,"name":`).Str(r.names.Function(p.Name))
			r.Raw(`,"input":`).Raw(p.Text).Raw("}")
		case len(thoughts) > 0 && isThought(p):
			endText(i)
			r.Item(thoughts[0])
			thoughts, r.replay = thoughts[1:], replayed
		}
	}
	endText(len(parts))
	r.Raw("]}")
}

func (r *request) result(p abi.Part) {
	r.Item(`{"type":"tool_result","tool_use_id":`).Str(callID(p.CallID))
	if p.IsError {
		r.Raw(`,"is_error":true`)
		if history.Blank(p.Text) {
			p.Text = blankError
		}
	}
	if !history.Blank(p.Text) {
		r.Raw(`,"content":[`)
		r.text(p.Text)
		r.Raw("]")
	}
	r.Raw("}")
}

func (r *request) text(text string) { r.Item(`{"type":"text","text":`).Str(text).Raw("}") }

func callID(id string) string {
	if history.IsPlain(id) {
		return id
	}
	return history.StandInID(id)
}
