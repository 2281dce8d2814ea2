package openai

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/history"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// send begins an attempt.
func (s *step) send(turn *abi.Turn) {
	s.state = state{attempt: s.attempt.Next(), aliases: history.AliasesFor(turn.Tools)}
	s.decide(abi.Action{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{
		Method: "POST",
		Path:   "/chat/completions",
		Headers: []abi.Header{
			{Name: "content-type", Value: "application/json"},
			{Name: "accept", Value: "text/event-stream, application/json"},
		},
		Body:    requestBody(gjson.Parse(s.config), turn, s.aliases),
		Framing: abi.FrameSSE,
	}})
}

func requestBody(config gjson.Result, turn *abi.Turn, names history.Aliases) []byte {
	w := new(wire.JSON)
	w.Raw(`{"model":`).Str(config.Get("model").Str).Raw(`,"stream":true`)
	for _, key := range []string{"max_tokens", "max_completion_tokens", "temperature"} {
		if value := config.Get(key); value.Exists() {
			w.Raw(",").Str(key).Raw(":").Raw(value.Raw)
		}
	}
	extra := config.Get("extra_body")
	if !extra.Get("stream_options").Exists() {
		w.Raw(`,"stream_options":{"include_usage":true}`)
	}
	extra.ForEach(func(key, value gjson.Result) bool {
		switch {
		case key.Str == "stream_options" && !value.IsObject(): // TOML has no null, so false leaves the default out
		case len(turn.Tools) == 0 && (key.Str == "tool_choice" || key.Str == "parallel_tool_calls"): // refused without tools
		default:
			w.Member(key, value)
		}
		return true
	})
	writeMessages(w, turn, names)
	if len(turn.Tools) > 0 {
		w.Raw(`,"tools":[`)
		for _, t := range turn.Tools {
			w.Item(`{"type":"function","function":{"name":`).Str(names.Function(t.Name))
			w.Raw(`,"description":`).Str(t.Description)
			w.Raw(`,"parameters":`).Raw(cmp.Or(t.Schema, `{"type":"object"}`)).Raw("}}")
		}
		w.Raw("]")
	}
	return w.Raw("}").Bytes
}

func writeMessages(w *wire.JSON, turn *abi.Turn, names history.Aliases) {
	w.Raw(`,"messages":[`)
	if turn.Instructions != "" {
		w.Item(`{"role":"system","content":`).Str(turn.Instructions).Raw("}")
	}
	details := "" // of the last reply
	for _, m := range history.Tidy(turn) {
		switch m.Role {
		case abi.RoleUser:
			w.Item(`{"role":"user","content":`).Str(m.Parts[0].Text).Raw("}")
		case abi.RoleAssistant:
			details = reasoningDetails(m.Parts)
			writeReply(w, m.Parts, details, names)
		case abi.RoleTool:
			for _, p := range m.Parts {
				if p.IsError { // the API has no member for it
					p.Text = "Error: " + p.Text
				}
				w.Item(`{"role":"tool","tool_call_id":`).Str(callID(p.CallID, details)).Raw(`,"content":`).Str(p.Text).Raw("}")
			}
		}
	}
	w.Raw("]")
}

func writeReply(w *wire.JSON, parts []abi.Part, details string, names history.Aliases) {
	w.Item(`{"role":"assistant","content":`)
	if text := history.Text(parts); history.Blank(text) {
		w.Raw("null")
	} else {
		w.Str(text)
	}
	if details != "" {
		w.Raw(`,"reasoning_details":`).Raw(details)
	}
	if slices.ContainsFunc(parts, func(p abi.Part) bool { return p.Kind == abi.PartToolCall }) {
		w.Raw(`,"tool_calls":[`)
		for _, p := range parts {
			if p.Kind == abi.PartToolCall {
				w.Item(`{"id":`).Str(callID(p.CallID, details)).Raw(`,"type":"function","function":{"name":`).Str(names.Function(p.Name))
				w.Raw(`,"arguments":`).Str(p.Text).Raw("}}")
			}
		}
		w.Raw("]")
	}
	w.Raw("}")
}

// callID replaces an id that is too long for OpenAI, unless the reply has
// reasoning details. Those are not OpenAI's, and may refer to a call by its id.
func callID(id, details string) string {
	const maxLength = 40
	if len(id) > maxLength && details == "" {
		return history.StandInID(id)
	}
	return id
}
